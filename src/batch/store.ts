// What Retinue keeps about a batch, in a folder of its own for each output path.
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import { RetinueError } from "../base/errors.js";
import { lock } from "../base/lock.js";
import { check } from "../base/schema.js";
import { oneLine } from "../base/text.js";
import type { Place } from "../policy/rules.js";
import type { BatchCommand } from "../protocol/batch.js";
import type { BatchInput } from "./input/input.js";
import type { Cell } from "./input/source.js";
import { linesOf, writeLines } from "./lines.js";
import { assertReplaceable } from "./output.js";
import type { BatchPlan } from "./plan.js";
import { damaged, Results } from "./results.js";

const FORMAT = 1;

const manifestShape = z.object({
  format: z.literal(FORMAT),
  /** Names its rows on a queue. */
  id: z.string(),
  /** The run that it is. A batch of a lead's has none, nor has one of release 0.1.0. */
  run: z.optional(z.string()),
  out: z.string(),
  root: z.string(),
  agent: z.string(),
  task: z.string(),
  schema: z.optional(z.unknown()),
  check: z.optional(z.string()),
  digest: z.string(),
  rows: z.int(),
  /** The digests that the file at `out` may have if it is ours. */
  outputs: z.array(z.string()),
  /** An output with every row has been written. */
  delivered: z.boolean(),
});

type Manifest = z.infer<typeof manifestShape>;

const folderOf = ({ retinueHome }: Place, out: string): string =>
  join(retinueHome, "batches", createHash("sha256").update(out).digest("hex").slice(0, 16));

/** Nothing if there is none or, with `mayBeDamaged`, if it cannot be read. */
function readManifest(folder: string, mayBeDamaged = false): Manifest | undefined {
  const path = join(folder, "batch.json");
  if (!existsSync(path)) return;
  let stored: { format?: number } | undefined;
  try {
    stored = JSON.parse(readFileSync(path, "utf8"));
  } catch {}
  if ((stored?.format ?? FORMAT) > FORMAT)
    throw new RetinueError(
      "invalid_input",
      `${path} was written by a newer Retinue. Upgrade, or choose another output.`,
    );
  const checked = check(manifestShape, stored);
  if ("value" in checked) return checked.value;
  if (!mayBeDamaged) throw damaged(path);
}

/** A run, and the batch that its journal names. */
export interface BatchRun {
  run: string;
  command: BatchCommand;
}

/** Release 0.1.0 recorded no file in the journal, and no run in the manifest. */
function manifestOfRun(folder: string, { run, command }: BatchRun): Manifest {
  const manifest = readManifest(folder);
  if (manifest && (manifest.run ? manifest.run === run : !command.file)) return manifest;
  const later = manifest?.run ? ` (run ${manifest.run})` : "";
  const fate = manifest ? `A later batch has taken its output${later}` : "Its results have been deleted";
  throw new RetinueError("invalid_usage", `The batch of run ${run} is gone. ${fate}. See: retinue runs list`);
}

export function resultsOfRun(place: Place, recorded: BatchRun): Promise<Results> {
  const folder = folderOf(place, recorded.command.out);
  return new Results(join(folder, "results.jsonl"), manifestOfRun(folder, recorded).rows).load();
}

async function* rowsIn(path: string, count: number): AsyncGenerator<[row: number, cells: Cell[]]> {
  let row = 0;
  try {
    for await (const line of linesOf(path)) if (line.length > 0) yield [row++, JSON.parse(line.toString())];
  } catch {
    throw damaged(path);
  }
  if (row < count) throw damaged(path);
}

/** The batch's copy of its rows, for a resume that does not have their file. */
export async function storedInput(place: Place, recorded: BatchRun): Promise<BatchInput> {
  const { out, file, isMarked } = recorded.command;
  const folder = folderOf(place, out);
  const { rows: count, digest } = manifestOfRun(folder, recorded);
  const shown = join(folder, "rows.jsonl");
  async function* rows() {
    for await (const [row, cells] of rowsIn(shown, count)) yield { line: row + 1, cells };
  }
  const columns = new Set<string>();
  for await (const { cells } of rows()) for (const [column] of cells) columns.add(column);
  return { source: { shown, real: file, isMarked }, count, columns: [...columns], digest, notices: [], rows };
}

export class BatchStore {
  readonly folder: string;
  results: Results;
  #manifest: Manifest;
  #isNew = true;

  constructor(private readonly plan: BatchPlan) {
    const { place, target, identity, input } = plan;
    this.folder = folderOf(place, target.path);
    this.results = new Results(this.#file("results.jsonl"), input.count);
    const id = randomUUID();
    this.#manifest = {
      format: FORMAT,
      id,
      out: target.path,
      ...identity,
      rows: input.count,
      outputs: [],
      delivered: false,
    };
  }

  get id(): string {
    return this.#manifest.id;
  }

  get run(): string | undefined {
    return this.#manifest.run;
  }

  get isNew(): boolean {
    return this.#isNew;
  }

  get outputs(): string[] {
    return this.#manifest.outputs;
  }

  /** Returns the function that unlocks. */
  lock(): () => void {
    const unlock = lock(this.#file("locks"), "batch");
    if (typeof unlock === "function") return unlock;
    const problem = `A batch in process ${unlock} is writing ${this.plan.target.shown}.`;
    throw new RetinueError("run_locked", `${problem} Wait for it to end, or choose another output.`);
  }

  /** Takes up the earlier batch for this output, if there is one to carry on. With `run`, it must be that run's. It writes nothing. */
  async load(run?: BatchRun): Promise<void> {
    const { target, spec } = this.plan;
    const earlier = run ? manifestOfRun(this.folder, run) : readManifest(this.folder, spec.restart);
    this.#manifest.outputs = earlier?.outputs ?? [];
    await assertReplaceable(target, this.outputs);
    if (!earlier || spec.restart) return;
    // Whoever takes a finished output away wants a new one, not the old answers again.
    if (earlier.delivered && !run && !spec.retryFailed && !existsSync(target.path)) return;
    const results = await new Results(this.#file("results.jsonl"), earlier.rows).load();
    const finished = results.counts.succeeded + results.counts.failed;
    const changes = await this.#changesSince(earlier);
    if (changes.length === 0) {
      [this.#manifest, this.results, this.#isNew] = [earlier, results, false];
    } else if (finished > 0 || run) {
      throw new RetinueError(
        "invalid_input",
        `${target.shown} belongs to a batch with ${finished} of ${earlier.rows} rows finished, and since then ${changes.join(", and ")}. Undo that to carry on, choose another output to keep both, or use --restart to drop the results.`,
      );
    }
  }

  /** The rows are copied, so that the input may change, or be edited by an agent, while the batch runs. */
  async begin(run?: string): Promise<void> {
    if (!this.#isNew) return run === this.run ? undefined : this.note({ run });
    const { input } = this.plan;
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const copy = async function* () {
      for await (const { cells } of input.rows()) yield `${JSON.stringify(cells)}\n`;
    };
    await writeLines(this.#file("rows.new"), copy(), 0o600);
    // In this order, a crash between two steps leaves a batch without results, which the next start replaces.
    rmSync(this.#file("results.jsonl"), { force: true });
    this.note({ digest: "" });
    renameSync(this.#file("rows.new"), this.#file("rows.jsonl"));
    this.note({ digest: input.digest, run });
  }

  rows(): AsyncGenerator<[row: number, cells: Cell[]]> {
    return rowsIn(this.#file("rows.jsonl"), this.#isNew ? 0 : this.results.rows);
  }

  note(change: Partial<Manifest>): void {
    Object.assign(this.#manifest, change);
    writeFileSync(this.#file("batch.new"), JSON.stringify(this.#manifest, null, 2), { mode: 0o600, flush: true });
    renameSync(this.#file("batch.new"), this.#file("batch.json"));
  }

  #file(name: string): string {
    return join(this.folder, name);
  }

  async #changesSince(earlier: Manifest): Promise<string[]> {
    const { identity, input } = this.plan;
    const sameSchema = isDeepStrictEqual(
      earlier.schema,
      identity.schema && JSON.parse(JSON.stringify(identity.schema)),
    );
    return [
      earlier.root !== identity.root && `the workspace has changed (it was ${earlier.root})`,
      earlier.agent !== identity.agent && `the agent has changed (it was ${oneLine(earlier.agent)})`,
      earlier.task !== identity.task && `the task has changed (it was "${oneLine(earlier.task, 300)}")`,
      earlier.check !== identity.check && `the check has changed (it was "${oneLine(earlier.check ?? "", 300)}")`,
      !sameSchema && "the schema has changed",
      earlier.digest !== identity.digest &&
        `the input has changed (${input.source.shown} ${earlier.digest && (await this.#firstDifference())})`,
    ].filter((change) => change !== false);
  }

  async #firstDifference(): Promise<string> {
    const before = this.rows();
    try {
      for await (const { line, cells } of this.plan.input.rows()) {
        const { done, value } = await before.next();
        if (done) return `has new rows from line ${line}`;
        if (!isDeepStrictEqual(value[1], cells)) return `first differs at line ${line}`;
      }
      return "has lost rows at its end";
    } finally {
      await before.return(undefined);
    }
  }
}
