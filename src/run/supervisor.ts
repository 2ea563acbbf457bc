import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { ActorPools } from "../actor/pool.js";
import type { Extension } from "../api/extension.js";
import { definitionOf, toolOf } from "../api/from-code.js";
import { handleOf } from "../api/handle.js";
import { checkRunOptions, checkSupervisorOptions } from "../api/options.js";
import { resultCheckOf } from "../api/result-check.js";
import type {
  Handle,
  ProjectOptions,
  PromptOptions,
  Run,
  RunOptions,
  Supervisor,
  SupervisorOptions,
  TaskOptions,
  Typed,
} from "../api/types.js";
import { onAbort } from "../base/async.js";
import { systemClock } from "../base/clock.js";
import { RetinueError } from "../base/errors.js";
import { packageFile } from "../base/paths.js";
import { namesIn, Storage } from "../changes/storage.js";
import { overlay } from "../config/merge.js";
import { placeOf, stateDirOf } from "../config/place.js";
import type { Settings } from "../config/settings.js";
import { Gateway } from "../gateway/gateway.js";
import { Feed } from "../journal/feed.js";
import { Recorder } from "../journal/recorder.js";
import type { RunState } from "../journal/run-state.js";
import { RunStore } from "../journal/store.js";
import type { Place } from "../policy/rules.js";
import type { Delegation, Report, RunResult, TurnResult } from "../protocol/report.js";
import { Admission } from "../team/admission.js";
import { builtInTools } from "../tools/built-in.js";
import type { Tool } from "../tools/tool.js";
import { type LoadedProject, loadProject, type ProjectSource } from "./project.js";
import { LiveRun } from "./run.js";
import { Workspaces } from "./workspaces.js";

const MOST_ACTORS = 256;
const MOST_LEADS = 256;

/** With `replacesSettings`, a resumed run forgets the flags of its earlier starts, as a batch's own command has it. */
export type OpenOptions = RunOptions & PromptOptions & { resume?: string | true; replacesSettings?: boolean };

const mergeSettings = (...layers: (object | undefined)[]): Settings =>
  layers.reduce<Settings>((under, over) => overlay(under, JSON.parse(JSON.stringify(over ?? {}))), {});

/** The added folders of a supervisor and of its run add up. */
function givenSettings(...given: ProjectOptions[]): Settings {
  const settings = mergeSettings(...given.map(({ config }) => config));
  const added = given.flatMap(({ addDirs = [], cwd = given[0]?.cwd ?? "." }) =>
    addDirs.map((path) => (path[0] === "~" ? path : resolve(cwd, path))),
  );
  return added.length > 0 ? { ...settings, add_dirs: [...(settings.add_dirs ?? []), ...added] } : settings;
}

/** What a resume takes over from the flags of the first start. Rights are today's, so only a narrower mode lasts. */
const lasting = ({
  model,
  fallback_model,
  effort,
  sandbox,
  max_tokens,
  max_cost,
  agents,
  imports,
  plugins,
}: Settings): Settings =>
  mergeSettings({
    model,
    fallback_model,
    effort,
    max_tokens,
    max_cost,
    agents,
    imports,
    plugins,
    sandbox: sandbox === "read-only" ? sandbox : undefined,
  });

const recordedSettings = ({ started, changed }: RunState): Settings =>
  lasting(mergeSettings(started?.settings, changed));

export class LiveSupervisor implements Supervisor {
  readonly #source: Omit<ProjectSource, "place"> & { tools: readonly Tool[] };
  readonly #runs = new Set<Promise<Run>>();
  readonly #admission: { leads: Admission; subagents: Admission };
  readonly #pools: ActorPools;
  readonly #gateway: Gateway;
  readonly #workspaces: Workspaces;
  #closing: Promise<void> | undefined;

  constructor(
    private readonly options: SupervisorOptions,
    private readonly extensions: readonly Extension[],
  ) {
    checkSupervisorOptions(options);
    const { env = process.env, userConfig = false, maxActors = MOST_ACTORS } = options;
    const tools = [...builtInTools, ...extensions.flatMap((extension) => extension.tools ?? [])];
    for (const tool of options.tools ?? []) tools.push(toolOf(tool, tools));
    this.#source = { env, userFiles: userConfig, tools, extensions, defined: options.agents?.map(definitionOf) };
    this.#admission = { leads: new Admission(MOST_LEADS), subagents: new Admission(maxActors) };
    this.#pools = new ActorPools(options.actorEntry ?? packageFile("dist/workers/actor.cjs"), systemClock);
    this.#gateway = new Gateway(env, options.sharedLimit);
    this.#workspaces = new Workspaces(env, () => this.#admission.subagents.pump());
  }

  run<Result>(prompt: string, options: OpenOptions & PromptOptions<Result> = {}): Handle<Typed<RunResult, Result>> {
    return this.#handle(options, async (run) => {
      // What earlier prompts led to has been answered for.
      run.reportsLatestTurn = Boolean(options.resume);
      await turnOf(run, prompt, options);
      return (await run.close()) as Typed<RunResult, Result>;
    });
  }

  delegate<Result>(
    delegation: Delegation,
    options: RunOptions & TaskOptions<Result> = {},
  ): Handle<Typed<Report, Result>> {
    return this.#handle(options, (run) => run.delegate(delegation, { schema: options.schema }));
  }

  resume(run?: string, options: RunOptions = {}): Handle<RunResult> {
    return this.#handle({ ...options, resume: run ?? true }, (opened) => opened.continue().then(() => opened.close()));
  }

  async open(options: OpenOptions = {}): Promise<Run> {
    const run = await this.#open(options, new Feed());
    closeOnAbort(run, options.signal);
    return run;
  }

  async project(options: ProjectOptions & { listFaults?: boolean } = {}): Promise<LoadedProject> {
    return loadProject({
      ...this.#source,
      place: this.#placeOf(options),
      listFaults: options.listFaults,
      settings: givenSettings(this.options, options),
    });
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      await Promise.allSettled([...this.#runs].map(async (opening) => (await opening).close()));
      await Promise.allSettled(this.extensions.map(async (extension) => extension.close?.()));
      this.#workspaces.close();
      this.#gateway.close();
      await this.#pools.close();
    })();
    return this.#closing;
  }

  #handle<Result>(options: OpenOptions, work: (run: LiveRun) => Promise<Result>): Handle<Result> {
    return handleOf(
      (feed) => this.#open(options, feed),
      (run) => {
        // The work is begun first, so that even a signal that has aborted already gives a result and not an error.
        const working = work(run);
        closeOnAbort(run, options.signal);
        return working;
      },
    );
  }

  #placeOf({ cwd = this.options.cwd ?? process.cwd() }: ProjectOptions): Place {
    return placeOf({ cwd, env: this.#source.env, home: this.options.home });
  }

  #open(options: OpenOptions, feed: Feed): Promise<LiveRun> {
    if (this.#closing)
      return Promise.reject(new RetinueError("closed", "The supervisor has been closed. Create another."));
    const forget = (): void => void this.#runs.delete(opening);
    const opening = this.#start(options, feed, forget);
    this.#runs.add(opening);
    opening.catch(forget);
    return opening;
  }

  async #start(options: OpenOptions, feed: Feed, forget: () => void): Promise<LiveRun> {
    checkRunOptions(options);
    const { resume, onEvent, schema } = options;
    // Made ready first, so that the work can begin, and be stopped, as soon as the run is open.
    if (schema) await resultCheckOf(schema);
    const place = this.#placeOf(options);
    const store = new RunStore(stateDirOf(place));
    const recorder = new Recorder(store, resume ? store.find(resume === true ? undefined : resume) : undefined, feed);
    const { started } = recorder.state;
    let release: (() => void) | undefined;
    try {
      if (resume && recorder.state.title === undefined) {
        throw new RetinueError(
          "unknown_run",
          `Run ${recorder.run} ended before its prompt was recorded. Start it again.`,
        );
      }
      const earlier = options.replacesSettings ? undefined : recordedSettings(recorder.state);
      const settings = mergeSettings(earlier, givenSettings(this.options, options));
      // Relative paths in the history keep their meaning.
      const cwd = started?.root === place.root && existsSync(started.cwd) ? started.cwd : place.cwd;
      const project = await loadProject({ ...this.#source, place: { ...place, cwd }, settings });
      const pool = this.#pools.with(project.config);
      const held = this.#workspaces.hold(project);
      release = held.release;
      // Loading the record finishes a landing or an undo that a kill cut short.
      if (namesIn(new Storage(project.stateDir).pending).length > 0) await held.workspace.tracker();
      const agent = started ? started.lead : options.agent;
      const { yes = this.options.yes, interactive = this.options.interactive } = options;
      const { onApproval = this.options.onApproval, onQuestion = this.options.onQuestion } = options;
      const resources = {
        workspace: held.workspace,
        pool,
        gateway: this.#gateway,
        extensions: this.extensions,
        admission: this.#admission,
        release() {
          held.release();
          forget();
        },
      };
      const answerers = { yes, interactive, onApproval, onQuestion };
      const run = new LiveRun(project, recorder, resources, { ...answerers, agent });
      if (onEvent) feed.on(onEvent);
      await Promise.all(this.extensions.map((extension) => extension.opened?.(run)));
      if (started)
        recorder.record({ type: "run_resumed", ...(recorder.state.batch && { settings: lasting(settings) }) });
      else
        recorder.record({
          type: "run_started",
          run: run.id,
          root: place.root,
          cwd,
          lead: agent,
          settings: lasting(settings),
        });
      if (options.check !== undefined) run.setCheck(options.check);
      if (options.plan) run.setPlanning(true);
      const introduction = options.introduce && (await project.introduction());
      if (introduction) recorder.notice({ message: introduction, isInfo: true });
      for (const notice of project.warnings) recorder.notice(notice);
      return run;
    } catch (error) {
      release?.();
      recorder.close();
      throw error;
    }
  }
}

function turnOf(run: Run, prompt: string, options: OpenOptions): Promise<TurnResult> {
  if (run.planning && options.plan === false) {
    if (run.hasPlan) return run.approvePlan({ ...options, text: prompt });
    // With no plan yet and nothing else to do, the planning goes on.
    if (prompt || options.input) run.setPlanning(false);
  }
  return options.resume && prompt === "" && !options.input ? run.continue() : run.prompt(prompt, options);
}

function closeOnAbort(run: Run, signal: AbortSignal | undefined): void {
  if (!signal) return;
  const stopListening = onAbort(signal, () => void run.close().catch(() => {}));
  run.on(({ type }) => type === "run_ended" && stopListening());
}
