import type { BatchCommand, BatchCounts } from "./batch.js";
import type { Access, Action, Answer, Facts, Request, SandboxMode, Verdict } from "./calls.js";
import type { ForwardedPort } from "./jobs.js";
import type { Attachment, Message, Reply, ToolMessage, Usage, UserMessage } from "./messages.js";
import type {
  CheckFindings,
  CheckResult,
  Claim,
  Delegation,
  Report,
  RunResult,
  TurnResult,
  WorkFate,
} from "./report.js";

/** The id of a run's lead. A subagent's id is its role's name and a number, such as `explorer-2`. */
export const LEAD = "lead";

/** Something that the person should know, which stops nothing. */
export interface Notice {
  message: string;
  path?: string;
  line?: number;
  /** Nothing is amiss, so it is not shown as a warning. */
  isInfo?: true;
}

/** What `/review` looks at: the change from one commit `to` another, or else to the files on disk. */
export interface Review {
  id: string;
  /** Such as "the uncommitted work". */
  subject: string;
  from: string;
  to?: string;
  /** The changed files, a list for each reviewer. */
  parts: string[][];
  /** What the person wants them to look out for. */
  focus: string;
}

export interface ToolResult {
  /** What the model is told. */
  text: string;
  attachments?: Attachment[];
  /** Absent when the call worked. A stable word, such as `refused`, `invalid_arguments` or `depth_limit`. */
  error?: string;
  /** How to get the rest of the text, should it be cut to save room. */
  rest?: string;
  /** What it is about, such as `the task list`. Compaction keeps the latest message on each topic. */
  topic?: string;
}

export const toolMessage = (callId: string, { text, attachments, rest, topic }: ToolResult): ToolMessage => ({
  role: "tool",
  callId,
  text,
  ...(attachments && { attachments }),
  ...(rest && { rest }),
  ...(topic && { topic }),
});

/** Rules that a command sets for its turn. */
type CommandLayer = { source: string; rules: readonly { key: string; pattern: string; action: Action }[] };

/** The events that the journal keeps. `agent` is always an id. */
export type RecordedEvent =
  | { type: "run_started"; run: string; root: string; cwd: string; lead?: string; settings: object }
  /** With `settings`, these take the place of those that it started with. */
  | { type: "run_resumed"; settings?: object }
  /** At each start of a run that is a batch. */
  | { type: "batch_started"; command: BatchCommand }
  /** The latest is the batch's state. `usage` is what a queue's worker spent on a row. */
  | { type: "batch_progress"; counts: BatchCounts; usage?: Usage }
  /** `role` is `lead`, or `@` and a name, marked if a delegation made it read-only. Its system prompt is its own `prompt`, then Retinue's `context`. */
  | { type: "role_recorded"; role: string; prompt: string; context: string }
  /** The prompt goes to the lead's mailbox as `message`, or straight `to` a subagent. `layers` and `model` are a command's. */
  | {
      type: "turn_started";
      prompt: string;
      message?: UserMessage;
      to?: string;
      layers?: CommandLayer[];
      model?: string;
      /** The turn is this review, which Retinue runs in the lead's place. */
      review?: Review;
    }
  | {
      type: "agent_queued";
      agent: string;
      /** The role's name. */
      name: string;
      nickname?: string;
      model: string;
      delegation: Delegation;
      /** Its first mail. */
      message: UserMessage;
      /** A delegation with the same key is the same delegation. The lead's have the keys of its calls. */
      key?: string;
      /** How its report reaches the lead: as the result of the call, as mail, or not at all. */
      reportsBy: "call" | "mail" | "host";
      /** The JSON Schema of the result that was asked for. */
      schema?: object;
    }
  /** Again after a restart, a follow-up or a resume, and for the lead at each prompt. */
  | {
      type: "agent_started";
      agent: string;
      model: string;
      worktree?: { path: string; branch: string };
      sandbox?: SandboxMode;
    }
  | { type: "mail_posted"; agent: string; message: UserMessage }
  /** A message entered the agent's conversation. With `sandbox`, it says that this is now the agent's mode. */
  | { type: "input"; agent: string; message: UserMessage; sandbox?: SandboxMode }
  | ({ type: "reply"; agent: string; model: string; ms: number; contextWindow?: number } & Reply)
  /** `call` is unique within the agent. A call made by a script has its script's key, a slash, and its own. */
  | {
      type: "tool_started";
      agent: string;
      call: string;
      tool: string;
      subject: string;
      verdicts: (Pick<Access, "key" | "subject"> & Verdict)[];
      /** Whether it may be made again if it has no result. */
      repeatable: boolean;
    }
  /** A call that was refused or malformed ends without having started. */
  | ({ type: "tool_ended"; agent: string; call: string; tool: string; ms: number; facts?: Facts } & ToolResult)
  /** A command went to the background. */
  | { type: "job_started"; agent: string; job: string; command: string }
  | { type: "job_listening"; agent: string; job: string; ports: ForwardedPort[] }
  /** `withAgent`: it was stopped because its agent, or the run, ended. */
  | { type: "job_ended"; agent: string; job: string; ending: string; withAgent?: boolean; facts: Facts }
  | { type: "request_opened"; agent: string; request: Request }
  | {
      type: "request_closed";
      agent: string;
      id: number;
      /** Absent when the request was withdrawn. */
      answer?: Answer;
      by: "person" | "rule" | "--yes" | "nobody";
    }
  /** Tokens spent on a summary of the conversation. */
  | { type: "summarised"; agent: string; usage: Usage }
  /** The conversation was replaced by a shorter one. */
  | { type: "compacted"; agent: string; messages: Message[] }
  /** The person took the lead's conversation back to before the `turn_started` whose `seq` is `turn`. */
  | { type: "rewound"; agent: string; turn: number; messages: Message[] }
  | { type: "report_submitted"; agent: string; claim: Claim }
  | { type: "agent_restarted"; agent: string; reason: string }
  /** For subagents only; the lead's work ends with `turn_ended`. */
  | { type: "agent_ended"; agent: string; report: Report }
  /** The agent has offered its answer, which begins with `says`. Its clock stands still until `check_ended`. */
  | { type: "check_started"; agent: string; commands: string[]; says: string }
  /** With `returned`, the failure went back to the agent. */
  | ({ type: "check_ended"; agent: string; returned: boolean } & CheckFindings)
  /** A landing's check, on this author's work together with all that has landed. */
  | ({ type: "landing_checked"; agent: string; check: CheckResult } & CheckFindings)
  /** Without a `fate`, work that was kept or discarded is in this worktree again. `files` are those that landed. */
  | {
      type: "work_settled";
      agent: string;
      worktree: { path: string; branch: string };
      fate?: WorkFate;
      files?: string[];
    }
  /** After an undo or a redo: every file whose changes in this run are now all taken back. */
  | { type: "changes_undone"; files: string[] }
  | { type: "agent_closed"; agent: string }
  | { type: "settings_changed"; check?: string; plan?: boolean; sandbox?: SandboxMode; model?: string; effort?: string }
  | ({ type: "notice"; agent?: string } & Notice)
  | ({ type: "turn_ended" } & TurnResult)
  | ({ type: "run_ended" } & RunResult);

/** Events that only matter while someone is watching. */
export type LiveEvent =
  | { type: "model_requested"; agent: string }
  | { type: "text"; agent: string; delta: string }
  | { type: "reasoning"; agent: string; delta: string }
  /** What a call at work has printed, with secrets redacted. Its result is the whole account. */
  | { type: "tool_output"; agent: string; call: string; delta: string }
  /** The request is held back or will be sent again. Text and reasoning streamed since `model_requested` are void. */
  | { type: "model_waiting"; agent: string; reason: string; waitMs: number };

export type EventBody = RecordedEvent | LiveEvent;

/** `at` is in milliseconds since the epoch. `seq` rises with each event; the journal keeps it, with gaps for live ones. */
export type RunEvent = EventBody & { at: number; seq: number };

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;
