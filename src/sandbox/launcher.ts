import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { quoted } from "../base/shell-quote.js";
import { SYSTEM_PATH } from "../exec/environment.js";

/** With nothing running in it, a launcher holds nothing worth keeping. */
const IDLE_MS = 60_000;

// A descriptor that Retinue itself inherited would lead out of the sandbox.
const CLOSE_INHERITED = `for fd in /proc/self/fd/*; do fd=\${fd##*/}; ((fd > 2)) && exec {fd}>&-; done`;

// Job control keeps `&` from making commands ignore SIGINT. The end of the input, which also comes when Retinue is
// killed, ends the shell.
const LOOP = 'set -m; while read -r length && read -rN "$length" line; do eval "$line"; done';

/** Opening a named pipe waits for its other end, unless that is held for the moment too. */
export const opened = (redirection: string, path: string): string =>
  `9<>${quoted(path)} ${redirection}${quoted(path)} 9>&-`;

/**
 * A small shell that starts an agent's sandboxes. It forks in a fraction of the time that Node does, and whatever
 * namespaces it was started in are shared by all that it starts. Agents cannot reach it.
 */
export class Launcher {
  readonly #child: ChildProcessByStdio<Writable, null, Readable>;
  readonly #exited: Promise<void>;
  readonly #users = new Set<(complaint: string) => void>();
  readonly #idle = setTimeout(() => this.#users.size === 0 && this.close(), IDLE_MS).unref();
  #launched = 0;
  isOpen = true;

  /** `wrapper` is a program and its arguments, which run the shell. */
  constructor(wrapper: string[]) {
    const [program, ...args] = [...wrapper, "bash", "--norc", "-c", `${CLOSE_INHERITED}; ${LOOP}`, "retinue-launcher"];
    // A session of its own: commands cannot type into the terminal, and Ctrl-C there is for Retinue to handle.
    const child = spawn(program as string, args, {
      cwd: "/",
      env: { PATH: SYSTEM_PATH, LC_ALL: "C" },
      stdio: ["pipe", "ignore", "pipe"],
      detached: true,
    });
    let complaint = "";
    child.stderr.on("data", (text) => (complaint = (complaint + text).slice(-1000)));
    child.stdin.on("error", () => {});
    child.on("error", ({ message }) => (complaint = message));
    for (const handle of [child, child.stdin as Socket, child.stderr as Socket]) handle.unref();
    this.#child = child;
    this.#exited = new Promise((resolve) =>
      child.on("close", () => {
        this.isOpen = false;
        for (const lost of this.#users) lost(complaint);
        resolve();
      }),
    );
  }

  /** Starts a simple command of bash. `lost` hears if the launcher ends before `release` is called. */
  launch(command: string, lost: (complaint: string) => void): { kill(): void; release(): void } {
    const pid = `pids[${this.#launched++}]`;
    this.#users.add(lost);
    this.#send(`${command} & ${pid}=$!; disown`);
    return {
      kill: () => this.#send(`kill -KILL \${${pid}}`),
      release: () => {
        this.#users.delete(lost);
        this.#idle.refresh();
      },
    };
  }

  close(): Promise<void> {
    this.isOpen = false;
    clearTimeout(this.#idle);
    this.#child.ref();
    this.#child.stdin.end();
    (this.#child.stderr as Socket).ref();
    return this.#exited;
  }

  #send(line: string): void {
    this.#child.stdin.write(`${Buffer.byteLength(line)}\n${line}`);
  }
}
