import type { Config, Environment } from "../config/settings.js";
import type { ListOptions, OfferedModel, OfferedModels } from "./offered-models.js";

export type { OfferedModel, OfferedModels };

/** Asks the providers' servers which models they offer, and adds what the config and the catalog know of each. */
export const listModels = async (config: Config, env: Environment, options: ListOptions = {}): Promise<OfferedModels> =>
  (await import("./offered-models.js")).offeredModels(config, env, options);
