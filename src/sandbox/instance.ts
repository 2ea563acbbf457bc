import { linkSync, mkdtempSync, readFileSync, readlinkSync, rmSync, statfsSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import { quoted } from "../base/shell-quote.js";
import { type ExitStatus, LEFT_RUNNING, type Running, type ShellLaunch, tell } from "../exec/execute.js";
import type { InputPipe, Pipes } from "../exec/pipes.js";
import { waits } from "../exec/waits.js";
import { STREAMS } from "./bubblewrap-layout.js";
import { type Launcher, opened } from "./launcher.js";
import { attempt, signal, treeOf } from "./processes.js";

const IDLE_MS = 30_000;
const MOST_HEARD = 4000;

// The first process of the namespace, a shell that reads this and then one line for each command.
// It says whether commands could look into it, and so take it over. If they could, it is never asked to stay.
// When it exits, the kernel kills the rest, so it first asks them to end. It adopts every orphan there, so it need
// signal only its own descendants. `finish` takes the status, whether to stay, whether to wait for all that the
// command started, the grace in milliseconds, and where errors go.
const FIRST_PROCESS = `
  trap 'retinue_stopping=1' TERM
  exec 2>/dev/null
  any() { local children=; read -r children </proc/$$/task/$$/children; [ "$children" ]; }
  endBelow() {
    children=
    for thread in /proc/$1/task/*; do child=; read -r child <"$thread/children"; children="$children $child"; done
    [ "$1" = $$ ] || kill -TERM "$1"
    for child in $children; do endBelow "$child"; done
  }
  nap() { command -p sleep "$1"; }
  lists() { local row; { read -r row && read -r row; } </proc/sysvipc/$1; }
  leftovers() { any || kill -s 0 -- -1 || lists shm || lists sem || lists msg; }
  finish() {
    if [ "$2" ] && [ ! "$retinue_stopping" ] && ! leftovers; then echo "ended $1"; return; fi
    while [ "$3" ] && [ ! "$retinue_stopping" ] && any; do nap 0.5; done
    if [ ! "$retinue_stopping" ] && any && nap 0.05 && any; then
      printf '\\n%s\\n' ${quoted(LEFT_RUNNING)} >"$5"
      endBelow $$
    fi
    round=0
    while [ $((round += 25)) -le "$4" ] && any; do nap 0.025; done
    exit "$1"
  }
  if [ -e /proc/$$/environ ] && ! (: </proc/$$/environ); then echo ready and shielded; else echo ready; fi
`;

export interface Invocation {
  /** The arguments that build the sandbox, given the folder that is to be `STREAMS` in it. They may hold secrets. */
  args(streams: string): string[];
  /** The line of bash that starts bubblewrap, which reads those from descriptor 4 and reports on 3. */
  line: string;
  /** Without this, it serves only one command. */
  toStay?: {
    /** Where each must start, with no link on the way. */
    cwd: string;
    /** The sandbox's own files and folders, which each must find untouched. */
    scratch: string[];
    /** Identifies the machine's files and mounts that it is built from. They must not change while it is. */
    sources(): string;
  };
}

type Channel = Awaited<ReturnType<Pipes["listen"]>>;

/**
 * One running bubblewrap. Building it is most of a short command's cost, so it waits for another command, as long as
 * the last left no process or IPC object behind and it is still as it was built.
 */
export class Instance {
  /** Resolves once nothing of it is left. */
  readonly closed: Promise<void>;
  readonly #streams: string;
  readonly #control: Socket;
  readonly #launched: ReturnType<Launcher["launch"]>;
  readonly #sources: string | undefined;
  #heard = "";
  #firstPid: number | undefined;
  #isReady = false;
  /** Only if it may stay. */
  #asBuilt: string | undefined;
  #idle: NodeJS.Timeout | undefined;
  #onHeard = () => {};

  static async start(invocation: Invocation, launcher: () => Launcher, pipes: Pipes): Promise<Instance> {
    let instance: Instance;
    const channel = await pipes.listen((chunk) => instance.#hear(`${chunk}`));
    const inputs: InputPipe[] = [];
    try {
      while (inputs.length < 2) inputs.push(await pipes.input());
      instance = new Instance(invocation, channel, inputs as [InputPipe, InputPipe], launcher());
      return instance;
    } catch (error) {
      for (const pipe of [channel, ...inputs]) pipe.finish();
      throw error;
    }
  }

  private constructor(
    private readonly invocation: Invocation,
    private readonly channel: Channel,
    [options, control]: [InputPipe, InputPipe],
    launcher: Launcher,
  ) {
    this.#sources = invocation.toStay?.sources();
    this.#streams = mkdtempSync(join(dirname(channel.path), "streams-"));
    options.send(`${invocation.args(this.#streams).join("\0")}\0`);
    this.#control = control.writer().unref();
    this.#control.write(FIRST_PROCESS);
    const pipes = [opened("3>", channel.path), opened("0<", control.path), opened("4<", options.path)];
    this.#launched = launcher.launch(`${invocation.line} ${pipes.join(" ")} >&3 2>&3`, (complaint) => {
      this.#heard += complaint;
      channel.reader.destroy();
    });
    this.closed = new Promise((resolve) => channel.reader.on("close", resolve)).then(() => {
      clearTimeout(this.#idle);
      this.#launched.release();
      // Unless the channel came to its end, bubblewrap may yet open them.
      for (const pipe of [channel, options, control]) pipe.finish(!channel.reader.readableEnded);
      rmSync(this.#streams, { recursive: true, force: true });
      this.#onHeard();
    });
  }

  /** Whether a command would find it as a new one would be. */
  get isAsBuilt(): boolean {
    return this.#asBuilt !== undefined && !this.channel.reader.destroyed && this.#state() === this.#asBuilt;
  }

  /** `onIdle` is called if it stays for another command. */
  run(launch: ShellLaunch, onIdle: () => void): Running {
    const { reader } = this.channel;
    const { input, output, errors } = launch;
    const ends = Object.entries({ input, output, errors });
    for (const [name, end] of ends) if (end) linkSync(end.path, join(this.#streams, name));
    clearTimeout(this.#idle);
    reader.ref();
    let [isSent, isStopping, isOver] = [false, false, false];
    let timers: NodeJS.Timeout[] = [];
    const processes = () => (this.#firstPid && !isOver && !reader.destroyed ? treeOf(this.#firstPid) : []);
    const send = (name: NodeJS.Signals) => processes().map((pid) => signal(pid, name));
    const ended = new Promise<ExitStatus>((resolve) => {
      const end = (status: ExitStatus) => {
        isOver = true;
        timers.forEach(clearTimeout);
        this.#onHeard = () => {};
        resolve(status);
      };
      this.#onHeard = () => {
        if (reader.closed) return end(isStopping ? { exitCode: null } : this.#lastStatus(launch, isSent));
        // It has had no time to start anything that needs tidying.
        if (isStopping && !isSent) return void send("SIGKILL");
        if (this.#isReady && !isSent) {
          isSent = true;
          this.#heard = "";
          this.#control.write(this.#lineFor(launch));
        }
        const [, status] = (this.#asBuilt && /^ended (\d+)\n$/.exec(this.#heard)) || [];
        if (!status) return;
        if (isStopping) return void this.close();
        for (const [name, end] of ends) if (end) rmSync(join(this.#streams, name), { force: true });
        reader.unref();
        this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
        onIdle();
        end({ exitCode: Number(status) });
      };
      this.#onHeard();
    });
    return {
      ended,
      processes,
      stop: () => {
        if (isStopping || isOver) return;
        isStopping = true;
        // Until the first process has a child, SIGTERM would come before the command.
        if (processes().length < 2) send("SIGKILL");
        send("SIGTERM");
        send("SIGCONT");
        timers = [setTimeout(send, waits.graceMs, "SIGKILL"), setTimeout(() => this.#kill(), waits.graceMs + 1000)];
      },
    };
  }

  /** For one that is idle: its first process exits at the end of its input. */
  close(): Promise<void> {
    this.#asBuilt = undefined;
    this.channel.reader.ref();
    this.#control.destroy();
    return this.closed;
  }

  #kill(): void {
    this.#launched.kill();
    // A channel that was never opened never closes.
    if (!this.#firstPid) this.channel.reader.destroy();
  }

  #hear(text: string): void {
    this.#heard = (this.#heard + text).slice(-MOST_HEARD);
    // No command has run by then, so none can have had a say in these.
    if (!this.#isReady) {
      this.#firstPid ??= Number(/"child-pid": *(\d+)\D/.exec(this.#heard)?.[1]) || undefined;
      const [ready, isShielded] = /^ready( and shielded)?\n/m.exec(this.#heard) ?? [];
      this.#isReady = ready !== undefined;
      const state = isShielded && this.#state();
      const sources = state && attempt(() => this.invocation.toStay?.sources(), undefined);
      if (sources && sources === this.#sources) this.#asBuilt = state;
    }
    this.#onHeard();
  }

  #lineFor({ script, input, errors, waitsForAll }: ShellLaunch): string {
    const [output, errorsTo] = [`${STREAMS}/output`, `${STREAMS}/${errors ? "errors" : "output"}`];
    const from = input ? `${STREAMS}/input` : "/dev/null";
    const streams = `${input && !input.isFile ? opened("0<", from) : `<${from}`} >${output} 2>${errors ? errorsTo : "&1"}`;
    const how = [this.#asBuilt ? "stay" : "", waitsForAll ? "all" : "", `${waits.graceMs}`, errorsTo].map(quoted);
    return `retinue_stopping=; (exec bash --norc -c ${quoted(script)} ${streams}); finish $? ${how.join(" ")}\n`;
  }

  #lastStatus(launch: ShellLaunch, isSent: boolean): ExitStatus {
    const [, exitCode] = /"exit-code": *(\d+) *\}\s*$/.exec(this.#heard) ?? [];
    if (isSent) return { exitCode: exitCode ? Number(exitCode) : null };
    tell(launch, this.#heard.replace(/^\{.*\}\n/gm, "").trim());
    return { exitCode: null, neverStarted: true };
  }

  /**
   * What may have changed since it was built. A file that is replaced or moved, here or outside, takes its mount
   * along or loses it, and commands inherit what one of them has set on the first process. Nothing, if that cannot be told.
   */
  #state(): string | undefined {
    const first = `/proc/${this.#firstPid}`;
    const { cwd, scratch } = this.invocation.toStay ?? {};
    const read = (name: string) => readFileSync(`${first}/${name}`, "utf8");
    try {
      if (!scratch || readlinkSync(`${first}/cwd`) !== cwd) return undefined;
      const files = scratch.map((path) => {
        const { mode, size, ctimeMs } = statSync(`${first}/root${path}`);
        return [mode, size, ctimeMs, statfsSync(`${first}/root${path}`).ffree];
      });
      // The niceness and the scheduling policy, by their numbers in proc(5).
      const scheduling = read("stat")
        .split(" ")
        .filter((_, index) => [19, 41].includes(index + 1));
      const processors = /^Cpus_allowed:.*/m.exec(read("status"));
      return [...["mountinfo", "limits", "oom_score_adj"].map(read), scheduling, processors, files].join("\0");
    } catch {
      return undefined;
    }
  }
}
