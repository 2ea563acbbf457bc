import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Environment } from "../config/settings.js";
import { execute, type Streams } from "../exec/execute.js";
import { Pipes } from "../exec/pipes.js";
import type { Backend, Confinement, Sandbox } from "./backend.js";
import { bubblewrap } from "./bubblewrap.js";
import { sandboxRuntime } from "./sandbox-runtime.js";

export type Trial = { backend: Backend } | { backend?: undefined; cause: string; remedy: string };

const trials = new Map<string | undefined, Promise<Trial>>();

/** This machine's sandbox, or why there is none. One trial command decides, the first time that it is asked for. */
export function findSandbox(env: Environment): Promise<Trial> {
  const trial =
    trials.get(env.PATH) ?? tryBackend(process.platform === "linux" ? bubblewrap(env) : sandboxRuntime, env);
  trials.set(env.PATH, trial);
  return trial;
}

export async function tryBackend(backend: Backend, env: Environment): Promise<Trial> {
  const trial = await runTrial(backend, env);
  return trial.backend || !backend.fallback ? trial : tryBackend(backend.fallback, env);
}

async function runTrial(backend: Backend, { PATH }: Environment): Promise<Trial> {
  const failed = (cause: string) => ({
    cause: `${backend.name} does not work here (${cause})`,
    remedy: backend.remedy,
  });
  let cwd: string | undefined;
  let sandbox: Sandbox | undefined;
  try {
    cwd = realpathSync(mkdtempSync(join(tmpdir(), "retinue-trial-")));
    const [temp, hidden] = [join(cwd, "temp"), join(cwd, "hidden")];
    for (const path of [temp, hidden]) mkdirSync(path);
    const confinement: Confinement = {
      mounts: [
        { access: "read", path: cwd },
        { access: "hidden", path: hidden, folder: true },
      ],
      temp,
      network: false,
    };
    // It has to run, and to be confined.
    const launch = { script: "echo started; ! (: > written)", cwd, env: { PATH } };
    const pipes = new Pipes(cwd);
    const opened = backend.open(pipes);
    sandbox = opened;
    const start = (streams: Streams) => opened.start(confinement, { ...launch, ...streams });
    const { exitCode, output } = await execute(start, pipes, { timeoutMs: 20_000, outputBytes: 2000 });
    if (!output.includes("started\n")) return failed(oneLine(output, 300) || "a trial command did not run");
    return exitCode === 0 ? { backend } : failed("a trial command was not confined");
  } catch (error) {
    return failed(oneLine(messageOf(error), 300));
  } finally {
    await sandbox?.close();
    if (cwd) rmSync(cwd, { recursive: true, force: true });
  }
}
