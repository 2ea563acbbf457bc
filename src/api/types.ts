// The library's public shape.

import type * as z from "zod/mini";
import type { AgentNotice } from "../agents/catalog.js";
import type { AgentDefinition } from "../agents/definition.js";
import type { Answerers } from "../broker/requests.js";
import type { Effort } from "../config/effort.js";
import type { Locations } from "../config/imports/locations.js";
import type { Config, Environment, Settings } from "../config/settings.js";
import type { ProjectTrust } from "../config/trust.js";
import type { SharedLimit } from "../gateway/session.js";
import type { Permission, Place } from "../policy/rules.js";
import type { Answer, SandboxMode, Verdict } from "../protocol/calls.js";
import type { RewindOptions, RewindPoint, UndoOptions, UndoPlan, UndoResult } from "../protocol/changes.js";
import type { RunEvent } from "../protocol/events.js";
import type { JobView } from "../protocol/jobs.js";
import type { Attachment, Usage } from "../protocol/messages.js";
import type { Delegation, Report, RunResult, TurnResult, WorkAction } from "../protocol/report.js";
import type { RecordedRuns } from "../protocol/runs.js";
import type { SetupStatus } from "../protocol/status.js";
import type { HookFunctions } from "./hooks.js";

/** An agent defined in code. */
export interface AgentSpec
  extends Pick<AgentDefinition, "name" | "description" | "prompt">,
    Partial<
      Pick<
        AgentDefinition,
        | "mode"
        | "tools"
        | "sandbox"
        | "model"
        | "effort"
        | "temperature"
        | "maxTurns"
        | "timeoutSeconds"
        | "check"
        | "inputs"
      >
    > {
  permission?: Permission;
}

/** One of the host's own tools. It runs in the broker, under the rules for its name. */
export interface HostTool<Args = unknown> {
  name: string;
  description: string;
  input: z.core.$ZodType<Args>;
  /** Only read-only tools are offered to read-only agents, and made again after a crash. */
  readOnly?: boolean;
  /** A string goes to the model as it is, anything else as JSON. */
  run(args: Args, context: { run: string; agent: string; signal: AbortSignal }): unknown;
}

export interface ProjectOptions {
  /** Default: the process's. The workspace is the enclosing git repository, else this folder. */
  cwd?: string;
  /** As in `config.toml`; it beats every file. */
  config?: Settings;
  /** Further folders that agents may read and change. A relative path starts at `cwd`. */
  addDirs?: string[];
}

export interface SupervisorOptions extends ProjectOptions, Answerers {
  /** Where keys, `HOME` and `PATH` come from. Default: `process.env`. */
  env?: Environment;
  /** Retinue's own folder, for journals and memory. Default: `RETINUE_HOME`, else `~/.retinue`. */
  home?: string;
  /** Also read the user's config, trust, agent files and skills. Default: false. */
  userConfig?: boolean;
  agents?: AgentSpec[];
  tools?: HostTool[];
  /** They run beside the hooks of files, for every agent of every run. */
  hooks?: HookFunctions;
  /** Live subagents over all runs. Default: 256. */
  maxActors?: number;
  sharedLimit?: SharedLimit;
  /** Replaces the actors' entry point. `faultyActor` from `retinue/testing` misbehaves on cue. */
  actorEntry?: string;
}

export interface RunOptions extends ProjectOptions, Answerers {
  /** The agent that leads. */
  agent?: string;
  /** A command that must pass before the lead's answer is accepted. */
  check?: string;
  /** Interrupts the run. */
  signal?: AbortSignal;
  /** Has no effect: every run keeps what `Run.undo` and `Run.diff` need. */
  undo?: boolean;
  /** Start in plan mode. For `run` on a resumed run that is in plan mode, `false` approves its plan. */
  plan?: boolean;
  /** At the first start in a project, say in a notice what was loaded from other tools. */
  introduce?: boolean;
  /** Hears every event from the first. */
  onEvent?(event: RunEvent): void;
}

/** A zod schema or a JSON Schema. An answer that does not fit goes back to the agent once. */
export type ResultSchema<Result = unknown> = z.core.$ZodType<Result> | Record<string, unknown>;

export type Typed<Base, Result> = Omit<Base, "result"> & { result?: Result };

export interface TaskOptions<Result = unknown> {
  schema?: ResultSchema<Result>;
}

export interface PromptOptions<Result = unknown> extends TaskOptions<Result> {
  /** Data that follows the prompt, such as a diff. Its secrets are redacted, and nothing in it is a mention. */
  input?: string;
  /** Images or sound. */
  attachments?: Attachment[];
}

/** What would apply to an agent if it were started now. */
export interface AgentRights {
  definition: AgentDefinition;
  tools: string[];
  sandbox: SandboxMode;
  /** Absent when no model is configured. */
  model?: string;
  maxTurns: number;
  timeoutSeconds: number;
  /** Why each of these is as it is. */
  reasons: string[];
}

/** A workspace with its config and agents. */
export interface Project {
  readonly place: Place;
  readonly config: Config;
  readonly agents: readonly AgentDefinition[];
  /** Config that was ignored or clamped, and agent files that did not load as written. */
  readonly notices: readonly AgentNotice[];
  /** What its files would widen, and whether the user has accepted that. */
  readonly trust: ProjectTrust;
  /** Where its own and the user's files are. For extensions. */
  readonly locations: Locations;
  /** All that was found of the person's set-up, loaded or not. With a `run`, also how its servers stand. */
  status(run?: Run): Promise<SetupStatus>;
  rights(agent: string): AgentRights;
  /** The verdict for a permission key or a tool's name, for the lead or for `agent`. */
  explain(tool: string, subject: string, agent?: string): Verdict;
  /** The runs recorded in this workspace. */
  readonly runs: RecordedRuns;
  /** Call it before you write a file, so that an agent's command that is running is not taken to have written it. */
  announceWrite(path: string, content: Buffer): Promise<void>;
  /** Removes what killed and pruned runs left, as each run does at its start. Returns the worktrees that hold work. */
  clearLeftovers(): Promise<{ path: string; branch: string }[]>;
}

export interface CommandInfo {
  /** Without the slash. */
  name: string;
  description: string;
  argumentHint?: string;
  path?: string;
}

export interface AgentView {
  id: string;
  name: string;
  nickname?: string;
  task: string;
  /** The model that its requests really go to. */
  model: string;
  state: "queued" | "model" | "tools" | "asking" | "waiting" | "ended";
  /** The tool at work and its subject, or why it waits. */
  activity?: string;
  workedMs: number;
  usage: Usage;
  report?: Report;
}

export interface ApplyOptions {
  /** Default: `land`. */
  action?: WorkAction;
  /** A command that must pass on each combined tree, besides the config's. */
  check?: string;
}

export interface Watchable {
  /** Returns a function that stops listening. */
  on(listener: (event: RunEvent) => void): () => void;
  /** Events from now until the run ends. A reader that falls 10,000 events behind gets an error. */
  events(): AsyncIterable<RunEvent>;
  /** Steers the lead, or `agent`. To a finished subagent it is a follow-up. */
  send(text: string, agent?: string): void;
  /** Stops one subagent, or all that is at work. Histories are kept. Resolves once they are gone. */
  stop(agent?: string): Promise<void>;
}

/** A run's background jobs, and the commands that its agents wait for. */
export interface JobControl {
  /** The lead's, and those of the subagents at work. */
  list(): JobView[];
  /** The last 32 KB that a job printed, with secrets redacted. */
  output(job: string): Promise<string>;
  /** Resolves once it is gone. Its agent is told. */
  stop(job: string): Promise<void>;
  /** Stops the command that an agent waits for. The agent gets the output so far, and carries on. */
  stopCommand(agent: string): void;
  /** Makes a job of the command that an agent waits for. */
  moveToBackground(agent: string): void;
}

/** An open run, which takes any number of prompts and delegations. */
export interface Run extends Watchable {
  readonly id: string;
  readonly project: Project;
  readonly sandbox: SandboxMode;
  /** The lead's model. */
  readonly model: string;
  readonly usage: Usage;
  /** Whether a turn is under way. */
  readonly busy: boolean;
  readonly jobs: JobControl;
  /** The commands, skills and MCP prompts that a prompt can call. */
  commands(): Promise<CommandInfo[]>;
  /**
   * One turn of the lead. `@name task` goes straight to that subagent, `@path` attaches a file or an image, and
   * `/name arguments` calls a command.
   */
  prompt<Result>(text: string, options?: PromptOptions<Result>): Promise<Typed<TurnResult, Result>>;
  /** Whether it is in plan mode: every agent is read-only, and the lead answers with a plan. */
  readonly planning: boolean;
  /** Whether the last turn ended with a plan that still waits for approval. */
  readonly hasPlan: boolean;
  setPlanning(planning: boolean): void;
  /** Ends plan mode, and has the lead carry out its plan, or the `edited` one. To reject a plan, prompt again. */
  approvePlan<Result>(
    options?: PromptOptions<Result> & { text?: string; edited?: string },
  ): Promise<Typed<TurnResult, Result>>;
  /** Runs the person's command as one of the lead's, and shows the lead its output. Aborting `signal` stops it. */
  shell(command: string, signal?: AbortSignal): Promise<{ text: string; error?: string }>;
  /** Carries on what a resumed run left unfinished. If nothing is, it gives the last turn's result. */
  continue(): Promise<TurnResult>;
  /**
   * Runs one subagent with no lead. Aborting `signal` stops it. A `key` that the run has seen before, also before a
   * resume, gives that same subagent instead of a new one.
   */
  delegate<Result>(
    delegation: Delegation,
    options?: TaskOptions<Result> & { signal?: AbortSignal; key?: string },
  ): Promise<Typed<Report, Result>>;
  answer(request: number, answer: Answer): void;
  /** The lead first, then the subagents that have not been closed. */
  agents(): AgentView[];
  /** The recorded events of one agent. */
  transcript(agent: string): RunEvent[];
  /** Stops a subagent if it is at work, and forgets it. Its tokens still count. */
  closeAgent(agent: string): Promise<void>;
  /**
   * Lands worktree subagents' work in this order, under the lead's rules, or keeps, discards or restores it. With an
   * `error`, not all of it landed, and `text` says which.
   */
  applyChanges(agents: string | string[], options?: ApplyOptions): Promise<{ text: string; error?: string }>;
  /** The work in a subagent's worktree, also if it was kept or discarded, as a unified diff. */
  worktreeDiff(agent: string): Promise<string>;
  /** The lead's check. */
  readonly check: string | undefined;
  setCheck(command: string | undefined): void;
  /** A role's own limits still hold. */
  setSandbox(mode: SandboxMode): void;
  setModel(model: string): void;
  /** How hard the lead thinks, and the subagents that name no effort. Without it, each model has its default. */
  readonly effort: Effort | undefined;
  setEffort(effort: Effort): void;
  reloadAgents(): Promise<void>;
  /** Shortens the lead's conversation now. */
  compact(): Promise<void>;
  /** What the agents changed in this run, or one of them, as a unified diff without secrets. */
  diff(options?: { agent?: string }): Promise<string>;
  /** Takes back the file changes of the last turn that made any, or all of one agent's. Others' changes stay. */
  undo(options?: UndoOptions): Promise<UndoResult>;
  /** Reverses the latest undo. */
  redo(options?: Pick<UndoOptions, "force">): Promise<UndoResult>;
  /** The prompts that `rewind` can go back to, oldest first. */
  prompts(): RewindPoint[];
  /** Takes the conversation, the files or both back to before a prompt. */
  rewind(turn: number, options?: RewindOptions): Promise<UndoResult>;
  /** These three say what would happen to each file, and change nothing. */
  planUndo(options?: UndoOptions): Promise<UndoPlan>;
  planRedo(options?: Pick<UndoOptions, "force">): Promise<UndoPlan>;
  planRewind(turn: number): Promise<UndoPlan>;
  /** Interrupts what is still at work, so that a resume carries it on, and ends the run: as `crashed`, if given a `failure`. */
  close(failure?: string): Promise<RunResult>;
}

/** One piece of work in a run of its own, which ends with it. */
export interface Handle<Result> extends Watchable {
  /** Rejects only when the work cannot start or be recorded. Every other ending is a result. */
  readonly result: Promise<Result>;
}

export interface Supervisor {
  /** With `resume`, the prompt goes to that recorded run. */
  run<Result>(
    prompt: string,
    options?: RunOptions & PromptOptions<Result> & { resume?: string | true },
  ): Handle<Typed<RunResult, Result>>;
  delegate<Result>(delegation: Delegation, options?: RunOptions & TaskOptions<Result>): Handle<Typed<Report, Result>>;
  /** Carries on a recorded run; by default the workspace's latest. */
  resume(run?: string, options?: RunOptions): Handle<RunResult>;
  /** `resume` is a run's id, or `true` for the workspace's latest. */
  open(options?: RunOptions & { resume?: string | true }): Promise<Run>;
  /** With `listFaults`, another tool's broken file that would stop a run is listed by `status()`, and throws no error. */
  project(options?: ProjectOptions & { listFaults?: boolean }): Promise<Project>;
  /** Closes every run and ends every thread and child process. */
  close(): Promise<void>;
}
