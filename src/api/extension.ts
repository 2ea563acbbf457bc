import type { AgentDefinition } from "../agents/definition.js";
import type { Awaitable } from "../base/async.js";
import type { Requests } from "../broker/requests.js";
import type { Environment } from "../config/settings.js";
import type { Recorder } from "../journal/recorder.js";
import type { Rule } from "../policy/rules.js";
import type { Scope } from "../policy/scope.js";
import type { Ending } from "../protocol/actor.js";
import type { Notice, Review, ToolResult } from "../protocol/events.js";
import type { StatusEntry } from "../protocol/status.js";
import type { AgentHooks } from "../tools/hook-points.js";
import type { Caller, Tool } from "../tools/tool.js";
import type { CommandInfo, Project, Run } from "./types.js";

/** A role that is about to be used in a run. */
export interface RoleContext {
  run: Run;
  definition: AgentDefinition;
  isLead: boolean;
  /** Whether it can delegate: only a lead can, and not every lead. */
  delegates: boolean;
  scope: Scope;
  env: Environment;
  /** Whether the user's own files may be read. */
  userFiles: boolean;
  notice(notice: Notice): void;
  /** Has every role's tools worked out again, before its next request. */
  toolsChanged(): void;
}

/** Runs a shell line through the broker, with the lead's rights. */
export type CommandShell = (command: string) => Promise<ToolResult & { exitCode?: number | null }>;

/** What a command stands for. */
export interface Expansion {
  text: string;
  /** The part of the text that its author or the person wrote. Only there does `@path` attach a file. */
  mentions?: string;
  /** The subagent that it goes straight to. */
  agent?: string;
  /** For its turn, named as in an agent's file. */
  model?: string;
  /** Asks and denies that hold for its turn. */
  rules?: Rule[];
  /** Retinue runs this, and the text goes to nobody. */
  review?: Review;
}

/** A prompt that is called by name: a command file, a skill or an MCP server's prompt. */
export interface CustomCommand extends CommandInfo {
  expand(args: string, signal: AbortSignal, shell: CommandShell): Promise<string | Expansion>;
}

/** An agent, as its hooks know it. */
export interface HookedAgent extends Caller {
  readonly definition: AgentDefinition;
  stop(cause: Ending): void;
}

/** What hooks use of a run. */
export interface HookedRun extends Pick<RoleContext, "run" | "userFiles"> {
  recorder: Recorder;
  requests: Requests;
  lead(): HookedAgent;
}

/** A feature that sits on top of the supervisor: scripts, skills, MCP servers, batches, tracing. One for each supervisor. */
export interface Extension {
  /** Tools for every role, subject to `available`, the role's list and the policy. */
  tools?: readonly Tool[];
  /** Tools, likewise, and text for the system prompt. Asked once a run for each role and set of limits. */
  extendRole?(role: RoleContext): Awaitable<{ tools?: Tool[]; prompt?: string } | undefined>;
  /** Asked for when a prompt starts with `/`. Of two with one name, the earlier wins. */
  commands?(run: Run): Awaitable<CustomCommand[]>;
  /** Its lines for `retinue status`. `run` is there for `/status`. It starts nothing. */
  status?(project: Project, run?: Run): Awaitable<StatusEntry[]>;
  /** Asked once for each assignment, and at once answers nothing for an agent without hooks. */
  hooksOf?(agent: HookedAgent, run: HookedRun): Promise<AgentHooks> | undefined;
  /** Carries on a run that is a batch, and resolves with why rows are left, if any are. */
  continueBatch?(run: Run): Promise<string | undefined>;
  /** Called before a run's first event. */
  opened?(run: Run): Awaitable<void>;
  /** Called once all of a run's agents are gone. */
  closed?(run: Run): Awaitable<void>;
  close?(): Awaitable<void>;
}
