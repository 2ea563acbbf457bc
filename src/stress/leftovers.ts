// What is running, according to the system and to Node, and not to Retinue.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setImmediate as immediate, setTimeout as sleep } from "node:timers/promises";
import type { Worker } from "node:worker_threads";

export const seesProcesses = existsSync("/proc/self/stat");

/** The digits name this process and the task, so the command can be told apart even once it is an orphan. */
const MARK = `sleep 600.${String(process.pid).padStart(8, "0")}`;
export const hangingCommand = (index: number): string => `${MARK}${String(index).padStart(8, "0")}`;
export const isHangingCommand = (line: string): boolean => line.startsWith(MARK) && /^sleep [\d.]+$/.test(line);

const HANDLES = ["TCPSocketWrap", "ProcessWrap", "MessagePort", "Timeout"];
const handles = (): string[] => process.getActiveResourcesInfo().filter((kind) => HANDLES.includes(kind));

/** A closed port is let go a turn of the event loop later, and the other end of a connection takes a moment to notice. */
const CLOSE_LATE = ["TCPSocketWrap", "MessagePort"];
const SETTLE_MS = 5000;

interface Process {
  pid: string;
  isChild: boolean;
  command: string;
}

function processes(): Process[] {
  return (seesProcesses ? readdirSync("/proc") : []).flatMap((pid) => {
    if (!/^\d+$/.test(pid)) return [];
    try {
      const [state, parent] = readFileSync(`/proc/${pid}/stat`, "utf8")
        .replace(/^.*\) /s, "")
        .split(" ");
      const command = readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
      return state === "Z" ? [] : { pid, isChild: Number(parent) === process.pid, command };
    } catch {
      // It ended while it was being read.
      return [];
    }
  });
}

export const isRunning = (line: string): boolean => processes().some(({ command }) => command === line);

/** Watches this process from now on. */
export class Census {
  peakThreads = 0;
  readonly #threads = new Set<Worker>();
  readonly #handlesBefore = handles();
  readonly #born = (thread: Worker): void => {
    this.#threads.add(thread);
    thread.once("exit", () => this.#threads.delete(thread));
    this.peakThreads = Math.max(this.peakThreads, this.#threads.size);
  };

  constructor() {
    process.on("worker", this.#born);
  }

  /** Stops watching, and describes all that is left. */
  async end(settleMs = SETTLE_MS): Promise<string[]> {
    process.off("worker", this.#born);
    const left = [
      ...[...this.#threads].map(({ threadId }) => `thread ${threadId}`),
      ...processes()
        .filter(({ isChild, command }) => isChild || isHangingCommand(command))
        .map(({ pid, command }) => `process ${pid}: ${command}`),
    ];
    const deadline = performance.now() + settleMs;
    while (this.#newHandles().some((kind) => CLOSE_LATE.includes(kind)) && performance.now() < deadline)
      await sleep(10).then(immediate);
    return [...left, ...this.#newHandles().map((kind) => `a ${kind} that keeps the process alive`)];
  }

  #newHandles(): string[] {
    const now = handles();
    return HANDLES.flatMap((kind) => {
      const ofKind = (all: string[]): string[] => all.filter((each) => each === kind);
      return ofKind(now).slice(ofKind(this.#handlesBefore).length);
    });
  }
}
