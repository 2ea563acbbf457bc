import type { Supervisor } from "../api/types.js";
import type { Environment } from "../config/settings.js";
import type { Check } from "./check.js";

export type { Check };

/** Tries each thing that Retinue depends on. It makes one short request to the configured model. */
export const diagnose = async (supervisor: Supervisor, env: Environment): Promise<Check[]> =>
  (await import("./checks.js")).runChecks(supervisor, env);
