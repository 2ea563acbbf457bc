import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadConfig } from "../src/config/load.js";
import { placeOf, stateDirOf } from "../src/config/place.js";
import type { Environment } from "../src/config/settings.js";
import { execute } from "../src/exec/execute.js";
import { Pipes } from "../src/exec/pipes.js";
import { policyOf } from "../src/policy/policy.js";
import type { Sandbox } from "../src/sandbox/backend.js";
import { bubblewrap } from "../src/sandbox/bubblewrap.js";
import { Shell } from "../src/sandbox/shell.js";
import { runShellCommand } from "../src/tools/run-shell-command.js";
import type { Caller, ToolContext } from "../src/tools/tool.js";
import { Workspace } from "../src/workspace/workspace.js";
import { figure, measure, median, millisecondsOf } from "./measure.js";
import { scratchFolder } from "./scratch.js";

const BARE = "--ro-bind / / --dev /dev --proc /proc --unshare-all --die-with-parent true".split(" ");

/** Does nothing, but unlike `true` is not taken for a line that only reads. */
const MAY_WRITE = ":";

const top = scratchFolder();
const env = { ...process.env, HOME: join(top, "home"), RETINUE_HOME: undefined };
const shells: Shell[] = [];
mkdirSync(join(env.HOME, ".ssh"), { recursive: true });

/** An agent in a repository with an ignored `.env` and `files` others, 25 to a folder. */
async function agentAmong(files: number): Promise<Caller> {
  const root = join(top, `repository-${files}`);
  for (let file = 0; file < files; file++) {
    const folder = join(root, `package-${Math.floor(file / 1000)}`, `folder-${Math.floor(file / 25)}`);
    if (file % 25 === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file-${file}.ts`), "export {};\n");
  }
  writeFileSync(join(root, ".gitignore"), ".env\n");
  writeFileSync(join(root, ".env"), "PORT=3000\n");
  const commit = "git init -q && git add -A && git -c user.name=b -c user.email=b@b.invalid -c gc.auto=0 commit -qm b";
  execFileSync("sh", ["-c", commit], { cwd: root, env });
  const place = placeOf({ cwd: root, env });
  const { config } = await loadConfig({ place, env, userFiles: false });
  const scope = { ...place, policy: policyOf(config.layers, place), sandbox: config.sandbox, offline: false };
  const workspace = new Workspace(root, stateDirOf(place), env);
  return {
    id: "lead",
    name: "bench",
    owner: { run: "bench", agent: "lead" },
    scope,
    workspace,
    config,
    env,
    remainingMs: () => Infinity,
    transcript: () => [],
    note: () => {},
  };
}

async function toolCall(caller: Caller, command = MAY_WRITE): Promise<void> {
  const args = { command };
  const access = await runShellCommand.access(args, caller);
  const verdicts = access.map((entry) => ({ ...entry, ...caller.scope.policy.decide(entry.key, entry.subject) }));
  const context = { caller, verdicts, signal: new AbortController().signal, stream() {}, observe() {} };
  const result = await runShellCommand.run(args, context as unknown as ToolContext);
  if (typeof result === "string" || result.text !== "[Exit code 0]") throw new Error(JSON.stringify(result));
}

/** Starts the very sandbox that the tool builds for `caller`, without the workspace's bookkeeping around it. */
async function sandboxOf(caller: Caller): Promise<(env?: Environment) => Promise<unknown>> {
  const real = bubblewrap(env);
  const pipes = new Pipes(top);
  const sandbox = real.open(pipes);
  const starts: Parameters<Sandbox["start"]>[] = [];
  const start: Sandbox["start"] = (...how) => {
    starts.push(how);
    return sandbox.start(...how);
  };
  const shell = new Shell(caller);
  const bounds = { timeoutMs: 60_000, outputBytes: 1000 };
  await shell.run({
    backend: { ...real, open: () => ({ start, close: () => sandbox.close() }) },
    script: MAY_WRITE,
    grants: { network: false, gitWrite: false },
    bounds,
  });
  // The sandbox's files last only as long as the shell.
  shells.push(shell);
  const [confinement, launch] = starts.at(-1) as Parameters<Sandbox["start"]>;
  return async (more) => {
    const { exitCode, output } = await execute(
      (streams) => sandbox.start(confinement, { ...launch, ...streams, env: { ...launch.env, ...more } }),
      pipes,
      bounds,
    );
    if (exitCode !== 0) throw new Error(output);
  };
}

/** The median over pairs of runs, since a process's start-up time drifts with whatever else the machine does. */
async function ratio(ours: () => Promise<unknown>, base: () => Promise<unknown>): Promise<number> {
  const ratios: number[] = [];
  // A sandbox that is dropped must not slow the next run down.
  const timeOf = (work: () => Promise<unknown>) => sleep(10).then(() => millisecondsOf(work));
  for (let pair = 0; pair < 101; pair++) ratios.push((await timeOf(ours)) / (await timeOf(base)));
  return median(ratios);
}

const [small, large] = [await agentAmong(100), await agentAmong(50_000)];
const sandboxed = await sandboxOf(small);
let built = 0;
const cases = {
  "bare bwrap": () => new Promise((resolve) => spawn("bwrap", BARE, { env }).on("close", resolve)),
  "true, kept sandbox": () => sandboxed(),
  // No sandbox is kept for other variables.
  "true, new sandbox": () => sandboxed({ BUILT: `${built++}` }),
  "tool call, 100 files": () => toolCall(small),
};
const few = { iterations: 5, warmupIterations: 2, warmupTime: 0 };
const folder = "package-7/folder-180";
const owner = { ...large, scope: { ...large.scope, owns: [join(large.scope.root, folder)] } };
const medians = await measure(
  {
    ...cases,
    "tool call, 50,000 files": () => toolCall(large),
    "the same, only reading": () => toolCall(large, "true"),
    "the same, by an owner": () => toolCall(owner),
    "the same, changing a file": () => toolCall(large, `echo >> ${folder}/file-4500.ts`),
    "the same, adding a file": () => toolCall(large, `: > ${folder}/new-$RANDOM`),
    "the same, adding a folder": () => toolCall(large, `mkdir -p ${folder}/dir-$RANDOM`),
  },
  few,
);
figure("tool call at 50,000 files, ms", medians["tool call, 50,000 files"], 30);
figure("the same, only reading, ms", medians["the same, only reading"], 30);
for (const name of ["true, kept sandbox", "true, new sandbox"] as const) {
  figure(`${name} / bare bwrap`, await ratio(cases[name], cases["bare bwrap"]), 1.5);
}
figure("whole tool call / bare bwrap", await ratio(cases["tool call, 100 files"], cases["bare bwrap"]));
for (const { workspace } of [small, large]) workspace.close();
