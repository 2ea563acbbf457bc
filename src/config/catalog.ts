// What is known of hosted models. A provider's file is read when one of its models is first looked up.
import { readFileSync } from "node:fs";
import { packageFile } from "../base/paths.js";
import type { KnownModel } from "./settings.js";

/** The presets that have a file in catalog/. */
const FILES =
  /^(anthropic|cerebras|dashscope|deepseek|fireworks|google|groq|minimax|mistral|moonshot|openai|openrouter|together|xai|zai)$/;

/** Who makes a model, by the start of its name. Nobody but its maker can run a closed one. */
const MAKERS = [
  { preset: "anthropic", names: /^claude-/i, isClosed: true },
  { preset: "openai", names: /^(gpt-\d|o\d(-|$)|chatgpt-|codex-)/i, isClosed: true },
  { preset: "google", names: /^gemini-/i, isClosed: true },
  { preset: "xai", names: /^grok-/i, isClosed: true },
  { preset: "deepseek", names: /^deepseek-/i },
  { preset: "mistral", names: /^(mistral|ministral|magistral|codestral|devstral|pixtral)-/i },
  { preset: "moonshot", names: /^(kimi|moonshot)-/i },
  { preset: "zai", names: /^glm-/i },
  { preset: "minimax", names: /^minimax-/i },
  { preset: "dashscope", names: /^qwen[\d.-]/i },
];

const files = new Map<string, Map<string, KnownModel>>();

export function catalogOf(preset: string | undefined): ReadonlyMap<string, KnownModel> {
  const name = preset === "azure" ? "openai" : (preset ?? "");
  const read = () => (FILES.test(name) ? JSON.parse(readFileSync(packageFile(`catalog/${name}.json`), "utf8")) : {});
  const models = files.get(name) ?? new Map<string, KnownModel>(Object.entries(read()));
  files.set(name, models);
  return models;
}

/** A dated snapshot, and OpenRouter's ways to route, have the figures of the plain name. */
export function lookUp(preset: string | undefined, model: string): KnownModel | undefined {
  const models = catalogOf(preset);
  return models.get(model) ?? models.get(model.replace(/(-\d{4}-?\d\d-?\d\d|:nitro|:floor|:exacto)$/, ""));
}

/** A name with a tag, such as `qwen3:8b`, is that of a local copy. */
export const makerOf = (model: string): { preset: string; isClosed?: boolean } | undefined =>
  /[:/]/.test(model) ? undefined : MAKERS.find(({ names }) => names.test(model));

/** The names that a provider is known to offer today. */
export const currentModels = (preset: string | undefined): string[] =>
  [...catalogOf(preset)].flatMap(([model, { retired }]) => (retired ? [] : model));
