import { Conversation } from "../actor/conversation.js";
import { messageOf, RetinueError } from "../base/errors.js";
import { closest, oneLine } from "../base/text.js";
import type { DiffFilter } from "../changes/diff.js";
import type { Environment } from "../config/settings.js";
import type { Recorder } from "../journal/recorder.js";
import type { ScopedAgent } from "../policy/scope.js";
import type { RewindOptions, RewindPoint, UndoOptions, UndoPlan, UndoResult } from "../protocol/changes.js";
import { LEAD } from "../protocol/events.js";
import type { TurnResult } from "../protocol/report.js";
import { isSecretFile } from "../secrets/names.js";
import type { Lead } from "../team/lead.js";
import { mailOf } from "../team/mail.js";
import type { Workspace } from "../workspace/workspace.js";

const MOST_NAMED = 100;

export const diffFilterOf = (workspace: Workspace, agent: ScopedAgent, env: Environment): DiffFilter => ({
  hides: isSecretFile,
  redact: (text) => workspace.secrets.redact(text, agent, env),
});

export function unknownAgent(id: string, known: Iterable<string>): RetinueError {
  const hint = closest(id, known) ?? [...known].slice(0, 20).join(", ");
  return new RetinueError("unknown_agent", `This run has no agent with the id "${oneLine(id)}". Try: ${hint}`);
}

const resultOf = ({ restored, kept }: UndoPlan): UndoResult => ({ restored, kept });

/** A run's side of the record of changes: its turns, and the person's diff, undo, redo and rewind. */
export class RunChanges {
  readonly #workspace: Workspace;

  constructor(
    private readonly lead: Lead,
    private readonly recorder: Recorder,
    /** Throws unless the run is open and idle. */
    private readonly assertIdle: () => void,
  ) {
    const { state } = recorder;
    this.#workspace = lead.workspace;
    this.#workspace.runs.set(recorder.run, {
      turn: () => state.turnSeq,
      isInTurn: () => state.turn !== undefined,
      notice: (message) => recorder.notice({ message }),
    });
  }

  /** What jobs have changed so far belongs to no turn. */
  beforeTurn(): Promise<void> | undefined {
    return this.#workspace.loadedTracker?.catchUp().catch((error) => this.#warn(error));
  }

  /** Completes the record, and holds the files that calls have `listed` against it: those of this turn, or of the run. */
  async settle(
    listed: Iterable<string>,
    of: "turn" | "run",
  ): Promise<Pick<TurnResult, "filesChanged" | "changedBack" | "collisions">> {
    const { run, state } = this.recorder;
    const files = new Set(listed);
    try {
      const tracker = state.wasKilledInCall ? await this.#workspace.tracker() : this.#workspace.loadedTracker;
      if (!tracker && files.size === 0) return { filesChanged: [] };
      await tracker?.sweep(run);
      const netOf = (await import("../changes/net-changes.js")).netChangesOf(this.#workspace.stateDir, run);
      await tracker?.checkpoints.tidy();
      const whole = netOf();
      const { changed, changedBack } = of === "run" ? whole : netOf(({ turn }) => turn === state.turnSeq);
      for (const path of changed) files.add(path);
      for (const path of changedBack) files.delete(path);
      const left = state.hasCollided ? await (await this.#history()).collisions(state.turnSeq) : [];
      return {
        filesChanged: [...files],
        ...(whole.changedBack.length > 0 && { changedBack: whole.changedBack }),
        ...(left.length > 0 && { collisions: left }),
      };
    } catch (error) {
      this.#warn(error);
      return { filesChanged: [...files] };
    }
  }

  close(): void {
    this.#workspace.runs.delete(this.recorder.run);
  }

  async diff(agent?: string): Promise<string> {
    const diff = await (await this.#history()).diff(diffFilterOf(this.#workspace, this.lead, this.lead.env), agent);
    if (!diff) this.#assertKnown(agent);
    return diff;
  }

  async planUndo(options: UndoOptions): Promise<UndoPlan> {
    this.assertIdle();
    return this.#undo(options, true);
  }

  async undo(options: UndoOptions): Promise<UndoResult> {
    this.assertIdle();
    const plan = await this.#undo(options, false);
    return this.#tell(`undid ${options.agent ? `${options.agent}'s` : "the last"} changes to`, plan);
  }

  /** Discarding a worktree is a change of its turn, and of its subagent, like any other. */
  async #undo(options: UndoOptions, isTrial: boolean): Promise<UndoPlan> {
    const { agent } = options;
    const history = await this.#history();
    const all = this.lead.team.all().filter(({ id, record }) => record.fate === "discarded" && (agent ?? id) === id);
    const filesTurn = all.length > 0 && agent === undefined ? await history.latestTurn(options) : undefined;
    const turn = all.reduce((latest, { record }) => Math.max(latest, record.settledIn), filesTurn ?? -1);
    const hasFiles = filesTurn === undefined || filesTurn === turn;
    const plan: UndoPlan = hasFiles ? await history.undo(options, { isTrial }) : { restored: [], kept: [], files: [] };
    for (const subagent of all.filter(({ record }) => record.settledIn === turn)) {
      if (!isTrial) await subagent.restoreWorktree(new AbortController().signal);
      const path = `the worktree of ${subagent.id}`;
      plan.restored.push(path);
      plan.files.push({ path, action: "restore", duringCommand: false });
    }
    if (plan.files.length === 0) this.#assertKnown(agent);
    return plan;
  }

  async planRedo({ force }: UndoOptions): Promise<UndoPlan> {
    this.assertIdle();
    return (await this.#history()).redo({ force, isTrial: true });
  }

  async redo({ force }: UndoOptions): Promise<UndoResult> {
    this.assertIdle();
    return this.#tell("brought back the undone changes to", await (await this.#history()).redo({ force }));
  }

  /** Oldest first, without those that the conversation has been rewound past. */
  prompts(): RewindPoint[] {
    let points: RewindPoint[] = [];
    for (const event of this.recorder.transcript(LEAD)) {
      if (event.type === "turn_started" && event.prompt) points.push({ turn: event.seq, prompt: event.prompt });
      if (event.type === "rewound") points = points.filter(({ turn }) => turn < event.turn);
    }
    return points;
  }

  async planRewind(turn: number): Promise<UndoPlan> {
    this.#assertRewindable(turn);
    return (await this.#history()).undo({ since: turn }, { isTrial: true });
  }

  async rewind(turn: number, { conversation = true, files = true }: RewindOptions): Promise<UndoResult> {
    this.#assertRewindable(turn);
    const plan = files ? await (await this.#history()).undo({ since: turn }) : { restored: [], kept: [], files: [] };
    if (!conversation) return this.#tell("undid the later changes to", plan);
    await this.#recordUndone(plan);
    const then = new Conversation(this.recorder.transcript(LEAD).filter(({ seq }) => seq < turn));
    then.finishReply();
    this.recorder.record({ type: "rewound", agent: LEAD, turn, messages: then.messages });
    const left = files ? plan.kept : (await (await this.#history()).undo({ since: turn }, { isTrial: true })).restored;
    if (left.length > 0) this.#post("took back later prompts, whose changes are still in", left);
    return resultOf(plan);
  }

  #assertRewindable(turn: number): void {
    this.assertIdle();
    if (this.prompts().some((point) => point.turn === turn)) return;
    throw new RetinueError("invalid_usage", `No prompt of this run has the number ${turn}. Take one from prompts().`);
  }

  #assertKnown(agent: string | undefined): void {
    const { state } = this.recorder;
    if (agent !== undefined && !state.recordOf(agent)) throw unknownAgent(agent, [LEAD, ...state.subagents.keys()]);
  }

  async #recordUndone({ restored }: UndoPlan): Promise<void> {
    if (restored.length > 0)
      this.recorder.record({ type: "changes_undone", files: await (await this.#history()).undoneFiles() });
  }

  async #tell(deed: string, plan: UndoPlan): Promise<UndoResult> {
    await this.#recordUndone(plan);
    if (plan.restored.length > 0) this.#post(deed, plan.restored);
    return resultOf(plan);
  }

  #post(deed: string, paths: string[]): void {
    const note = `[Retinue] The person ${deed}: ${paths.slice(0, MOST_NAMED).join(", ")}.`;
    this.lead.post(mailOf(this.recorder, "retinue", note));
  }

  #warn(error: unknown): void {
    this.recorder.notice({ message: `The record of changes may be incomplete: ${messageOf(error)}` });
  }

  #history() {
    return this.#workspace.history(this.recorder.run);
  }
}
