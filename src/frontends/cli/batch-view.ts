// A batch at the terminal: progress on standard error, and the summary on standard output.
import { shownPath } from "../../base/paths.js";
import { inert, oneLine, plural } from "../../base/text.js";
import {
  type BatchOptions,
  type BatchPreview,
  type BatchProgress,
  type BatchResult,
  type BatchSpec,
  previewBatch,
  type ResumeBatchOptions,
  type RowFailure,
  resumeBatch,
  runBatch,
  type Supervisor,
} from "../../index.js";
import { batchText, noticeText, seconds, tokensText } from "../wording.js";
import { askingAtTerminal } from "./asking.js";
import { type CommonOptions, EXIT, interruption } from "./common.js";
import { LineWriter, showProgress } from "./progress.js";

export type BatchFlags = Pick<
  BatchOptions,
  "task" | "out" | "check" | "encoding" | "retryFailed" | "restart" | "queue"
> & {
  schema?: string;
  dryRun?: boolean;
  json?: boolean;
};

const BAR_CELLS = 12;
const REDRAW_MS = 200;
const LOG_MS = 10_000;
const FAILURES_LOGGED = 20;
const CLEAR_LINE = "\r\x1b[K";

function duration(ms: number): string {
  const minutes = Math.round(ms / 60_000);
  return minutes < 60 ? seconds(ms) : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function progressText({ rows, left, failed, ran, usage }: BatchProgress, elapsedMs: number): string {
  const cells = Math.floor((BAR_CELLS * (rows - left)) / rows);
  const perSecond = (1000 * ran) / elapsedMs;
  const rate = perSecond >= 1 ? `${perSecond.toFixed(1)}/s` : `${(perSecond * 60).toFixed(1)}/min`;
  const speed = ran > 0 ? `${rate}, ${duration((left * elapsedMs) / ran)} left, ` : "";
  return `[${"#".repeat(cells).padEnd(BAR_CELLS, ".")}] ${rows - left}/${rows}, ${failed} failed, ${speed}${tokensText(usage)}`;
}

/** Lines with a progress bar below them. Where that cannot be redrawn, it is a line now and then. */
class BatchDisplay extends LineWriter {
  readonly #redraws = process.stderr.isTTY && process.env.TERM !== "dumb";
  #progress: BatchProgress | undefined;
  #startedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #isAsking = false;

  update(progress: BatchProgress): void {
    this.#progress = progress;
    if (this.#timer) return;
    this.#startedAt = performance.now();
    this.#timer = setInterval(() => this.#draw(), this.#redraws ? REDRAW_MS : LOG_MS);
    this.#draw();
  }

  override flush(): void {
    if (this.#redraws && !this.#isAsking) process.stderr.write(CLEAR_LINE);
    super.flush();
  }

  override holding<T>(work: () => Promise<T>): Promise<T> {
    return super.holding(() => {
      this.#isAsking = true;
      return work().finally(() => (this.#isAsking = false));
    });
  }

  end(): void {
    clearInterval(this.#timer);
    this.flush();
  }

  #draw(): void {
    if (!this.#progress || this.#isAsking) return;
    const text = progressText(this.#progress, performance.now() - this.#startedAt);
    if (this.#redraws) process.stderr.write(CLEAR_LINE + text.slice(0, (process.stderr.columns || 80) - 1));
    else this.add(text);
  }
}

const failureText = ({ row, task, outcome, error }: RowFailure): string =>
  `row ${row} (${oneLine(task, 60)}): ${outcome.replace("_", " ")}: ${oneLine(error, 300)}`;

function previewLines({ rows, left, tasks, columns }: BatchPreview): string[] {
  return [
    ...tasks.map((task) => `- ${inert(task.slice(0, 2000)).replaceAll("\n", "\n  ")}`),
    ...(left > tasks.length ? [`… and ${left - tasks.length} more`] : []),
    `Columns: ${oneLine(columns.join(", "), 1000)}`,
    `${plural(rows, "row")}, of which ${left} would run. Nothing was run or written.`,
  ];
}

function summaryLines(result: BatchResult): string[] {
  const { rows, failed, left, refused, unsupported, ran, usage, out, run, hasPatches, stopped = "" } = result;
  const earlier = rows - left - ran;
  const remedy = /budget of/.test(stopped)
    ? "It counts all starts: raise --max-tokens or --max-cost to carry on."
    : "The same command carries on.";
  return [
    `${batchText(result)}; ${tokensText(usage)}.`,
    earlier > 0 && `${earlier} had finished before and did not run again; --restart runs them all anew.`,
    refused > 0 && `Tool calls were refused in ${plural(refused, "row")}; see the column "refused".`,
    unsupported > 0 && `The record does not bear out ${plural(unsupported, "row")}; see the column "unsupported".`,
    `Results: ${inert(shownPath(process.cwd(), out))}`,
    stopped && `Not finished. ${oneLine(stopped, 1000)} ${remedy}`,
    failed > 0 && "To run the failed rows again, add --retry-failed to the batch's command.",
    hasPatches && `To land the successful rows' patches: retinue runs land ${run}`,
  ].flatMap((line) => line || []);
}

type ViewFlags = Pick<CommonOptions & BatchFlags, "json" | "debug">;

const print = ({ json }: ViewFlags, value: object, lines: string[]): void =>
  console.log(json ? JSON.stringify(value) : lines.join("\n"));

async function follow(start: (options: ResumeBatchOptions) => Promise<BatchResult>, flags: ViewFlags): Promise<void> {
  const display = new BatchDisplay(process.stderr);
  const signal = interruption();
  let failures = 0;
  const result = await start({
    ...(process.stdin.isTTY && process.stderr.isTTY && askingAtTerminal(display)),
    signal,
    onNotice: (notice) => display.add(`warning: ${noticeText(notice)}`),
    onProgress: (progress) => display.update(progress),
    onFailure: (failure) => failures++ < FAILURES_LOGGED && display.add(failureText(failure)),
    onEvent: flags.debug ? showProgress(display, true) : undefined,
  }).finally(() => display.end());
  print(flags, result, summaryLines(result));
  const finished = result.failed > 0 ? EXIT.subagentFailed : EXIT.done;
  process.exitCode = result.left === 0 ? finished : signal.aborted ? EXIT.interrupted : EXIT.failed;
}

export async function showBatch(supervisor: Supervisor, flags: CommonOptions & BatchFlags & BatchSpec): Promise<void> {
  const { file, agent, task, out, schema, check, encoding, retryFailed, restart, queue } = flags;
  const options: BatchOptions = { file, agent, task, out, schema, check, encoding, retryFailed, restart, queue };
  const onNotice: BatchOptions["onNotice"] = (notice) => console.error(`warning: ${noticeText(notice)}`);
  if (flags.dryRun) {
    const preview = await previewBatch(supervisor, { ...options, onNotice });
    return print(flags, preview, previewLines(preview));
  }
  if (queue !== undefined && (flags.model || flags.yes || flags.maxThreads))
    onNotice({ message: "--model, --yes and --max-threads do not reach workers. Give them to each worker." });
  await follow((shown) => runBatch(supervisor, { ...options, ...shown }), flags);
}

export const showResumedBatch = (supervisor: Supervisor, run: string | undefined, flags: ViewFlags): Promise<void> =>
  follow((shown) => resumeBatch(supervisor, run, shown), flags);
