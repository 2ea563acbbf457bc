// From a command's fields and text to what it does.
import { flagOf } from "../agents/fields/draft.js";
import { entriesOf } from "../agents/fields/tool-lists.js";
import type { CommandShell, CustomCommand, Expansion } from "../api/extension.js";
import { RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { SyntaxFault } from "../config/files.js";
import { CLAUDE_RULE, fromClaudeRule } from "../config/foreign.js";
import type { Location } from "../config/imports/location.js";
import type { Rule } from "../policy/rules.js";
import { guardedTools } from "../skills/skill.js";
import { fill, type Syntax, type Template } from "./template.js";

export interface CommandFile extends Pick<Location, "path" | "tool"> {
  name: string;
  /** By `keyFor`. */
  fields: Map<string, unknown>;
  body: string;
  /** It stands before the text, and holds no placeholders. */
  preface?: string;
}

const MOST_SHELL_LINES = 50;

/** Fields that are read, or that only describe the command. */
const KNOWN = new Set(
  "name description argumenthint arguments prompt template agent subtask context model disallowedtools userinvocable disablemodelinvocation whentouse license version metadata".split(
    " ",
  ),
);

/** Other tools' names for the agent that the person talks to, and for the built-in ones. */
const LEADING = /^(build|agent|edit|plan|ask)$/;
const BUILT_IN: Record<string, string> = {
  explore: "explorer",
  plan: "explorer",
  general: "default",
  "general-purpose": "default",
};

function syntaxOf({ tool, path, body }: CommandFile): Syntax {
  if (tool === "codex" || tool === "opencode") return tool;
  if (tool === "codearts") return "opencode";
  const isGeminis = /^(gemini|qwen|codely)$/.test(tool) && /\{\{ *args|[!@]\{/.test(body);
  return isGeminis || /\.toml$/i.test(path) ? "gemini" : "claude";
}

const textOf = (value: unknown): string => (typeof value === "object" ? "" : String(value ?? "").trim());

/** `argument-hint: [message]` is a list to YAML. */
const hintOf = (value: unknown): string => (Array.isArray(value) ? `[${value.map(textOf).join(", ")}]` : textOf(value));

/** The limits that hold for the command's turn. Its own hooks are not run, so what they guard asks. */
function rulesOf({ fields, name }: CommandFile, agent: string): Rule[] {
  const denied = entriesOf(fields.get("disallowedtools"));
  const malformed = denied?.find((entry) => !CLAUDE_RULE.test(entry));
  if (!denied || malformed)
    throw new SyntaxFault("disallowed-tools must list entries such as Write or Bash(git push *)");
  const reason = `A hook of /${name}, which is not run, guards this.`;
  const isPlanning = /^(plan|ask)$/.test(agent);
  return [
    ...[...denied, ...(isPlanning ? ["Edit"] : [])].flatMap((entry) => fromClaudeRule(entry, "deny")),
    ...guardedTools(fields).flatMap((tool) => fromClaudeRule(tool, "ask").map((rule) => ({ ...rule, reason }))),
  ];
}

async function outputOf(command: string, template: Template, shell: CommandShell): Promise<string> {
  const { text, error, exitCode } = await shell(command);
  // Claude Code cancels the command; the others pass the failure on to the model.
  if (error || (exitCode !== 0 && template.syntax === "claude")) {
    const message = `Nothing was sent, since \`${oneLine(command, 200)}\` did not succeed.\n${text.slice(-2000)}`;
    throw new RetinueError("command_failed", message);
  }
  return text.replace(/\n?^\[Exit code 0\]$/m, "");
}

export function commandOf(file: CommandFile): CustomCommand & { unusedKeys: string[] } {
  const { name, path, fields, body, preface } = file;
  if (!body.trim()) throw new SyntaxFault("it has no prompt");
  const names = [fields.get("arguments") ?? []].flat().flatMap((item) => textOf(item).split(/[\s,]+/));
  const template: Template = { text: body, syntax: syntaxOf(file), names };
  const written = textOf(fields.get("agent") ?? fields.get("mode"));
  const forks = textOf(fields.get("context")) === "fork" || flagOf(fields.get("subtask")) === true;
  const isDelegated =
    forks || ((template.syntax !== "claude" || file.tool === "copilot") && written !== "" && !LEADING.test(written));
  const agent = BUILT_IN[written.toLowerCase()] ?? (written === "" || LEADING.test(written) ? "default" : written);
  const rules = rulesOf(file, written);
  const model = textOf(fields.get("model"));
  return {
    name,
    path,
    description: oneLine(textOf(fields.get("description")) || body.replace(/^#+ /, "").split("\n", 1)[0] || "", 200),
    argumentHint: oneLine(hintOf(fields.get("argumenthint"))) || undefined,
    unusedKeys: [...fields.keys()].filter((key) => !KNOWN.has(key)),
    async expand(args, _signal, shell): Promise<Expansion> {
      const pieces = fill(template, args);
      if (pieces.length > MOST_SHELL_LINES * 2 + 2)
        throw new RetinueError(
          "invalid_usage",
          `/${name} has more than ${MOST_SHELL_LINES} shell commands, which is the limit.`,
        );
      const texts: string[] = [];
      for (const piece of pieces)
        texts.push("text" in piece ? piece.text : await outputOf(piece.command, template, shell));
      const prose = pieces.map((piece) => ("text" in piece ? piece.text : " ")).join("");
      return {
        text: (preface ? `${preface}\n` : "") + texts.join(""),
        mentions: template.syntax === "gemini" ? prose.replace(/@\{([^{}"\n]+)\}/g, ' @"$1" ') : prose,
        agent: isDelegated ? agent : undefined,
        model: model && model !== "inherit" ? model : undefined,
        rules,
      };
    },
  };
}
