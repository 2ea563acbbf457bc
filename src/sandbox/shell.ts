import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { quoted } from "../base/shell-quote.js";
import { commandEnvironment } from "../exec/environment.js";
import { type Bounds, type Execution, execute, startUnconfined } from "../exec/execute.js";
import type { Pipes } from "../exec/pipes.js";
import { noteStatuses } from "../exec/statuses.js";
import type { ScopedAgent } from "../policy/scope.js";
import type { CommandPart } from "../protocol/calls.js";
import type { Backend, Confinement, Sandbox } from "./backend.js";
import type { SandboxNote } from "./explain.js";
import { type CommandGrants, mayUseNetwork } from "./grants.js";
import { Localhost } from "./localhost.js";
import { recorded } from "./recorded.js";
import { type Scratch, scratchOf } from "./scratch.js";
import { SandboxState, type ShellAgent } from "./state.js";
import { CommandViews, type View } from "./view.js";

interface ConfinedCommand {
  backend: Backend;
  script: string;
  grants: CommandGrants;
  bounds: Bounds;
}

export interface CommandResult extends Execution {
  parts?: CommandPart[];
  /** Of a job: what both its agent and the person should know. */
  warning?: string;
  notes: SandboxNote[];
  changed: string[];
  changedMeanwhile: string[];
}

const prefaced = (script: string, { preamble }: Bounds | View): string =>
  preamble ? `eval ${quoted(preamble)} </dev/null >/dev/null 2>&1; ${script}` : script;

/** Runs one agent's commands. */
export class Shell {
  readonly #agent: ShellAgent;
  readonly #scratch: Scratch;
  readonly #pipes: Pipes;
  readonly #views: CommandViews;
  readonly #opened = new Map<Backend, { sandbox: Sandbox; localhost?: Localhost }>();

  constructor(agent: ShellAgent) {
    this.#agent = agent;
    this.#scratch = scratchOf(agent);
    this.#pipes = SandboxState.of(agent).scratch.pipes;
    this.#views = new CommandViews(agent, this.#scratch.folder);
  }

  /** Absent where the back end gives an agent no network of its own. */
  localhostIn(backend: Backend): Localhost | undefined {
    return this.#open(backend).localhost;
  }

  warmUp(backend: Backend, { network }: CommandGrants): void {
    const { root, checkout = root } = this.#agent.scope;
    this.#open(backend).sandbox.warmUp?.(network, checkout);
  }

  /** Ends the processes that it keeps between commands. */
  async close(): Promise<void> {
    const opened = [...this.#opened.values()];
    this.#opened.clear();
    for (const { sandbox, localhost } of opened) {
      await localhost?.close();
      await sandbox.close();
    }
  }

  #open(backend: Backend): { sandbox: Sandbox; localhost?: Localhost } {
    const known = this.#opened.get(backend);
    if (known) return known;
    const { root, checkout = root } = this.#agent.scope;
    const sandbox = backend.open(this.#pipes);
    const hasOwn = backend.localhost === "agent";
    const opened = {
      sandbox,
      ...(hasOwn && { localhost: new Localhost(sandbox, this.#pipes, this.#scratch.folder, checkout) }),
    };
    this.#opened.set(backend, opened);
    return opened;
  }

  async runUnconfined(script: string, bounds: Bounds): Promise<CommandResult> {
    const { owner, scope, workspace, config, env } = this.#agent;
    const launch = { cwd: bounds.cwd ?? scope.cwd, env: { ...commandEnvironment(env, config, false), ...bounds.env } };
    const run = () =>
      this.#withParts(script, quoted(this.#scratch.temp), (script) =>
        execute(
          (streams) => startUnconfined({ ...launch, ...streams, script: prefaced(script, bounds) }),
          this.#pipes,
          bounds,
        ),
      );
    await SandboxState.of(this.#agent).tidy();
    const agent: ScopedAgent = { owner, scope: { ...scope, sandbox: "danger-full-access" } };
    const how = { writable: [scope.root], line: script, gitWrite: true, job: bounds.job };
    return { ...(await recorded(workspace, agent, how, run)), notes: [] };
  }

  run(command: ConfinedCommand): Promise<CommandResult> {
    const { backend, script, grants, bounds } = command;
    const { timeoutMs, outputBytes, signal, cwd, job } = bounds;
    const how = { line: script, gitWrite: grants.gitWrite, job };
    return this.#views.run({
      backend,
      script,
      cwd,
      grants,
      signal,
      isJob: bounds.job?.startsInBackground,
      record: (writable, work, followSecrets) =>
        recorded(this.#agent.workspace, this.#agent, { ...how, writable, followSecrets }, work),
      start: (view, withheld) => {
        const { job } = command.bounds;
        if (job) job.firstNotes = () => withheld().map(({ note }) => note);
        return this.#withParts(script, '"$TMPDIR"', (script) => this.#confined({ ...command, script }, view));
      },
      prepare: (view, script, until) => {
        const limits = until ? { timeoutMs: Number.POSITIVE_INFINITY, signal: until } : { timeoutMs, signal };
        return this.#confined({ ...command, script, bounds: { ...limits, outputBytes } }, view);
      },
    });
  }

  /** Also learns how each command of the line ended. `temp` is the agent's temporary folder, as the line sees it. */
  async #withParts(line: string, temp: string, run: (script: string) => Promise<Execution>) {
    const name = `.statuses-${randomUUID()}`;
    const noted = noteStatuses(line, `${temp}/${name}`);
    const execution = await run(noted?.script ?? line);
    return { ...execution, parts: noted?.parts(join(this.#scratch.temp, name), execution.exitCode === null) };
  }

  async #confined({ backend, script, grants, bounds }: ConfinedCommand, view: View): Promise<Execution> {
    const { scope, config } = this.#agent;
    const confinement: Confinement = {
      mounts: view.mounts,
      temp: this.#scratch.temp,
      network: grants.network,
      offline: !mayUseNetwork(scope),
      checkout: scope.checkout ?? scope.root,
    };
    const waitsForAll = bounds.job?.startsInBackground;
    const launch = {
      script: prefaced(prefaced(script, view), bounds),
      cwd: bounds.cwd ?? view.cwd,
      env: { ...view.env, ...bounds.env },
      waitsForAll,
      needsNewSandbox: bounds.needsNewSandbox,
    };
    const { sandbox, localhost } = this.#open(backend);
    await localhost?.allow(confinement.offline ? [] : (config.tools.localhost_ports ?? []));
    return execute((streams) => sandbox.start(confinement, { ...launch, ...streams }), this.#pipes, bounds);
  }
}
