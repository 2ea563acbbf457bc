// What every command shares: the common options, the supervisor made from them, and the exit codes.
import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { RetinueError, systemCodeOf } from "../../base/errors.js";
import {
  createSupervisor,
  EFFORTS,
  type Effort,
  type Project,
  type SandboxMode,
  type Settings,
  type Supervisor,
  type SupervisorOptions,
} from "../../index.js";

export const EXIT = { done: 0, failed: 1, usage: 2, subagentFailed: 3, interrupted: 130 } as const;

export interface CommonOptions {
  agent?: string;
  model?: string;
  fallbackModel?: string;
  effort?: Effort;
  sandbox?: SandboxMode;
  addDir?: string[];
  maxThreads?: number;
  timeout?: number;
  maxTokens?: number;
  maxCost?: number;
  agents?: boolean;
  pluginDir?: string[];
  yes?: boolean;
  debug?: boolean;
}

/** A parser for an option that takes a number. */
export const numberFrom =
  (least: number, { whole = true, most = Number.MAX_SAFE_INTEGER } = {}) =>
  (text: string): number => {
    const value = text.trim() === "" ? Number.NaN : Number(text);
    if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
    const range = most === Number.MAX_SAFE_INTEGER ? `from ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`It takes a ${whole ? "whole " : ""}number ${range}.`);
  };

function trueOrFalse(text: string): boolean {
  if (text === "true" || text === "false") return text === "true";
  throw new InvalidArgumentError("It takes true or false.");
}

/** At once, so that the paths in later options start there too. */
function enter(folder: string): string {
  try {
    process.chdir(folder);
  } catch {
    throw new InvalidArgumentError("It is not a folder that can be entered.");
  }
  return folder;
}

const EVERYWHERE = ["-C", "--debug"];
const RIGHTS = ["--sandbox", "--add-dir"];

/** The common options that each command heeds. `all`: it runs agents. */
const HEEDED: Record<string, string[] | "all"> = {
  run: "all",
  batch: "all",
  worker: "all",
  mcp: "all",
  acp: "all",
  "runs resume": "all",
  "runs work": "all",
  "runs land": ["--yes", ...RIGHTS],
  "runs show": ["--agent"],
  "runs diff": ["--agent"],
  "runs undo": ["--agent", "--yes"],
  "runs redo": ["--yes"],
  "agents info": ["--model", "--timeout", ...RIGHTS],
  "policy explain": ["--agent", ...RIGHTS],
  status: ["--model", "--plugin-dir", ...RIGHTS],
  models: ["--model"],
  doctor: ["--model"],
  trust: ["--yes"],
  stress: ["--max-threads", "--model", "--max-tokens", "--max-cost"],
};

const nameOf = (command: Command): string =>
  command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();

/** Common options may stand before or after a command, so they are the program's. Help shows those that matter to it. */
export function commonOptionsOf(command: Command, program: Command): Option[] {
  const heeded = HEEDED[nameOf(command)] ?? [];
  const isHeeded = ({ long, short }: Option): boolean =>
    heeded === "all" || [...heeded, ...EVERYWHERE].includes(long ?? short ?? "");
  return command === program ? [] : program.options.filter((option) => common.has(option) && isHeeded(option));
}

const common = new Set<Option>();

const addFolder = (folder: string, before: string[] = []): string[] => [...before, resolve(folder)];

export function addCommonOptions(program: Command): void {
  const modes: SandboxMode[] = ["read-only", "workspace-write", "danger-full-access"];
  program
    .option("--agent <name>", "the agent that leads; for batch, the one that does each row")
    .option("--model <name>", "the lead's model: a name, provider/name or an alias")
    .option("--fallback-model <name>", "the model that answers while another is down or out of quota")
    .addOption(new Option("--effort <level>", "how hard the model thinks").choices(EFFORTS))
    .addOption(new Option("--sandbox <mode>", "what agents may write").choices(modes))
    .option(
      "--add-dir <folder>",
      "a further folder that agents may read and change; can be repeated",
      (folder, earlier: string[] = []) => [...earlier, folder],
    )
    .option("--max-threads <count>", "subagents at work at once (6)", numberFrom(1))
    .option("--timeout <seconds>", "a subagent's working time (1800)", numberFrom(0.001, { whole: false }))
    .option("--max-tokens <count>", "the token budget of the whole run", numberFrom(1))
    .option(
      "--max-cost <amount>",
      "the money budget of the whole run, in US dollars unless you set prices",
      numberFrom(0.000001, { whole: false }),
    )
    .option("--yes", "approve whatever a rule asks about, unless it needs a person")
    .option("--agents <true|false>", "turn delegation on or off", trueOrFalse)
    .option("--no-agents", "turn delegation off")
    .option("-C <folder>", "work as if started in this folder", enter)
    .option("--plugin-dir <folder>", "load this folder as a plugin; may be repeated", addFolder)
    .option("--debug", "show every event, and stack traces (also DEBUG=1)");
  for (const option of program.options) if (option.long !== "--version") common.add(option);
  if (process.env.DEBUG === "1" || process.env.DEBUG === "true") program.setOptionValue("debug", true);
}

/** A command's own options, and the common ones. */
export const optionsOf = <Own = { json?: boolean }>(command: Command): CommonOptions & Own => command.optsWithGlobals();

export const settingsOf = (options: CommonOptions): Settings => ({
  model: options.model,
  fallback_model: options.fallbackModel,
  effort: options.effort,
  sandbox: options.sandbox,
  add_dirs: options.addDir?.map((folder) => (folder.startsWith("~") ? folder : resolve(folder))),
  max_tokens: options.maxTokens,
  max_cost: options.maxCost,
  plugins: options.pluginDir,
  agents: { enabled: options.agents, max_threads: options.maxThreads, job_max_runtime_seconds: options.timeout },
});

/** Runs `use` with a supervisor that has the user's config and the command's flags, and then closes it. */
export async function withSupervisor<T>(
  command: Command,
  use: (supervisor: Supervisor) => Promise<T>,
  more: SupervisorOptions = {},
): Promise<T> {
  const options = optionsOf(command);
  // One run has the process to itself, so its own max_threads is the only limit.
  const supervisor = createSupervisor({
    userConfig: true,
    config: settingsOf(options),
    yes: options.yes,
    maxActors: 1024,
    ...more,
  });
  try {
    return await use(supervisor);
  } finally {
    await supervisor.close();
  }
}

export const projectOf = (command: Command): Promise<Project> =>
  withSupervisor(command, (supervisor) => supervisor.project());

/** What `--continue` goes on with. */
export async function latestConversation(supervisor: Supervisor): Promise<string> {
  const [latest] = (await supervisor.project()).runs.conversations();
  if (latest) return latest.run;
  throw new RetinueError("unknown_run", "This workspace has no conversation to continue. Leave out --continue.");
}

export const OUTPUT_LOST = new Error("The output can no longer be written.");

/** `npm start` passes on a Ctrl-C that the terminal has already delivered. */
const ECHO_MS = 500;

/** Set once a command has work that must be stopped in order. */
let stopping: AbortController | undefined;

/** Ends the command when its output is lost. A reader that has had enough, such as `head`, is no fault in itself. */
export function watchOutput(): void {
  let isLost = false;
  const lost = (error: Error): void => {
    if (systemCodeOf(error) !== "EPIPE") {
      process.exitCode = EXIT.failed;
      if (!isLost) console.error(`retinue: The output cannot be written (${error.message}).`);
    }
    isLost = true;
    if (stopping) stopping.abort(OUTPUT_LOST);
    else process.exit();
  };
  process.stdout.on("error", lost);
  process.stderr.on("error", lost);
}

/**
 * Aborts at the first Ctrl-C, SIGTERM or hang-up, or with `OUTPUT_LOST`, so that work can stop in order. A second signal
 * ends the process at once.
 */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  stopping = controller;
  let firstAt: number | undefined;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      firstAt ??= performance.now();
      if (performance.now() - firstAt > ECHO_MS) process.exit(EXIT.interrupted);
      controller.abort();
    });
  }
  return controller.signal;
}
