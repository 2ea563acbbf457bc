// One run of one product. This process has a process namespace to itself, so every other process is the product's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedServer } from "../../src/testing/index.js";
import { commitAll, sources, writeFiles } from "../rig.js";
import type { Product } from "./products.js";
import { ANSWER, PROMPT, Work } from "./work.js";

const LIMIT_MS = 600_000;

if (process.pid !== 1)
  throw new Error("The comparison needs namespaces of its own. Start it with: npm run bench:peers");

const others = (): number[] =>
  readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 1);

/** Proportional set sizes, so that pages which processes share count once. */
async function peakMiBUntil(signal: AbortSignal): Promise<number> {
  const launchedAt = performance.now();
  let peak = 0;
  while (!signal.aborted) {
    const startedAt = performance.now();
    const maps = await Promise.all(
      others().map((pid) => readFile(`/proc/${pid}/smaps_rollup`, "utf8").catch(() => "")),
    );
    const kibibytes = maps.reduce((sum, map) => sum + Number(/^Pss: *(\d+)/m.exec(map)?.[1] ?? 0), 0);
    peak = Math.max(peak, kibibytes / 1024);
    // Looking must take a small share of the time, and yet not miss a short run.
    await sleep(5 + Math.min(250, 10 * (performance.now() - startedAt), (startedAt - launchedAt) / 10));
  }
  return peak;
}

export interface Job {
  product: Product;
  /** The product's own. Its home stays from run to run. */
  folder: string;
  modules: string;
  subagents: number;
  steps: number;
  latencyMs: number;
  writes: boolean;
}

/** A repository with `tree` committed files. It serves all of a product's runs. */
export function makeProject(folder: string, tree: number): void {
  const cwd = join(folder, "project");
  writeFiles(cwd, [["README.md", "A sample.\n"], ...sources(tree)]);
  commitAll(cwd);
}

export async function sample({ product, folder, modules, subagents, steps, latencyMs, writes }: Job) {
  const [cwd, home, log] = [join(folder, "project"), join(folder, "home"), join(folder, "output")];
  rmSync(join(cwd, "notes"), { recursive: true, force: true });
  mkdirSync(join(folder, "tmp"), { recursive: true });
  mkdirSync(home, { recursive: true });
  const work = new Work(product, cwd, subagents, steps, writes);
  const model = await scriptedServer({ "*": work.reply }, { record: false, latencyMs });
  const launch = product.launch({ url: model.url, home, subagents, modules, writes });
  const env = {
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
    LANG: "C.UTF-8",
    HOME: home,
    PWD: cwd,
    TMPDIR: join(folder, "tmp"),
    OPENAI_BASE_URL: model.url,
    OPENAI_API_KEY: "scripted",
    ...launch.env,
  };
  const [program = "", ...args] = [...launch.command, PROMPT];
  const [out, errors] = [openSync(log, "w"), openSync(`${log}.errors`, "w")];

  const ended = new AbortController();
  const startedAt = performance.now();
  const child = spawn(program, args, {
    cwd,
    env,
    stdio: ["ignore", out, errors],
    timeout: LIMIT_MS,
    killSignal: "SIGKILL",
  });
  const peakMiB = peakMiBUntil(ended.signal);
  const [code, signal] = await once(child, "exit").finally(() => ended.abort());
  const wallMs = performance.now() - startedAt;

  // What it left behind would count against the next product.
  for (const pid of others()) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It ended by itself meanwhile.
    }
  }
  closeSync(out);
  closeSync(errors);
  await model.close();
  return {
    wallMs,
    firstRequestMs: work.firstRequestAt - startedAt,
    peakMiB: await peakMiB,
    requestKiB: work.requestBytes / work.requests / 1024,
    problems: [
      ...work.omissions,
      ...(readFileSync(log, "utf8").includes(ANSWER) ? [] : ["the lead's answer was not printed"]),
      ...(code === 0 ? [] : [`it ended with ${code ?? signal}: ${readFileSync(`${log}.errors`, "utf8").slice(-300)}`]),
    ],
  };
}
