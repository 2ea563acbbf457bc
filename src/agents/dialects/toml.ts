// The dialects that are TOML, and how to tell them apart. Codex's has a file of its own.
import type { Location } from "../../config/imports/location.js";
import type { Field } from "../source.js";
import { codex } from "./codex.js";
import { type Dialect, openTables } from "./dialect.js";

/** Both its Markdown and its older TOML. */
export const gemini: Dialect = {
  name: "gemini",
  requires: ["description", "prompt"],
  template: true,
  adapt: (fields) =>
    openTables(fields, ["prompts", "model", "run"]).map((field) =>
      // Its name for the task.
      typeof field.value === "string" && field.value.includes("${query}")
        ? { ...field, value: field.value.replaceAll("${query}", "${task}") }
        : field,
    ),
};

const CODELY_TABLES = ["agent", "modelconfig", "runconfig", "validation", "systemprompt"];

const codely: Dialect = {
  name: "codely",
  requires: ["name", "description", "prompt"],
  emptyListIsAll: true,
  template: true,
  adapt: (fields) => openTables(fields, CODELY_TABLES, { "system_prompt.text": "prompt" }),
};

export function tomlDialect(fields: Field[], { tool }: Location): Dialect {
  const has = (...keys: string[]) => fields.some(({ key }) => keys.includes(key));
  if (has("developerinstructions")) return codex;
  if (has("prompts")) return gemini;
  if (has("agent", "validation") || tool === "codely") return codely;
  if (tool === "gemini" || has("remoteagents")) return gemini;
  return has("systemprompt") && tool !== "codex" ? codely : codex;
}
