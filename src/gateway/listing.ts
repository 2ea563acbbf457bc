// A server's list of models, in the shapes that servers give it.
import type { ListedModel } from "./adapter.js";

interface Entry {
  id?: unknown;
  /** Ollama's list of running models has this for an id. */
  name?: unknown;
  context_length?: number;
  context_window?: number;
  max_context_length?: number;
  max_input_tokens?: number;
  max_model_len?: number;
  meta?: { n_ctx?: number };
}

function listedModelOf(entry: Entry | null): ListedModel {
  const { max_model_len, context_length, context_window, max_context_length, max_input_tokens, meta } = entry ?? {};
  const window =
    max_model_len ?? context_length ?? context_window ?? max_context_length ?? max_input_tokens ?? meta?.n_ctx;
  const id = entry?.id ?? entry?.name;
  return {
    id: typeof id === "string" ? id : undefined,
    contextWindow: typeof window === "number" && window > 0 ? window : undefined,
  };
}

export function listedModelsIn(body: unknown): ListedModel[] {
  const { data, models } = (body ?? {}) as Record<string, unknown>;
  return ([data, models, body].find(Array.isArray) ?? []).map(listedModelOf);
}
