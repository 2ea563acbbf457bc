import { closeSync, mkdtempSync, openSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf, Refused } from "../base/errors.js";
import { packageFile } from "../base/paths.js";
import { quoted } from "../base/shell-quote.js";
import { oneLine } from "../base/text.js";
import { SYSTEM_PATH } from "../exec/environment.js";
import { execute, type Streams } from "../exec/execute.js";
import type { Pipes } from "../exec/pipes.js";
import type { ForwardedPort } from "../protocol/jobs.js";
import { deliver, INWARD, type Listener, OUTWARD, sendOn } from "../protocol/relay.js";
import type { Confinement, Sandbox } from "./backend.js";
import { listeningPorts } from "./processes.js";

/** For one job. */
const MOST_FORWARDED = 16;

const at = (port: number, onMachine: number): ForwardedPort => ({ port, url: `http://localhost:${onMachine}` });

/** For a job on the machine's network, which needs nothing forwarded. */
export const portsOnMachine = async (processes: number[]): Promise<ForwardedPort[]> =>
  listeningPorts(processes)
    .slice(0, MOST_FORWARDED)
    .map((port) => at(port, port));

/** The ways into and out of one agent's network. Its process starts when one of them is first used. */
export class Localhost {
  #allowed: readonly number[] = [];
  #relay: { inward: Promise<string>; stop(): Promise<void> } | undefined;

  /** `folder` is out of the reach of the agent's commands. */
  constructor(
    private readonly sandbox: Sandbox,
    private readonly pipes: Pipes,
    private readonly folder: string,
    private readonly checkout: string,
  ) {}

  /** Makes these ports of the machine's, and no others, answer on the agent's `localhost`. */
  async allow(ports: readonly number[]): Promise<void> {
    if (String(ports) !== String(this.#allowed)) {
      this.#allowed = ports;
      await this.close();
    }
    if (ports.length > 0) await this.#inward();
  }

  /** Gives the function that keeps a free port of the machine's loopback open for each port of one job. */
  forwarder(): (processes: number[]) => Promise<ForwardedPort[]> {
    const forwarded = new Map<number, Listener>();
    return async (processes) => {
      const ports = listeningPorts(processes).slice(0, MOST_FORWARDED);
      // A server that restarts keeps its address.
      for (const [port, listener] of forwarded) {
        if (processes.length > 0 && (ports.includes(port) || forwarded.size < MOST_FORWARDED)) continue;
        listener.close();
        forwarded.delete(port);
      }
      for (const port of ports.filter((port) => !forwarded.has(port))) {
        const listener = await sendOn({ host: "127.0.0.1", port: 0 }, port, () => this.#inward()).catch(() => {});
        if (listener) forwarded.set(port, listener);
      }
      return [...forwarded].flatMap(([port, listener]) => (ports.includes(port) ? at(port, listener.port) : []));
    };
  }

  async close(): Promise<void> {
    const relay = this.#relay;
    this.#relay = undefined;
    await relay?.stop();
  }

  #inward(): Promise<string> {
    this.#relay ??= this.#startRelay(this.#allowed);
    return this.#relay.inward;
  }

  #startRelay(allowed: readonly number[]) {
    const node = realpathSync(process.execPath);
    const programs = [node, realpathSync(packageFile("dist/workers/relay.cjs"))];
    const cwd = mkdtempSync(join(this.folder, "relay-"));
    // A socket's path may have only about 100 bytes.
    const fd = openSync(cwd, "r");
    const short = (name: string) => `/proc/self/fd/${fd}/${name}`;
    const confinement: Confinement = {
      mounts: [{ access: "write", path: cwd }, ...programs.map((path) => ({ access: "read" as const, path }))],
      temp: cwd,
      network: false,
      checkout: this.checkout,
    };
    // The sandbox keeps what is on the PATH in sight, with its libraries.
    const env = { PATH: `${SYSTEM_PATH}:${dirname(node)}` };
    const launch = { script: [...programs.map(quoted), ...allowed].join(" "), cwd, env };
    const controller = new AbortController();
    const { signal } = controller;
    let markReady = () => {};
    const ready = new Promise<void>((resolve) => (markReady = resolve));
    const onOutput = (text: string) => text.includes("ready\n") && markReady();
    const bounds = { timeoutMs: Number.POSITIVE_INFINITY, outputBytes: 500, signal, onOutput };
    const start = (streams: Streams) => this.sandbox.start(confinement, { ...launch, ...streams });
    const running = execute(start, this.pipes, bounds).then(({ output }) => output, messageOf);
    const failed = running.then((why) => {
      throw new Refused(`The ports in tools.localhost_ports could not be opened: ${oneLine(why, 300)}`);
    });
    // Only now, as the sandbox hides every socket that exists when it starts.
    const outward = Promise.race([ready, failed]).then(() => deliver(short(OUTWARD), (port) => allowed.includes(port)));
    const inward = outward.then(() => short(INWARD));
    const ended = running.then(async () => {
      if (this.#relay?.inward === inward) this.#relay = undefined;
      (await outward.catch(() => {}))?.close();
      closeSync(fd);
      await rm(cwd, { recursive: true, force: true }).catch(() => {});
    });
    const stop = () => {
      controller.abort();
      return ended;
    };
    return { inward, stop };
  }
}
