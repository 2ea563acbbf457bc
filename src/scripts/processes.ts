import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { packageFile } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import { type Note, type Order, receive, SCRIPT_LIMITS, send } from "../protocol/script.js";

const MOST_IDLE = 4;
const IDLE_MS = 60_000;
const MOST_COMPLAINT_LENGTH = 4000;

function whyGone(complaint: string): string {
  if (/out of memory|invalid (?:size|array length)|is_heap_oom/i.test(complaint))
    return `It used more than ${SCRIPT_LIMITS.memoryMb} MB of memory. Keep less at a time.`;
  const cause = /^\w*Error\b.*/m.exec(complaint)?.[0] ?? complaint;
  return `Its process ended unexpectedly. ${oneLine(cause, 300)} If this happens again, \`retinue doctor\` may say why.`;
}

/** A process that runs one script at a time. It ends itself when its input closes, as it does when Retinue dies. */
export class ScriptProcess {
  /** Resolves, with the reason, once the process is gone. */
  readonly gone: Promise<string>;
  isUsable = true;
  readonly #child: ChildProcessByStdio<Writable, Readable, Readable>;
  #notes: Note[] = [];
  #onAnswered = (): void => {};

  constructor(isolatedVm: string) {
    const args = ["--no-node-snapshot", packageFile("dist/workers/script-host.cjs"), isolatedVm];
    // Detached, so that a Ctrl-C in the terminal interrupts the run and is not taken for the script's failure.
    this.#child = spawn(process.execPath, args, { cwd: "/", env: {}, detached: true });
    let complaint = "";
    this.gone = new Promise((resolve) => {
      this.#child.on("error", (error) => (complaint = error.message)).on("close", () => resolve(whyGone(complaint)));
    });
    void this.gone.then((text) => this.#heard({ type: "limit", text }));
    this.#child.stdin.on("error", () => {});
    this.#child.stderr.on("data", (chunk) => (complaint = (complaint + chunk).slice(0, MOST_COMPLAINT_LENGTH)));
    receive<Note>(this.#child.stdout, (note) => this.#heard(note));
  }

  /** Resolves with all that the script did in answer. */
  async order(order: Order): Promise<Note[]> {
    if (this.isUsable) {
      send(this.#child.stdin, order);
      await new Promise<void>((resolve) => (this.#onAnswered = resolve));
    }
    return this.#notes.splice(0);
  }

  /** Drops the script's isolate, and makes the next one ready. */
  finish(): void {
    send(this.#child.stdin, { type: "finish" });
  }

  keepsProcessAlive(keeps: boolean): void {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as Socket[])]) handle[keeps ? "ref" : "unref"]();
  }

  async kill(): Promise<void> {
    this.isUsable = false;
    this.keepsProcessAlive(true);
    this.#child.kill("SIGKILL");
    await this.gone;
  }

  #heard(note: Note): void {
    this.#notes.push(note);
    if (note.type === "limit") this.isUsable = false;
    if (note.type === "limit" || note.type === "idle") this.#onAnswered();
  }
}

/** Each script has a process to itself, so none can end another. One that ends well leaves it for the next. */
export class ScriptProcesses {
  readonly #idle = new Map<ScriptProcess, NodeJS.Timeout>();

  constructor(private readonly isolatedVm: string) {}

  async lend<T>(use: (child: ScriptProcess) => Promise<T>): Promise<T> {
    const child = this.#take();
    let isClean = false;
    try {
      const result = await use(child);
      isClean = child.isUsable;
      return result;
    } finally {
      if (isClean && this.#idle.size < MOST_IDLE) this.#keep(child);
      else await child.kill();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#idle.keys()].map((child) => this.#wake(child).kill()));
  }

  #take(): ScriptProcess {
    const child = [...this.#idle.keys()].findLast(({ isUsable }) => isUsable);
    return child ? this.#wake(child) : new ScriptProcess(this.isolatedVm);
  }

  #keep(child: ScriptProcess): void {
    child.finish();
    child.keepsProcessAlive(false);
    this.#idle.set(child, setTimeout(() => void this.#wake(child).kill(), IDLE_MS).unref());
  }

  #wake(child: ScriptProcess): ScriptProcess {
    clearTimeout(this.#idle.get(child));
    this.#idle.delete(child);
    child.keepsProcessAlive(true);
    return child;
  }
}
