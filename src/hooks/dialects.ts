// How each tool's hooks differ from Claude Code's, which are Retinue's own.
import { HOOK_EVENTS, type HookEvent } from "../api/hooks.js";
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

/** Retinue's own config can also match a tool by Retinue's name for it. */
const retinue: Dialect = {
  ...claude,
  adapt: (occasion) => (occasion.tool ? changed(occasion, {}, [...(occasion.names ?? []), occasion.tool]) : occasion),
};

export const DIALECTS: Record<HookBlock["tool"], Dialect> = { retinue, claude, codex, gemini, cursor };
