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
  type RowFailure,
  runBatch,
  type Supervisor,
} from "../../index.js";
import { noticeText, seconds, tokensText } from "../wording.js";
import { askingAtTerminal } from "./asking.js";
import { type CommonOptions, EXIT, interruption } from "./common.js";
import { LineWriter, showProgress } from "./progress.js";

export type BatchFlags = Pick<BatchOptions, "task" | "out" | "check" | "retryFailed" | "restart" | "queue"> & {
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

function summaryLines({ rows, succeeded, failed, left, refused, ran, usage, out, stopped }: BatchResult): string[] {
  const earlier = rows - left - ran;
  return [
    `${plural(rows, "row")}: ${succeeded} succeeded, ${failed} failed${left > 0 ? `, ${left} left` : ""}; ${tokensText(usage)}.`,
    earlier > 0 && `${earlier} had finished before and did not run again; --restart runs them all anew.`,
    refused > 0 && `Tool calls were refused in ${plural(refused, "row")}; see the column "refused".`,
    `Results: ${inert(shownPath(process.cwd(), out))}`,
    stopped && `Not finished. ${oneLine(stopped, 1000)} The same command carries on.`,
    failed > 0 && "To run the failed rows again, add --retry-failed.",
  ].flatMap((line) => line || []);
}

export async function showBatch(supervisor: Supervisor, flags: CommonOptions & BatchFlags & BatchSpec): Promise<void> {
  const { file, agent, task, out, schema, check, retryFailed, restart, queue, json, debug } = flags;
  const display = new BatchDisplay(process.stderr);
  const print = (value: object, lines: string[]): void => console.log(json ? JSON.stringify(value) : lines.join("\n"));
  const options: BatchOptions = { file, agent, task, out, schema, check, retryFailed, restart, queue };
  options.onNotice = (notice) => display.add(`warning: ${noticeText(notice)}`);
  if (flags.dryRun) {
    const preview = await previewBatch(supervisor, options).finally(() => display.end());
    return print(preview, previewLines(preview));
  }
  if (queue !== undefined && (flags.model || flags.yes || flags.maxThreads))
    options.onNotice({ message: "--model, --yes and --max-threads do not reach workers. Give them to each worker." });
  const signal = interruption();
  const showEvent = showProgress(display, debug);
  let failures = 0;
  const result = await runBatch(supervisor, {
    ...options,
    ...(process.stdin.isTTY && process.stderr.isTTY && askingAtTerminal(display)),
    signal,
    onProgress: (progress) => display.update(progress),
    onFailure: (failure) => failures++ < FAILURES_LOGGED && display.add(failureText(failure)),
    onEvent: debug ? showEvent : undefined,
  }).finally(() => display.end());
  print(result, summaryLines(result));
  const finished = result.failed > 0 ? EXIT.subagentFailed : EXIT.done;
  process.exitCode = result.left === 0 ? finished : signal.aborted ? EXIT.interrupted : EXIT.failed;
}
