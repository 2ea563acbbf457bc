// How each tool's hooks differ from Claude Code's, which are Retinue's own.
import { HOOK_EVENTS, type HookEvent } from "../api/hooks.js";
import { quoted } from "../base/shell-quote.js";
import { isTable } from "../config/files.js";
import type { HookBlock } from "../config/hook-blocks.js";
import { FOREIGN_TOOLS } from "../tools/lenient/names.js";

type Fields = Record<string, unknown>;

/** Something that happens, as a hook sees it. */
export interface Occasion {
  /** What a matcher is tested on. Without it, every matcher fits. */
  names?: string[];
  fields: Fields;
  /** For a tool's event: Retinue's name for the tool. */
  tool?: string;
  /** The text of the file that a call is about to read. */
  content?(): string | undefined;
}

interface Dialect {
  /** By the tool's own name. */
  events: Record<string, HookEvent>;
  /** Events that are not run, and that could have kept a tool from being called. */
  guards?: string[];
  /** The unit of `timeout`, and its default. */
  unitMs: number;
  timeoutMs: number;
  /** A handler's fields as Claude Code's. Both have their keys in one spelling. */
  handler?(written: Fields, event: HookEvent): Fields;
  /** The occasion in the tool's words, or nothing if `ownEvent` is not about it. */
  adapt?(occasion: Occasion, ownEvent: string): Occasion | undefined;
}

const inputOf = ({ fields }: Occasion) => (fields.tool_input ?? {}) as Fields;
const isEdit = ({ fields }: Occasion): boolean => fields.tool_name === "Edit" || fields.tool_name === "Write";
const mcpNameOf = ({ tool = "" }: Occasion): string[] | undefined => /^mcp__(.+?)__(.+)$/.exec(tool)?.slice(1);

const changed = (occasion: Occasion, fields: Fields, names = occasion.names): Occasion => ({
  ...occasion,
  names,
  fields: { ...occasion.fields, ...fields },
});

function patchOf(occasion: Occasion): string {
  const { file_path, content, old_string, new_string } = inputOf(occasion);
  const marked = (mark: string, text: unknown) => String(text).replace(/\n$/, "").replace(/^/gm, mark);
  const body =
    content !== undefined
      ? [`*** Add File: ${file_path}`, marked("+", content)]
      : old_string !== undefined
        ? [`*** Update File: ${file_path}`, "@@", marked("-", old_string), marked("+", new_string)]
        : [`*** ${occasion.tool === "delete_file" ? "Delete" : "Update"} File: ${file_path}`];
  return ["*** Begin Patch", ...body, "*** End Patch"].join("\n");
}

const claude: Dialect = {
  events: Object.fromEntries(HOOK_EVENTS.map((event) => [event, event])),
  unitMs: 1000,
  timeoutMs: 600_000,
};

const codex: Dialect = {
  ...claude,
  adapt(occasion) {
    if (occasion.tool === "delegate_to_agent") return changed(occasion, {}, ["spawn_agent", "Agent"]);
    if (!isEdit(occasion)) return occasion;
    const fields = { tool_name: "apply_patch", tool_input: { ...inputOf(occasion), command: patchOf(occasion) } };
    return changed(occasion, fields, ["apply_patch", "Edit", "Write"]);
  },
};

const GEMINI_NAMES: Record<string, string> = {
  Read: "read_file",
  Write: "write_file",
  Edit: "replace",
  Grep: "grep_search",
  WebSearch: "google_web_search",
  TodoWrite: "write_todos",
  Skill: "activate_skill",
};

const gemini: Dialect = {
  events: {
    BeforeTool: "PreToolUse",
    AfterTool: "PostToolUse",
    BeforeAgent: "UserPromptSubmit",
    AfterAgent: "Stop",
    SessionStart: "SessionStart",
    SessionEnd: "SessionEnd",
    Notification: "Notification",
    PreCompress: "PreCompact",
  },
  guards: ["BeforeToolSelection"],
  unitMs: 1,
  timeoutMs: 60_000,
  adapt(occasion) {
    const { fields, tool } = occasion;
    const more = { timestamp: new Date().toISOString(), prompt_response: fields.last_assistant_message };
    if (!tool)
      return changed(
        occasion,
        more,
        fields.notification_type === "permission_prompt" ? ["ToolPermission"] : occasion.names,
      );
    const mcp = mcpNameOf(occasion);
    const tool_name = mcp ? `mcp_${mcp.join("_")}` : (GEMINI_NAMES[String(fields.tool_name)] ?? tool);
    const text = (fields.tool_response as Fields | undefined)?.output;
    const tool_response = fields.tool_response && { llmContent: text, returnDisplay: text };
    return changed(occasion, { ...more, tool_name, tool_response }, [tool_name, tool]);
  },
};

const CURSOR_NAMES: Record<string, string> = { Bash: "Shell", Edit: "Write", Agent: "Task" };

const cursor: Dialect = {
  events: {
    preToolUse: "PreToolUse",
    beforeShellExecution: "PreToolUse",
    beforeMCPExecution: "PreToolUse",
    beforeReadFile: "PreToolUse",
    subagentStart: "PreToolUse",
    postToolUse: "PostToolUse",
    afterShellExecution: "PostToolUse",
    afterMCPExecution: "PostToolUse",
    afterFileEdit: "PostToolUse",
    postToolUseFailure: "PostToolUseFailure",
    beforeSubmitPrompt: "UserPromptSubmit",
    stop: "Stop",
    subagentStop: "SubagentStop",
    sessionStart: "SessionStart",
    sessionEnd: "SessionEnd",
    preCompact: "PreCompact",
  },
  unitMs: 1000,
  timeoutMs: 60_000,
  adapt(occasion, ownEvent) {
    const { fields, tool } = occasion;
    const input = inputOf(occasion);
    const mcp = mcpNameOf(occasion);
    const output = (fields.tool_response as Fields | undefined)?.output;
    const common = { conversation_id: fields.session_id, workspace_roots: [fields.cwd] };
    const as = (more: Fields, names?: string[]) => changed(occasion, { ...common, ...more }, names);
    if (!tool) return as({ status: "completed", subagent_type: fields.agent_type });
    const claudeName = String(fields.tool_name);
    const name = mcp ? `MCP:${mcp[1]}` : tool === "delete_file" ? "Delete" : (CURSOR_NAMES[claudeName] ?? claudeName);
    if (/toolUse/i.test(ownEvent)) return as({ tool_name: name, tool_output: output }, [name]);
    if (/Shell/.test(ownEvent) && name === "Shell")
      return as({ command: input.command, output }, [String(input.command)]);
    if (/MCP/.test(ownEvent) && mcp)
      return as({ tool_name: mcp[1], tool_input: JSON.stringify(input), result_json: output }, [name]);
    if (/Read/.test(ownEvent) && name === "Read")
      return as({ file_path: input.file_path, content: occasion.content?.() }, [name]);
    if (/Edit/.test(ownEvent) && name === "Write") {
      const { old_string = "", content, new_string = content, edits = [{ old_string, new_string }] } = input;
      return as({ file_path: input.file_path, edits }, [name]);
    }
    if (/subagent/.test(ownEvent) && claudeName === FOREIGN_TOOLS.delegate_to_agent?.claude)
      return as({ subagent_type: input.subagent_type, task: input.prompt }, [String(input.subagent_type)]);
  },
};

const COPILOT_NAMES: Record<string, string> = {
  Bash: "bash",
  Read: "view",
  Write: "create",
  Edit: "edit",
  Grep: "grep",
  Agent: "task",
  Skill: "skill",
  TodoWrite: "update_todo",
};

const COPILOT_ARGUMENTS: Record<string, string> = {
  file_path: "path",
  content: "file_text",
  old_string: "old_str",
  new_string: "new_str",
  subagent_type: "agent_type",
};

/** An event under Claude Code's name gets Claude Code's fields. Under Copilot's own, it gets them in camel case too. */
const copilot: Dialect = {
  events: {
    ...Object.fromEntries(HOOK_EVENTS.map((event) => [event.replace(/^./, (first) => first.toLowerCase()), event])),
    userPromptSubmitted: "UserPromptSubmit",
    agentStop: "Stop",
    ...claude.events,
  },
  unitMs: 1000,
  timeoutMs: 30_000,
  handler({ cwd, env, timeoutsec, timeout = 30, ...rest }, event) {
    const line = rest.bash ?? rest[process.platform === "darwin" ? "osx" : "linux"] ?? rest.command ?? rest.exec;
    // In double quotes, since a value may name other variables.
    const variables = Object.entries(isTable(env) ? env : {}).map(
      ([name, value]) => `export ${quoted(name)}="${String(value).replace(/["\\`]|\$(?=\()/g, "\\$&")}"`,
    );
    const setup = [...(cwd ? [`cd ${quoted(String(cwd))} || exit 127`] : []), ...variables];
    return { ...rest, command: line, setup, timeout: timeoutsec ?? timeout, failclosed: event === "PreToolUse" };
  },
  adapt(occasion, ownEvent) {
    const { fields, tool, names } = occasion;
    const timestamp = /^[a-z]/.test(ownEvent) ? Date.now() : new Date().toISOString();
    const common = {
      timestamp,
      sessionId: fields.session_id,
      agentName: fields.agent_type,
      agent_name: fields.agent_type,
    };
    if (!tool) return changed(occasion, common);
    const toolName = mcpNameOf(occasion)?.join("-") ?? COPILOT_NAMES[String(fields.tool_name)] ?? tool;
    const input = inputOf(occasion);
    const args = Object.fromEntries(
      Object.entries(input).map(([key, value]) => [COPILOT_ARGUMENTS[key] ?? key, value]),
    );
    const text = (fields.tool_response as Fields | undefined)?.output;
    const results = text !== undefined && {
      toolResult: { resultType: fields.error ? "failure" : "success", textResultForLlm: text },
      tool_result: { result_type: fields.error ? "failure" : "success", text_result_for_llm: text },
    };
    const call = { toolName, toolArgs: JSON.stringify(args), tool_input: { ...input, ...args } };
    return changed(occasion, { ...common, ...call, ...results }, [...(names ?? []), toolName]);
  },
};

/** Retinue's own config can also match a tool by Retinue's name for it. */
const retinue: Dialect = {
  ...claude,
  adapt: (occasion) => (occasion.tool ? changed(occasion, {}, [...(occasion.names ?? []), occasion.tool]) : occasion),
};

export const DIALECTS: Record<HookBlock["tool"], Dialect> = { retinue, claude, codex, gemini, cursor, copilot };
