import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { modelsOf, providersInUse, targetOf } from "../config/models.js";
import type { Config, Environment, Price, ProviderSettings } from "../config/settings.js";
import { Gateway } from "./gateway.js";

export interface OfferedModel {
  /** As `--model` takes it. */
  name: string;
  provider: string;
  /** As the server knows it. */
  id: string;
  contextWindow?: number;
  maxOutputTokens?: number;
  price?: Price;
  /** False if only the config or the catalog names it. */
  listed: boolean;
}

export interface OfferedModels {
  models: OfferedModel[];
  /** The providers that gave no list. */
  failures: { provider: string; message: string }[];
}

export interface ListOptions {
  /** Without it, all that have a key or a place in the config. */
  provider?: string;
  signal?: AbortSignal;
}

async function offeredBy(gateway: Gateway, providerName: string, provider: ProviderSettings): Promise<OfferedModels> {
  const answer = await gateway.listModels({ providerName, provider });
  const hasFailed = typeof answer === "string";
  const listed = new Map(hasFailed ? [] : answer.flatMap(({ id, contextWindow }) => (id ? [[id, contextWindow]] : [])));
  const others = hasFailed ? modelsOf(providerName, provider) : Object.keys(provider.models ?? {});
  const models = [...new Set([...listed.keys(), ...others])].sort().map((id): OfferedModel => {
    const { label, context_window, max_output_tokens, price, known } = targetOf(providerName, provider, id);
    return {
      name: label,
      provider: providerName,
      id,
      contextWindow: context_window ?? listed.get(id) ?? known?.window,
      maxOutputTokens: max_output_tokens ?? known?.output,
      price,
      listed: listed.has(id),
    };
  });
  return { models, failures: hasFailed ? [{ provider: providerName, message: answer }] : [] };
}

export async function offeredModels(config: Config, env: Environment, options: ListOptions): Promise<OfferedModels> {
  const { provider: only, signal } = options;
  const chosen = only ? Object.entries(config.providers).filter(([name]) => name === only) : providersInUse(config);
  if (only && chosen.length === 0) {
    const names = Object.keys(config.providers).join(", ");
    throw new RetinueError("invalid_usage", `There is no provider "${oneLine(only)}". Choose from: ${names}.`);
  }
  const gateway = new Gateway(env);
  signal?.addEventListener("abort", () => gateway.close(), { once: true });
  try {
    const each = await Promise.all(chosen.map(([name, provider]) => offeredBy(gateway, name, provider)));
    return { models: each.flatMap(({ models }) => models), failures: each.flatMap(({ failures }) => failures) };
  } finally {
    gateway.close();
  }
}
