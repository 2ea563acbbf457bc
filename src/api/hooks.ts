// Hooks as functions. They get and give the JSON of Claude Code's hook scripts.

export const HOOK_EVENTS = [
  "PreToolUse",
  "PermissionRequest",
  "PostToolUse",
  "PostToolUseFailure",
  "UserPromptSubmit",
  "Stop",
  "SubagentStart",
  "SubagentStop",
  "SessionStart",
  "SessionEnd",
  "PreCompact",
  "PostCompact",
  "Notification",
] as const;

export type HookEvent = (typeof HOOK_EVENTS)[number];

export interface HookInput {
  hook_event_name: HookEvent;
  /** The run's id. */
  session_id: string;
  cwd: string;
  /** For a subagent. */
  agent_id?: string;
  agent_type?: string;
  tool_name?: string;
  tool_input?: Record<string, unknown>;
  prompt?: string;
  last_assistant_message?: string;
  stop_hook_active?: boolean;
  [field: string]: unknown;
}

export interface HookOutput {
  decision?: "block";
  reason?: string;
  /** `false` stops the agent. */
  continue?: boolean;
  stopReason?: string;
  /** For the person. */
  systemMessage?: string;
  hookSpecificOutput?: {
    hookEventName?: HookEvent;
    /** `allow` lifts no rule. */
    permissionDecision?: "allow" | "ask" | "deny";
    permissionDecisionReason?: string;
    updatedInput?: Record<string, unknown>;
    updatedToolOutput?: unknown;
    /** For the model. */
    additionalContext?: string;
  };
}

// biome-ignore lint/suspicious/noConfusingVoidType: a function that only listens has no return statement.
type Said = HookOutput | void;

export type HookFunction = (input: HookInput, context: { signal: AbortSignal }) => Said | Promise<Said>;

/** `timeout` is in seconds. */
export type HookFunctions = Partial<
  Record<HookEvent, HookFunction | (HookFunction | { matcher?: string; timeout?: number; hooks: HookFunction[] })[]>
>;
