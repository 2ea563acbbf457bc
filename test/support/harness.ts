import { spawn } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { createSupervisor } from "../../src/index.js";
import { calls, says, scriptedServer } from "../../src/testing/index.js";
import { folder, repository } from "./files.js";

export const CLI = resolve("dist/cli.js");

/** Gives a new home folder the code that earlier tests have compiled, which is a third of a short run. */
export function shareCompiled(home) {
  const [shared, own] = [resolve("node_modules/.cache/retinue-compiled"), join(home, ".retinue/compiled")];
  for (const path of [shared, join(home, ".retinue")]) mkdirSync(path, { recursive: true, mode: 0o700 });
  if (!existsSync(own)) symlinkSync(shared, own);
}

/** Starts the CLI. `done` resolves with `{ code, signal, stdout, stderr }`; the process is ended with the test. */
export function startCli(args, { cwd, env, input } = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd, env });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  child.stdin.on("error", () => {}).end(input);
  onTestFinished(() => void child.kill("SIGKILL"));
  const done = new Promise((settle) => child.on("close", (code, signal) => settle({ code, signal, ...output })));
  return { child, output, done };
}

/**
 * A git repository with `files`, a home folder with `homeFiles`, a scripted model, and Retinue pointed at all three.
 * `root` names a workspace that exists already; `server` is for the scripted server; the rest is for `createSupervisor`.
 */
export async function harness(scripts = {}, { files, homeFiles, root, env: moreEnv, server, ...options } = {}) {
  root ??= repository(files);
  const home = folder(homeFiles);
  const model = await scriptedServer(scripts, server);
  const env = {
    PATH: process.env.PATH,
    LANG: "C.UTF-8",
    HOME: home,
    OPENAI_BASE_URL: model.url,
    OPENAI_API_KEY: "scripted-key",
    RETINUE_MODEL: "scripted",
    ...moreEnv,
  };
  const supervisor = createSupervisor({ cwd: root, env, userConfig: true, ...options });
  onTestFinished(async () => {
    await supervisor.close();
    await model.close();
  });
  const events = [];
  const onEvent = (event) => void events.push(event);
  function start(args, more = {}) {
    if (args[0] === "run") shareCompiled(home);
    return startCli(args, { cwd: root, env, ...more });
  }
  return {
    root,
    home,
    env,
    model,
    supervisor,
    /** All that `run`, `delegate` and `open` have heard. */
    events,
    eventsOf: (type, agent) => events.filter((event) => event.type === type && (!agent || event.agent === agent)),
    run: (prompt = "Go.", more = {}) => supervisor.run(prompt, { onEvent, ...more }).result,
    delegate: (delegation, more = {}) =>
      supervisor.delegate({ task: "Go.", ...delegation }, { onEvent, ...more }).result,
    open: (more = {}) => supervisor.open({ onEvent, ...more }),
    start,
    cli: (args, more) => start(args, more).done,
  };
}

/** A call for `callsAll`, or to spread into `calls`. */
export const delegation = (agent_name, task = "Go.", limits = {}) => [
  "delegate_to_agent",
  { agent_name, task, ...limits },
];

/** The script of a lead that delegates once and then answers "Done.". */
export const delegatesTo = (...args) => [calls(...delegation(...args)), says("Done.")];

/** A promise that a scripted step can wait for, and the function that opens it. */
export function gate() {
  let open = () => {};
  const opened = new Promise((settle) => (open = settle));
  return { open, opened };
}
