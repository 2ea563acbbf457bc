// From a declaration's fields to an `AgentDefinition`.
import { oneLine } from "../base/text.js";
import { SyntaxFault } from "../config/files.js";
import { type AgentDefinition, mayUse } from "./definition.js";
import type { Declaration } from "./dialects/dialect.js";
import { AgentDraft } from "./fields/draft.js";
import { deniesAll, settleRules } from "./fields/permission.js";
import { settleSwitches } from "./fields/tool-lists.js";
import { SHELL, WRITING_TOOLS } from "./fields/tool-names.js";
import { readField } from "./fields/vocabulary.js";
import type { FileAccess } from "./file-access.js";
import { textFor } from "./source.js";

const PROMPT_KEYS: Record<string, string> = { codex: "developer_instructions", codely: "system_prompt" };

/** Whoever forbids an agent to write does not mean it to write through its shell. */
function closeShell(agent: AgentDefinition): void {
  if (agent.sandbox === "read-only") return;
  if (agent.layers.some((layer) => deniesAll(layer, "edit"))) agent.sandbox = "read-only";
  else if (
    WRITING_TOOLS.some((tool) => agent.withoutTools?.includes(tool)) &&
    !WRITING_TOOLS.some((tool) => mayUse(agent, tool)) &&
    mayUse(agent, SHELL)
  ) {
    agent.sandbox = "read-only";
    agent.sandboxFromTools = true;
  }
}

function fillGaps(agent: AgentDefinition, declaration: Declaration, access: FileAccess): void {
  const { dialect, fields, file, line = 1, partial } = declaration;
  const lacks = (what: string, instead: string, required: boolean) =>
    access.notices.push({
      path: file.path,
      line,
      message: `${agent.name} has no ${what}; ${instead}.`,
      minor: !required,
      fault: required,
    });

  const promptKey = PROMPT_KEYS[dialect.name] ?? "prompt";
  if (!agent.prompt && !partial && /\.toml$/i.test(file.path)) throw new SyntaxFault(`it has no ${promptKey}`);
  if (dialect.requires.includes("name") && !textFor(fields, "name")) lacks("name", "its file's name is used", true);
  if (!agent.description) {
    lacks("description", "the lead sees the start of its prompt", dialect.requires.includes("description"));
    agent.description = oneLine(agent.prompt.replace(/^#+ /, ""), 160);
  } else if (!agent.prompt) {
    lacks(promptKey, "its description is used", dialect.requires.includes("prompt") && !partial);
    agent.prompt = agent.description;
  }
}

/** The agent, or nothing if its file turns it off. It starts from `base`, which it may only add restrictions to. */
export function define(
  name: string,
  declaration: Declaration,
  access: FileAccess,
  base?: Partial<AgentDefinition>,
): AgentDefinition | undefined {
  const { dialect, fields, file } = declaration;
  const agent: AgentDefinition = {
    name,
    description: base?.description ?? "",
    prompt: base?.prompt ?? "",
    path: file.path,
    origin: file.origin,
    dialect: dialect.name,
    mode: dialect.mode ?? "all",
    layers: [],
  };
  if (base?.sandbox) agent.sandbox = base.sandbox;
  const keys = fields.map(({ key }) => key);
  const draft = new AgentDraft(agent, dialect, access, keys);
  for (const field of fields) readField(field, draft);
  if (draft.disabled) return undefined;

  settleSwitches(draft);
  settleRules(draft);
  closeShell(agent);
  if (agent.withoutTools) agent.tools &&= agent.tools.filter((tool) => mayUse(agent, tool));
  // A tool list says by itself which servers are meant.
  if (agent.tools && agent.mcp?.only?.length) delete agent.mcp.only;
  if (dialect.template) agent.template ??= { query: "${task}" };
  fillGaps(agent, declaration, access);
  return agent;
}
