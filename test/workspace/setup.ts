import { execFile } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished, vi } from "vitest";
import { netChangesOf } from "../../src/changes/net-changes.js";
import { Storage } from "../../src/changes/storage.js";
import { limitLayers } from "../../src/policy/limits.js";
import { policyOf } from "../../src/policy/policy.js";
import { rulesOf } from "../../src/policy/rules.js";
import { Workspace } from "../../src/workspace/workspace.js";
import { folder, writeFiles } from "../support/files.js";

/** From "RUN/AGENT". */
export function owner(name) {
  const [run, agent] = name.split("/");
  return { run, agent };
}

/** A workspace at `root`, and agents that write and run commands in it. */
export function workspaceAt(root, home = folder()) {
  const retinueHome = join(home, ".retinue");
  const workspace = new Workspace(root, join(retinueHome, "state"), { PATH: process.env.PATH, HOME: home });
  onTestFinished(() => workspace.close());

  function agent(name = "run/lead", { permission = {}, at = root, sandbox = "workspace-write", ...limits } = {}) {
    const place = { root: at, cwd: at, home, retinueHome };
    const layers = [
      { source: "the user's config", rules: rulesOf(permission), liftsDefaults: true },
      ...limitLayers({ source: "the delegation", readOnly: sandbox === "read-only", ...limits }),
    ];
    const who = {
      owner: owner(name),
      workspace,
      scope: { ...place, policy: policyOf(layers, place), sandbox, offline: false, ...limits },
    };
    return {
      ...who,
      write: (path, content) => workspace.changes.write(who, join(at, path), () => writeFiles(at, { [path]: content })),
      run: (line, writable = [at]) =>
        workspace.changes.during(who, writable, () => shell(at, line), { line, gitWrite: /\bgit\b/.test(line) }),
      /** A command that is at work until `end` is called. */
      async begin(writable = [at], traits = {}) {
        let [started, finish] = [() => {}, () => {}];
        const running = new Promise((resolve) => (started = resolve));
        const result = workspace.changes.during(
          who,
          writable,
          () => {
            started();
            return new Promise((resolve) => (finish = resolve));
          },
          traits,
        );
        await running;
        return {
          end() {
            finish();
            return result;
          },
        };
      },
    };
  }

  /** The record of one run, with its turns. */
  function historyOf(run = "run") {
    const state = { turn: 0, isInTurn: true, notices: [] };
    workspace.runs.set(run, {
      turn: () => state.turn,
      isInTurn: () => state.isInTurn,
      notice: (message) => state.notices.push(message),
    });
    const outcome = ({ restored, kept }) => ({ restored, kept });
    return {
      state,
      startTurn: () => ++state.turn,
      /** Gives the files that the run has changed. */
      async endTurn() {
        await (await workspace.tracker()).sweep(run);
        return netChangesOf(workspace.stateDir, run)().changed;
      },
      plan: async (target = {}) => (await workspace.history(run)).undo(target, { isTrial: true }),
      undo: async (target = {}) => outcome(await (await workspace.history(run)).undo(target)),
      redo: async () => outcome(await (await workspace.history(run)).redo()),
      diff: async (agent) => (await workspace.history(run)).diff({ hides: () => false, redact: (text) => text }, agent),
    };
  }
  return { workspace, agent, home, historyOf };
}

/** Waits until a kill would count as later than the last change to `path`. That goes by the process's last heartbeat. */
export function heartbeatAfter(path, stateDir) {
  const { pending } = new Storage(stateDir);
  const isAfter = (name) => statSync(join(pending, name)).mtimeMs >= statSync(path).ctimeMs;
  return vi.waitUntil(() => readdirSync(pending).some(isAfter), 30_000);
}

export const shell = async (cwd, line) => (await promisify(execFile)("sh", ["-ec", line], { cwd })).stdout;

export const read = (root, path) => readFileSync(join(root, path), "utf8");

/** Everything below `root` but git's own folder, with modes and links. */
export function picture(root, below = "") {
  const entries = readdirSync(join(root, below)).flatMap((name) => {
    const path = join(root, below, name);
    const stats = lstatSync(path);
    if (name === ".git") return [];
    if (stats.isDirectory())
      return [[join(below, name), "folder"], ...Object.entries(picture(root, join(below, name)))];
    const content = stats.isSymbolicLink() ? `-> ${readlinkSync(path)}` : readFileSync(path, "latin1");
    return [[join(below, name), `${stats.mode.toString(8)} ${content}`]];
  });
  return Object.fromEntries(entries);
}
