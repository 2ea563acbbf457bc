// What a hook said, whichever tool it was written for.
import type { HookEvent } from "../api/hooks.js";
import { clip, oneLine } from "../base/text.js";
import { isTable, type Table } from "../config/files.js";
import type { Hook } from "./hook.js";

const MOST_TEXT_BYTES = 10_000;
/** The shell's codes for a program that it cannot find or start. */
const NOT_STARTED = [126, 127];
/** A script without its JSON parser sees empty fields, and lets everything through. */
const NO_PARSER = /\b(jq|python3?|node): (command )?not found/;
const PRINTS_CONTEXT: HookEvent[] = ["UserPromptSubmit", "SessionStart"];

/** How a hook's process, request or function ended. */
export interface HookExit {
  /** Completes "The hook …". With it, the hook gave no answer. */
  fault?: string;
  exitCode?: number | null;
  stdout?: string;
  stderr?: string;
  /** What it wrote to `CLAUDE_ENV_FILE`. */
  exports?: string;
}

export interface HookReply {
  /** Completes "The hook …". It gave no answer, so nothing was checked. */
  fault?: string;
  /** Likewise. It ran and failed, which stops nothing. */
  warning?: string;
  /** Each is a reason, and may be empty. */
  block?: string;
  ask?: string;
  stop?: string;
  allows?: boolean;
  /** For the model, and for the person. */
  context?: string;
  message?: string;
  /** In place of `tool_input`, or laid over it. */
  input?: Table;
  moreInput?: Table;
  output?: string;
}

const tableOf = (value: unknown): Table | undefined => (isTable(value) ? value : undefined);

function textOf(...values: unknown[]): string | undefined {
  const value = values.find((each) => each !== undefined && each !== null && each !== "");
  const text = typeof value === "string" ? value.trim() : JSON.stringify(value);
  return text ? clip(text, MOST_TEXT_BYTES, "") : undefined;
}

function fromJson(json: Table, { event, block }: Hook): HookReply {
  const specific = tableOf(json.hookSpecificOutput) ?? {};
  const onRequest = tableOf(specific.decision) ?? (event === "PermissionRequest" ? json : {});
  const decisions = [
    specific.permissionDecision,
    json.permissionDecision,
    json.decision,
    json.permission,
    onRequest.behavior,
  ];
  const says = (...words: string[]) => decisions.some((decision) => words.includes(String(decision).toLowerCase()));
  const reason =
    textOf(
      specific.permissionDecisionReason,
      json.permissionDecisionReason,
      json.reason,
      json.agent_message,
      json.user_message,
      onRequest.message,
    ) ?? "";
  const halts = json.continue === false;
  // With this, Cursor turns a prompt down.
  const blocks = says("deny", "block") || (halts && event === "UserPromptSubmit");
  const output =
    specific.updatedToolOutput ?? specific.updatedMCPToolOutput ?? tableOf(json.modifiedResult)?.textResultForLlm;
  return {
    block: blocks
      ? reason || (textOf(json.stopReason) ?? "")
      : block.tool === "cursor"
        ? textOf(json.followup_message)
        : undefined,
    ask: says("ask", "defer") ? reason : undefined,
    stop: halts && event !== "UserPromptSubmit" ? (textOf(json.stopReason) ?? reason) : undefined,
    allows: says("allow", "approve"),
    context: textOf(specific.additionalContext, json.additionalContext, json.additional_context),
    message: textOf(json.systemMessage),
    input: tableOf(specific.updatedInput ?? json.updated_input ?? json.modifiedArgs),
    moreInput: tableOf(specific.tool_input),
    output: output === undefined || typeof output === "string" ? output : JSON.stringify(output),
  };
}

function fromOutput(stdout: string, hook: Hook, succeeded: boolean): HookReply {
  const isContext = PRINTS_CONTEXT.includes(hook.event);
  try {
    if (stdout.startsWith("{")) return fromJson(JSON.parse(stdout), hook);
  } catch {
    if (!isContext) return { fault: "printed JSON that is not valid, or too long" };
  }
  return { context: isContext && succeeded ? textOf(stdout) : undefined };
}

export function replyOf({ fault, exitCode = 0, stdout = "", stderr = "" }: HookExit, hook: Hook): HookReply {
  const said = stderr.trim() && `: ${oneLine(stderr, 500)}`;
  // `trim` also takes off a byte order mark.
  const reply: HookReply = fault ? {} : fromOutput(stdout.trim(), hook, exitCode === 0);
  if (fault) reply.fault = fault;
  else if (exitCode === 2) return { ...reply, fault: undefined, block: textOf(stderr) ?? reply.block ?? "" };
  else if (exitCode === null) reply.fault = `was killed${said}`;
  else if (NOT_STARTED.includes(exitCode) || NO_PARSER.test(stderr)) reply.fault = `could not start${said}`;
  else if (exitCode !== 0) reply.warning = `exited with code ${exitCode}${said}`;
  const failure = reply.fault ?? reply.warning;
  return failure && hook.failsClosed ? { block: `It ${failure}.` } : reply;
}
