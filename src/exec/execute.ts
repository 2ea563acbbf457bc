import { constants, writeFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { onAbort, timerFor } from "../base/async.js";
import type { Environment } from "../config/settings.js";
import { OutputDecoder, type ProjectEncoding } from "./decode.js";
import { Output } from "./output.js";
import type { OutputPipe, PipeEnd, Pipes } from "./pipes.js";
import { startTree } from "./process-tree.js";
import { waits } from "./waits.js";

/** A job is read at about 20 MB a second at most, so that one which prints without end cannot hold up the agents. */
const [BURST_BYTES, PAUSE_MS] = [1 << 20, 50];

export const LEFT_RUNNING =
  "[What the command left running was ended with it. To keep a process, start it with background: true.]";

export interface Streams {
  /** Without it, there is nothing to read. */
  input?: PipeEnd;
  /** It takes standard error too, unless there is `errors`. */
  output: PipeEnd;
  errors?: PipeEnd;
}

export interface ShellLaunch extends Streams {
  /** A bash script. */
  script: string;
  cwd: string;
  env: Environment;
  /** It lasts until all that the script started has ended, where the back end can tell. */
  waitsForAll?: boolean;
  /** Its sandbox serves no other command, before or after. */
  needsNewSandbox?: boolean;
}

export interface ExitStatus {
  /** `null` when it was killed. */
  exitCode: number | null;
  /** The sandbox could not be set up, so nothing ran. */
  neverStarted?: boolean;
}

export interface Running {
  /** Settles once the command and every process that it started are gone. */
  ended: Promise<ExitStatus>;
  /** Sends SIGTERM, and SIGKILL after the grace. */
  stop(): void;
  /** The ids of its processes, where the back end can tell. */
  processes?(): number[];
}

/** What a job has of its command while it runs. */
export interface JobLink {
  /** Whether it was started in the background, and so takes input. */
  readonly startsInBackground: boolean;
  readonly isInBackground: boolean;
  /** Resolves when it goes to the background. */
  readonly backgrounded: Promise<void>;
  /** The record has it as a job now. These were its changes until then. */
  detach(changes: { changed: string[]; changedMeanwhile: string[] }): void;
  /** What its agent is told when it goes to the background. */
  firstNotes?: () => string[];
  /** Tells its agent and the person of something that cannot wait for its end. */
  onWarning?: (text: string) => void;
  started(running: Running, input: Writable | undefined): void;
  stop(by: "secret"): void;
}

export interface Bounds {
  timeoutMs: number;
  outputBytes: number;
  signal?: AbortSignal;
  /** Hears all of the output as it comes. */
  onOutput?(text: string): void;
  /** Shell lines that are run first, in silence. */
  preamble?: string;
  /** Of output that is not UTF-8. */
  encoding?: ProjectEncoding;
  /** All of standard input. */
  input?: string;
  /** Keeps standard error out of the output. */
  errorsApart?: boolean;
  /** In place of the agent's current folder. */
  cwd?: string;
  /** Variables beyond the agent's own. */
  env?: Environment;
  job?: JobLink;
  needsNewSandbox?: boolean;
}

export interface Execution extends ExitStatus {
  output: string;
  /** With `errorsApart`. */
  errors?: string;
  cutShort?: "timed_out" | "stopped";
}

/** Runs what `start` starts to its end, its time limit or an abort, and returns only once all of it is gone. */
export async function execute(
  start: (streams: Streams) => Running | Promise<Running>,
  pipes: Pipes,
  bounds: Bounds,
): Promise<Execution> {
  const { timeoutMs, outputBytes, signal, onOutput, encoding, job } = bounds;
  if (signal?.aborted) return { exitCode: null, output: "", cutShort: "stopped" };
  const [output, errors] = [new Output(outputBytes, encoding), new Output(outputBytes, encoding)];
  const decoder = new OutputDecoder(encoding);
  const streams: { input?: PipeEnd & { finish(): void }; output: OutputPipe; errors?: OutputPipe } = {
    output: await pipes.output(take),
  };
  let burst = 0;
  function take(chunk: Buffer): void {
    output.add(chunk);
    onOutput?.(decoder.write(chunk));
    burst += chunk.length;
    if (!(job?.startsInBackground || job?.isInBackground) || burst < BURST_BYTES) return;
    burst = 0;
    streams.output.pause(PAUSE_MS);
  }
  let ending: ExitStatus;
  let cutShort: Execution["cutShort"];
  let timer: NodeJS.Timeout | undefined;
  let stopListening = () => {};
  try {
    if (bounds.errorsApart) streams.errors = await pipes.output((chunk) => errors.add(chunk));
    const open = job?.startsInBackground ? await pipes.input() : undefined;
    const input = open ?? (bounds.input === undefined ? undefined : pipes.holding(bounds.input));
    if (input) streams.input = input;
    const writer = open?.writer();
    const running = await start(streams);
    const cut = (cause: typeof cutShort) => {
      cutShort ??= cause;
      running.stop();
    };
    timer = timerFor(timeoutMs, () => cut("timed_out"));
    // The limit of a command that was moved to the background was a limit on waiting for it.
    if (job && !job.startsInBackground) void job.backgrounded.then(() => clearTimeout(timer));
    stopListening = onAbort(signal, () => cut("stopped"));
    job?.started(running, writer);
    ending = await running.ended;
  } finally {
    clearTimeout(timer);
    stopListening();
    for (const pipe of Object.values(streams)) pipe.finish();
  }
  const rest = decoder.end();
  if (rest) onOutput?.(rest);
  const printed = { output: output.text(), ...(bounds.errorsApart && { errors: errors.text() }) };
  if (cutShort) return { exitCode: null, ...printed, cutShort };
  return { ...ending, ...printed };
}

/** Adds a line of Retinue's to what a command printed. */
export function tell({ output, errors = output }: Streams, line: string): void {
  try {
    writeFileSync(errors.path, `\n${line}\n`, { flag: (constants.O_WRONLY | constants.O_NONBLOCK) as never });
  } catch {
    // The pipe is full.
  }
}

/** Runs a script with no sandbox of ours around it. */
export function startUnconfined(launch: ShellLaunch): Running {
  const { script, cwd, env, input, output, errors = output } = launch;
  const stdio = [input?.fd ?? ("ignore" as const), output.fd, errors.fd];
  const tree = startTree("bash", ["--norc", "-c", script], { cwd, env, stdio, graceMs: waits.graceMs });
  const ended = tree.ended.then((exitCode) => {
    if (tree.leftProcesses) tell(launch, LEFT_RUNNING);
    return { exitCode };
  });
  return { ended, stop: () => void tree.stop() };
}
