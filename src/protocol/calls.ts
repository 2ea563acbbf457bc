// What a tool call touches, how it was judged, and what it did.

export type Action = "allow" | "ask" | "deny";

export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access";

/** One thing that a call needs permission for. */
export interface Access {
  /** `read`, `edit`, `bash`, `network`, `outside_sandbox`, `webfetch`, `websearch`, `task`, `skill`, or a tool's name. */
  key: string;
  /** An absolute path, a shell line, a URL, an agent's name, and so on. */
  subject: string;
  /** A reason to ask that the tool knows and the rules cannot, such as a private address. It acts as a default. */
  caution?: string;
  /** Why this must be approved each time, whatever the rules allow. */
  mustAsk?: string;
  /** Why only a person may approve this, whatever the rules allow. */
  needsPerson?: string;
}

export interface RuleRef {
  key: string;
  pattern: string;
  /** A file's path, or a phrase such as "Retinue's defaults". */
  source: string;
}

export interface Verdict {
  action: Action;
  /** The rule that decided. Absent when none had anything to say. */
  rule?: RuleRef;
  /** The path, or the command within a shell line, that decided. */
  part?: string;
  /** For `ask` and `deny`: why, and what can be done instead. */
  reason?: string;
  /** For `ask`: `--yes` does not answer it. */
  needsPerson?: boolean;
  /** For `ask`: the patterns that an answer of "always" would allow. Absent when it must be asked each time. */
  patterns?: string[];
  /** For a shell line: what the sandbox must grant for its commands to work. */
  needs?: {
    network?: boolean;
    gitWrite?: boolean;
    /** What it names in the home folder. */
    paths?: string[];
  };
}

export interface Refusal {
  tool: string;
  subject: string;
  reason: string;
  rule?: RuleRef;
}

export interface CommandRecord {
  command: string;
  /** `null` when it was killed. */
  exitCode: number | null;
  unsandboxed?: boolean;
  /** For a line of several commands: those that ran, in order. */
  parts?: CommandPart[];
}

export interface CommandPart {
  command: string;
  /** Absent when it is not known: for the shell's own commands, those in the background, and after a kill. */
  exitCode?: number;
}

/** The status of a command whose reader, such as `head`, stopped reading. It says nothing of how it would have ended. */
export const PIPE_CLOSED = 141;

/** The last command of a line that failed though the line did not. A search that finds nothing has not. */
const hiddenFailureIn = ({ exitCode, parts }: CommandRecord): CommandPart | undefined =>
  exitCode === 0
    ? parts?.findLast(
        (part) =>
          part.exitCode && part.exitCode !== PIPE_CLOSED && !/^(?:e?grep|rg|diff|ls|which)\b/.test(part.command),
      )
    : undefined;

export const hasFailed = (record: CommandRecord): boolean =>
  record.exitCode !== 0 || hiddenFailureIn(record) !== undefined;

/** How a line ended, in words. `show` makes a command safe to print. */
export function statusText(record: CommandRecord, show: (command: string) => string): string {
  if (record.exitCode === null) return "killed";
  const failed = hiddenFailureIn(record);
  return `exit ${record.exitCode}${failed ? `, but ${show(failed.command)} exit ${failed.exitCode}` : ""}`;
}

/** A file that an agent was shown, and which of its lines: inclusive ranges, counted from 1. */
export interface FileRead {
  path: string;
  lines: [first: number, last: number][];
}

/** Bytes of one version of a file that an agent was shown or wrote, from `start` up to `end`. */
export interface SeenBytes {
  path: string;
  version: string;
  start: number;
  end: number;
}

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

/** What the broker saw a call do. Paths are relative to the agent's workspace root. */
export interface Facts {
  read?: FileRead[];
  seen?: SeenBytes[];
  changed?: string[];
  /** Changed while a command ran, when someone else could have done it too. */
  changedMeanwhile?: string[];
  /** Files in which a command wiped out another's change, and it could not be merged back. */
  collisions?: string[];
  command?: CommandRecord;
  refusal?: Refusal;
  /** The agent's whole task list. */
  todos?: Todo[];
  /** The subagents whose reports the result holds. */
  reports?: string[];
}

export interface ApprovalRequest {
  kind: "approval";
  id: number;
  agent: string;
  agentName: string;
  /** The key that the call's events have. */
  call?: string;
  tool: string;
  arguments: unknown;
  /** The whole command, path or URL. */
  subject: string;
  /** A unified diff, for a call that changes a file. */
  diff?: string;
  reason: string;
  part?: string;
  needsPerson: boolean;
  /** What `always` and `save` would allow. Empty when only `once` is possible. */
  rules: { key: string; pattern: string }[];
}

export interface Question {
  kind: "question";
  id: number;
  agent: string;
  agentName: string;
  question: string;
  options?: string[];
}

export type Request = ApprovalRequest | Question;

/** `always` lasts for this run; `save` also writes the rules to the user's config. */
export type Approval = { decision: "once" | "always" | "save" } | { decision: "no"; reason?: string };

export type Answer = Approval | { decision: "reply"; text: string };
