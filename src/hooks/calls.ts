// A call in the words that hook scripts expect, and back.

import { readText } from "../config/files.js";
import { fromClaudeRule } from "../config/foreign.js";
import { look } from "../files/disk.js";
import { pathAccess, realPathOf } from "../files/locate.js";
import { policyOf } from "../policy/policy.js";
import type { Scope } from "../policy/scope.js";
import type { Access, Facts } from "../protocol/calls.js";
import type { ToolResult } from "../protocol/events.js";
import type { HookedCall } from "../tools/hook-points.js";
import { asClaudeCall } from "../tools/lenient/names.js";
import type { Occasion } from "./dialects.js";

type Fields = Record<string, unknown>;

const MOST_CONTENT_BYTES = 16 << 20;
const ALSO_NAMED: Record<string, string[]> = { Edit: ["MultiEdit"], Agent: ["Task"] };

/** One of the things that a call does. A call that touches several files has one for each, so that no guard misses any. */
export interface CallView extends Occasion {
  /** What a hook's `if` is tested on. */
  accesses: Access[];
  /** Whether it stands for the whole call, so that a hook can rewrite it. */
  isWhole: boolean;
  /** It is another name for a file that an earlier view has. */
  isAlias: boolean;
  /** Which files it reads is not known beforehand. */
  isPattern?: boolean;
}

function claudeInput({ timeout_seconds: seconds, ...input }: Fields, tool: string): Fields {
  if (tool !== "run_shell_command") input.timeout_seconds = seconds;
  else if (seconds) input.timeout = Number(seconds) * 1000;
  if (tool !== "edit_file" || !Array.isArray(input.edits)) return input;
  // A guard that reads only the two strings sees every edit in them.
  const joined = (field: string) => (input.edits as Fields[]).map((edit) => edit[field]).join("\n");
  return { ...input, old_string: joined("old_string"), new_string: joined("new_string") };
}

/** Hooks run before the rules are applied, and must not be shown what those withhold. */
function contentOf(path: string, { policy }: Scope): string | undefined {
  const stats = look(path);
  const isShown = stats?.isFile() && stats.size <= MOST_CONTENT_BYTES && policy.decide("read", path).action !== "deny";
  return isShown ? readText(path) : undefined;
}

export function viewsOf({ tool, key, accesses, ...call }: HookedCall, scope: Scope): CallView[] {
  const args = call.args as Fields;
  const isRead = tool === "read_many_files" || tool === "analyze_multimedia";
  const { name, input: given } = isRead ? { name: "Read", input: {} } : asClaudeCall(tool, args);
  const input = claudeInput(given, tool);
  const view = (tool_input: Fields, more: Partial<CallView> = {}): CallView => ({
    tool,
    names: [name, ...(ALSO_NAMED[name] ?? [])],
    fields: { tool_name: name, tool_input, tool_use_id: key },
    accesses,
    isWhole: true,
    isAlias: false,
    ...more,
  });
  if (!["Read", "Write", "Edit"].includes(name)) {
    const hasFolder = ["Glob", "Grep", "LS"].includes(name) && typeof input.path === "string";
    return [view(hasFolder ? { ...input, path: realPathOf(scope, String(input.path)) } : input)];
  }
  const paths = [args.path, args.from, args.paths].flat().filter((path) => typeof path === "string");
  return paths.flatMap((path) =>
    pathAccess(name === "Read" ? "read" : "edit", scope, path).map((access, at) =>
      view(
        { ...input, file_path: access.subject },
        {
          accesses: [access],
          isWhole: !isRead && paths.length === 1 && at === 0,
          isAlias: at > 0,
          content: () => contentOf(access.subject, scope),
          isPattern: tool === "read_many_files" && (look(access.subject)?.isDirectory() ?? /[*?[{]/.test(path)),
        },
      ),
    ),
  );
}

/** The arguments for what a hook made of `tool_input`. */
export function argumentsFrom(updated: Fields, { tool, fields }: CallView): Fields {
  const { old_string, new_string, ...rest } = updated;
  const before = fields.tool_input as Fields;
  if (tool !== "edit_file" || !updated.edits) return updated;
  if (old_string === before.old_string && new_string === before.new_string) return rest;
  // It changed the joined strings, which cannot be parted again. With both forms, the edit is refused.
  return updated;
}

/** Scripts read the fields of whichever tool they were written for. */
export function responseOf({ fields }: CallView, { text, error }: ToolResult, facts: Facts | undefined): Fields {
  const { file_path: filePath } = fields.tool_input as Fields;
  const command = facts?.command && { stdout: text, stderr: "", interrupted: false, exit_code: facts.command.exitCode };
  return { success: !error, output: text, filePath, ...command };
}

/** Whether a call fits a rule such as `Bash(git *)`. One that cannot be read fits all, so that its hook runs. */
export function fitsRule(rule: string, { accesses, tool = "" }: CallView, scope: Scope): boolean {
  const rules = fromClaudeRule(rule, "deny");
  if (rules.length === 0) return true;
  const policy = policyOf([{ source: "a hook", rules }], scope);
  return [...accesses, { key: tool, subject: "" }].some(
    ({ key, subject }) => policy.decide(key, subject).action === "deny",
  );
}
