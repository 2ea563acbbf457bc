import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmdirSync, watch } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { packageFile } from "../../src/base/paths.js";
import { Storage } from "../../src/changes/storage.js";
import { calls, says } from "../../src/testing/index.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { read, workspaceAt } from "../workspace/setup.js";

const command = (line) => calls("run_shell_command", { command: line });

/** Runs a prompt in namespaces of its own, in which `limit` has been set. */
function runUnder(limit, { root, env }) {
  const cli = [process.execPath, packageFile("dist/cli.js"), "run", "Go.", "--yes"];
  const line = `${limit} && exec "$@" </dev/null`;
  return promisify(execFile)("unshare", ["--map-root-user", "--mount", "sh", "-c", line, "sh", ...cli], {
    cwd: root,
    env,
  });
}

describe.skipIf(!has("bwrap", "unshare"))("on a machine with", () => {
  test("too few watches, the tree is swept, the person is told, and undo is whole", async () => {
    const files = { "a/x": "a", "b/x": "b", "c/d/x": "c", "e/x": "e" };
    const setup = await harness({ lead: [command("rm a/x b/x"), command("rm -r c e/x"), says("Done.")] }, { files });
    const { stderr } = await runUnder("echo 2 > /proc/sys/user/max_inotify_watches", setup);
    expect(stderr.match(/is swept for changes, as fs.inotify.max_user_watches is too low/g)).toHaveLength(1);
    const run = await setup.open({ resume: true });
    expect(await run.undo()).toEqual({ restored: Object.keys(files), kept: [] });
  });

  test("a full disk, data that has no copy is read-only to commands, and the person is told", async () => {
    const setup = await harness(
      { lead: [command("rm -f *.db"), says("Done.")] },
      { files: { ".gitignore": "*.db\n" } },
    );
    writeFiles(setup.root, { "small.db": "rows", "large.db": "x".repeat(200_000) });
    const { objects } = new Storage((await setup.supervisor.project()).stateDir);
    mkdirSync(objects, { recursive: true });
    const { stderr } = await runUnder(`mount -t tmpfs -o size=64k tmpfs '${objects}'`, setup);
    expect(stderr).toContain("Undo cannot bring back large.db (the disk is full)");
    expect(["small.db", "large.db"].map((name) => existsSync(join(setup.root, name)))).toEqual([false, true]);
  });
});

test("a write is refused while no checkpoint can be stored", async () => {
  const root = folder({ data: "mine" });
  const { workspace, agent } = workspaceAt(root);
  writeFiles(workspace.stateDir, { "checkpoints/pending": "A file in the folder's place." });
  await expect(agent().run("rm data")).rejects.toThrow("no checkpoint can be stored");
  await expect(agent().write("data", "new")).rejects.toThrow("no checkpoint can be stored");
  expect(read(root, "data")).toBe("mine");
});

test("changes that could not be logged when their command ended are logged once that is possible", async () => {
  const root = folder({ data: "mine" });
  const { workspace, agent, historyOf } = workspaceAt(root);
  const history = historyOf();
  const log = join(new Storage(workspace.stateDir).logs, "run");
  mkdirSync(log, { recursive: true });
  await agent().run("rm data");
  expect(history.state.notices).toEqual([expect.stringContaining("free some space")]);
  rmdirSync(log);
  expect(await history.undo()).toEqual({ restored: ["data"], kept: [] });
});

test.skipIf(process.platform !== "linux")(
  "events lost to the watches of a program that embeds Retinue are made up for when the turn ends",
  async () => {
    const [root, other] = [repository({ "a/gone": "1", "b/edited": "1" }), folder({ 0: "" })];
    const { agent, historyOf } = workspaceAt(root);
    const history = historyOf();
    const watcher = watch(other, () => {});
    onTestFinished(() => watcher.close());
    const running = await agent().begin();
    // Each is two events, and the event loop is held up.
    const queueLength = Number(read("/proc/sys/fs/inotify", "max_queued_events"));
    for (let n = 0; n <= queueLength / 2; n++) renameSync(join(other, `${n}`), join(other, `${n + 1}`));
    execFileSync("sh", ["-c", "rm a/gone; echo 2 > b/edited; mkdir c; echo 3 > c/new"], { cwd: root });
    expect((await running.end()).changed).toEqual([]);
    expect((await history.endTurn()).sort()).toEqual(["a/gone", "b/edited", "c/new"]);
    expect(await history.undo()).toEqual({ restored: ["a/gone", "b/edited", "c/new"], kept: [] });
  },
);
