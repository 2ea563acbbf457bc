import { closeSync, existsSync, openSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, RetinueError } from "../base/errors.js";
import { isLocked, lock, lockNew } from "../base/lock.js";
import { Storage } from "../changes/storage.js";
import type { RunEvent } from "../protocol/events.js";
import { totalTokens } from "../protocol/messages.js";
import type { RecordedRuns, RunSummary } from "../protocol/runs.js";
import { decodeRecord, RecordReader } from "./format.js";
import { Journal, unwritable } from "./journal.js";
import { missingBatchEvents } from "./old-batch.js";
import { RunState } from "./run-state.js";

const SUFFIX = ".journal";

export class RunStore implements Omit<RecordedRuns, "diff" | "changes"> {
  readonly #runs: string;
  readonly #locks: string;
  readonly #batches: string;

  constructor(private readonly stateDir: string) {
    this.#runs = join(stateDir, "runs");
    this.#locks = join(stateDir, "locks");
    this.#batches = join(stateDir, "../../batches");
  }

  list(most = Number.POSITIVE_INFINITY): RunSummary[] {
    return this.#files()
      .slice(0, most)
      .map((file) => ({ ...file, ...this.#summarise(file.run) }));
  }

  *conversations(): Generator<{ run: string; updated: number; title: string }> {
    for (const { run, path, updated } of this.#files()) {
      const title = firstPromptIn(path);
      if (title !== undefined) yield { run, updated, title };
    }
  }

  has(run: string): boolean {
    return existsSync(this.#pathOf(run));
  }

  /** The runs that a process has open. */
  live(): string[] {
    const names = existsSync(this.#locks) ? readdirSync(this.#locks).map((file) => file.replace(/@.*/, "")) : [];
    return names.filter((run) => this.has(run) && isLocked(this.#locks, run));
  }

  find(run?: string): string {
    if (run && /^[\w-]+$/.test(run) && existsSync(this.#pathOf(run))) return run;
    const matches = this.#files().filter((file) => file.run.includes(run ?? ""));
    if (matches[0] && (!run || matches.length === 1)) return matches[0].run;
    if (!run) throw new RetinueError("unknown_run", "No run has been recorded in this workspace. Start one first.");
    const problem = matches.length === 0 ? "No run" : "More than one run";
    throw new RetinueError("unknown_run", `${problem} in this workspace matches "${run}". See: retinue runs list`);
  }

  locate(named?: string): { run: string; path: string; live: boolean } {
    const run = this.find(named);
    return { run, path: this.#pathOf(run), live: isLocked(this.#locks, run) };
  }

  *events(run?: string): Generator<RunEvent> {
    const missingBefore = missingBatchEvents(this.#batches);
    for (const event of eventsIn(this.#pathOf(this.find(run)))) {
      for (const missing of missingBefore(event) ?? []) yield missing;
      yield event;
    }
  }

  prune({ before, keep = 0 }: { before: number; keep?: number }): string[] {
    const deleted = this.#files()
      .slice(keep)
      .flatMap(({ run, path, updated }) => {
        const unlock = updated < before && lock(this.#locks, run);
        if (typeof unlock !== "function") return [];
        rmSync(path, { force: true });
        // Its report page holds the same transcripts.
        rmSync(join(this.#runs, `${run}.html`), { force: true });
        unlock();
        return [run];
      });
    new Storage(this.stateDir).prune(deleted);
    return deleted;
  }

  /** Locks a run and opens its journal. Without `run`, it is a new one. */
  open(run: string | undefined, apply: (event: RunEvent, offset?: number) => void): Journal {
    const missingBefore = missingBatchEvents(this.#batches);
    const replay = (event: RunEvent, offset: number): void => {
      for (const missing of missingBefore(event) ?? []) apply(missing);
      apply(event, offset);
    };
    const id = run ?? newRunId();
    let unlock: ReturnType<typeof lock> | undefined;
    try {
      unlock = run ? lock(this.#locks, id) : lockNew(this.#locks, id);
      if (typeof unlock === "function") return new Journal(id, this.#pathOf(id), unlock, run ? replay : undefined);
    } catch (error) {
      if (typeof unlock === "function") unlock();
      throw error instanceof RetinueError ? error : unwritable(this.#pathOf(id), error);
    }
    throw new RetinueError("run_locked", `Run ${id} is live in process ${unlock}. Wait for it to end, or stop it.`);
  }

  #pathOf(run: string): string {
    return join(this.#runs, run + SUFFIX);
  }

  #files(): Pick<RunSummary, "run" | "path" | "updated">[] {
    const names = existsSync(this.#runs) ? readdirSync(this.#runs) : [];
    return names
      .flatMap((name) => {
        const path = join(this.#runs, name);
        const updated = name.endsWith(SUFFIX) && statSync(path, { throwIfNoEntry: false })?.mtimeMs;
        return updated ? [{ run: name.slice(0, -SUFFIX.length), path, updated }] : [];
      })
      .sort((a, b) => b.updated - a.updated);
  }

  #summarise(run: string): Omit<RunSummary, "run" | "path" | "updated"> {
    const recorded = new RunState();
    let damage: string | undefined;
    try {
      for (const event of this.events(run)) recorded.apply(event);
    } catch (error) {
      damage = messageOf(error);
    }
    const batch = recorded.batch?.counts;
    const { failed = 0, flagged = 0 } = recorded.standings();
    const ended = recorded.isUnfinished ? "unfinished" : (recorded.lastTurn?.outcome ?? "completed");
    return {
      state: damage ? "damaged" : isLocked(this.#locks, run) ? "live" : ended,
      prompt: damage ?? recorded.title ?? "",
      subagents: recorded.delegations,
      failed,
      flagged,
      ...(recorded.lastTurn?.check?.passed === false && { check: recorded.lastTurn.check }),
      unlanded: recorded.unlanded(),
      tokens: totalTokens(recorded.usage),
      ...(batch && { batch, subagents: batch.rows, failed: batch.failed, flagged: batch.unsupported }),
    };
  }
}

function* eventsIn(path: string, chunkBytes?: number): Generator<RunEvent> {
  const fd = openSync(path, "r");
  try {
    for (const record of new RecordReader(fd, path, chunkBytes).all()) yield decodeRecord(record);
  } finally {
    closeSync(fd);
  }
}

/** Nothing for a batch, a program's delegations, or a journal that cannot be read: `list` tells of those. */
function firstPromptIn(path: string): string | undefined {
  try {
    for (const event of eventsIn(path, 2048)) {
      if (event.type === "turn_started") return event.prompt;
      if (event.type === "batch_started" || (event.type === "agent_queued" && event.reportsBy === "host")) return;
    }
  } catch {}
}

function newRunId(): string {
  const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return `${time}-${Math.random().toString(36).slice(2, 10)}`;
}
