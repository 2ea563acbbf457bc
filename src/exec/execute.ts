import { StringDecoder } from "node:string_decoder";
import { timerFor } from "../base/async.js";
import type { Environment } from "../config/settings.js";
import { Output } from "./output.js";
import type { Pipes } from "./pipes.js";
import { startTree } from "./process-tree.js";

export interface ShellLaunch {
  /** A bash script. */
  script: string;
  cwd: string;
  env: Environment;
  /** The descriptor that takes both standard output and standard error. */
  output: number;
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
  stop(): void;
}

export interface Bounds {
  timeoutMs: number;
  outputBytes: number;
  signal?: AbortSignal;
  /** Hears all of the output as it comes. */
  onOutput?(text: string): void;
}

export interface Execution extends ExitStatus {
  output: string;
  cutShort?: "timed_out" | "stopped";
}

/** Runs what `start` starts to its end, its time limit or an abort, and returns only once all of it is gone. */
export async function execute(
  start: (output: ShellLaunch["output"]) => Running | Promise<Running>,
  pipes: Pipes,
  { timeoutMs, outputBytes, signal, onOutput }: Bounds,
): Promise<Execution> {
  if (signal?.aborted) return { exitCode: null, output: "", cutShort: "stopped" };
  const output = new Output(outputBytes);
  const decoder = new StringDecoder();
  const pipe = await pipes.open((chunk) => {
    output.add(chunk);
    onOutput?.(decoder.write(chunk));
  });
  let running: Running;
  let ending: ExitStatus;
  let cutShort: Execution["cutShort"];
  let timer: NodeJS.Timeout | undefined;
  const cut = (cause: typeof cutShort) => {
    cutShort ??= cause;
    running.stop();
  };
  const onAbort = () => cut("stopped");
  try {
    running = await start(pipe.input);
    timer = timerFor(timeoutMs, () => cut("timed_out"));
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    ending = await running.ended;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", onAbort);
    pipe.finish();
  }
  return cutShort ? { exitCode: null, output: output.text(), cutShort } : { ...ending, output: output.text() };
}

/** One word of a shell line, whatever it holds. */
export const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** Runs a script with no sandbox of ours around it. */
export function startUnconfined({ script, cwd, env, output }: ShellLaunch): Running {
  const tree = startTree("bash", ["--norc", "-c", script], { cwd, env, stdio: ["ignore", output, output] });
  return { ended: tree.ended.then((exitCode) => ({ exitCode })), stop: () => void tree.stop() };
}
