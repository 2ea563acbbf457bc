import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { judge } from "../../src/broker/judge.js";
import { loadConfig } from "../../src/config/load.js";
import { placeOf, stateDirOf } from "../../src/config/place.js";
import { waits } from "../../src/exec/waits.js";
import { limitLayers } from "../../src/policy/limits.js";
import { policyOf } from "../../src/policy/policy.js";
import { calls, says } from "../../src/testing/index.js";
import { runShellCommand } from "../../src/tools/run-shell-command.js";
import { Workspace } from "../../src/workspace/workspace.js";
import { folder } from "../support/files.js";

/** A user with a home folder of their own, at work in `root`. `agent` makes callers that share the workspace. */
export async function project(root, { home = folder(), env = {}, settings = {} } = {}) {
  const environment = { PATH: process.env.PATH, HOME: home, ...env };
  const place = placeOf({ cwd: root, env: environment });
  const { config } = await loadConfig({ place, env: environment, userFiles: false, settings });
  const workspace = new Workspace(place.root, stateDirOf(place), environment);
  onTestFinished(() => workspace.close());
  let agents = 0;

  function agent({ readOnly, offline = false, reads, owns, worktree, remainingMs = Infinity } = {}) {
    const here = worktree ? { ...place, root: worktree, cwd: worktree } : place;
    const absolute = (paths) => paths?.map((path) => join(here.root, path));
    const limits = { offline, reads: absolute(reads), owns: absolute(owns), checkout: worktree && place.root };
    const policy = policyOf([...config.layers, ...limitLayers({ source: "the test", readOnly, ...limits })], here);
    const scope = { ...here, ...limits, policy, sandbox: readOnly ? "read-only" : config.sandbox };
    const id = `agent-${++agents}`;
    const caller = { id, owner: { run: "run", agent: id }, scope, workspace, config, env: environment };
    if (owns) workspace.ownership.tryClaim(caller.owner, limits.owns);
    return Object.assign(caller, { remainingMs: () => remainingMs, transcript: () => [] });
  }

  const lead = agent();
  return { root: place.root, home, workspace, agent, lead, sh: (command, options) => sh(lead, command, options) };
}

/** Calls the tool as the broker does once every ask has been approved. */
export async function sh(
  caller,
  command,
  { signal = new AbortController().signal, needs, stream = () => {}, ...more } = {},
) {
  const args = runShellCommand.input.parse({ command, ...more });
  const access = await runShellCommand.access(args, caller);
  const verdicts = access.map((entry) => ({
    ...judge(caller.scope.policy, entry),
    ...(needs && { needs }),
  }));
  const facts = {};
  const observe = (seen) => Object.assign(facts, seen);
  const result = await runShellCommand.run(args, { caller, signal, verdicts, observe, stream });
  return { ...result, ...facts, access, exitCode: facts.command?.exitCode };
}

/** For the tests of one file, in this process. */
export function shorten(shorter) {
  const usual = { ...waits };
  beforeAll(() => void Object.assign(waits, shorter));
  afterAll(() => void Object.assign(waits, usual));
}

export const read = (...path) => readFileSync(join(...path), "utf8");

/** The living processes whose command line holds `word`. */
export const processesWith = (word) =>
  readdirSync("/proc").filter((pid) => {
    try {
      if (!/^\d+$/.test(pid) || !read("/proc", pid, "cmdline").includes(word)) return false;
      // bubblewrap closes its status pipe once all that it started is gone, a moment before it exits itself.
      return read("/proc", pid, "comm") !== "bwrap\n" || existsSync(`/proc/${pid}/fd/3`);
    } catch {
      return false;
    }
  });

/** A line whose grandchild ignores SIGTERM and leaves its session. It creates `ready`, and has `word` in its name. */
export const stubborn = (word) => `(setsid sh -c 'trap "" TERM HUP; : > ready; while :; do sleep 1; done' ${word} &)`;

export async function listening(server, ...address) {
  await once(server.listen(...address), "listening");
  onTestFinished(() => void server.close());
  return server;
}

/** The script of an agent that runs each command in turn, and then answers. */
export const runs = (...commands) => [
  ...commands.map((command) => calls("run_shell_command", { command })),
  says("Done."),
];
