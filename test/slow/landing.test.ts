import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { says } from "../../src/testing/index.js";
import { git, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { apply, branches, ids, inWorktrees, sandboxed, worker } from "../team/landing-rig.js";
import { read } from "../workspace/setup.js";

/** Lands `touch b` while the person writes `change(count)` as each check ends. */
async function landWhile(check, change) {
  const { open, root } = await harness({ worker: worker("true") }, { files: { a: "0" } });
  let checks = 0;
  const onEvent = ({ type, tool, agent }) =>
    type === "tool_ended" && agent === "lead" && tool === "run_shell_command" && writeFiles(root, change(++checks));
  const run = await open({ onEvent });
  await run.delegate({ agent: "worker", task: "touch b", worktree: true });
  return { ...(await run.applyChanges("worker-1", { check })), checks, hasLanded: existsSync(join(root, "b")) };
}

sandboxed("six workers add to one changelog and one index, and all land", async () => {
  const tasks = ids(6).map((id) => `echo ${id} | tee -a CHANGELOG index ${id}`);
  const { run, model, root } = await harness(
    {
      lead: [inWorktrees(tasks), apply({ ids: ids(6) }), says("Done.")],
      worker: worker("sed -i '/^[<=>]\\{7\\}/d' CHANGELOG index"),
    },
    { files: { CHANGELOG: "start\n", index: "start\n" } },
  );
  expect((await run()).unlanded).toBeUndefined();
  const all = `start\n${ids(6).join("\n")}\n`;
  expect([read(root, "CHANGELOG"), read(root, "index"), branches(root)]).toEqual([all, all, ""]);
  expect(model.requestCount("worker")).toBe(6 * 2 + 5 * 2);
});

sandboxed("a file that the person deleted meanwhile goes back to its author, whose choice then lands", async () => {
  const { open, root } = await harness({ worker: worker("rm a") }, { files: { a: "old\n", b: "old\n" } });
  const run = await open();
  const { id } = await run.delegate({ agent: "worker", task: "echo new | tee a b", worktree: true });
  git(root, "rm", "--quiet", "a");
  git(root, "commit", "--quiet", "--message=Remove");
  expect((await run.applyChanges(id)).error).toBeUndefined();
  expect(git(root, "status", "--short")).toBe("M b");
});

sandboxed("a worktree on its new base keeps what its set-up made, and CRLF conflicts are resolved", async () => {
  const { open, root } = await harness(
    { worker: worker("test -f made && test -f later && sed -i '/^[<=>]\\{7\\}/d' a") },
    { files: { a: "start\r\n" }, config: { worktree_setup: "touch made" } },
  );
  const run = await open();
  const { id } = await run.delegate({ agent: "worker", task: "printf 'agent\\r\\n' >> a", worktree: true });
  writeFiles(root, { a: "start\r\nperson\r\n", later: "" });
  expect((await run.applyChanges(id, { check: "test -f made" })).error).toBeUndefined();
  expect([read(root, "a"), existsSync(join(root, "made"))]).toEqual(["start\r\nperson\r\nagent\r\n", false]);
});

sandboxed.each([
  ["breaks with the work", (count) => (count === 1 ? { a: "bad" } : {}), { error: "check_failed", hasLanded: false }],
  ["is tracked and keeps changing", (count) => ({ a: `${count}` }), { error: "busy", hasLanded: false, checks: 4 }],
  [
    "is a log",
    (count) => ({ log: `${count}` }),
    { text: expect.stringMatching(/Not checked with it.*: log\./), hasLanded: true, checks: 2 },
  ],
])("a landing is checked again if another file, which %s, changes meanwhile", async (_, change, expected) => {
  expect(await landWhile("! { test -f b && grep bad a; }", change)).toMatchObject(expected);
});

sandboxed(
  "a landing stores the build output and names what cannot land, and the set-up's output is neither",
  async () => {
    const { open, root } = await harness(
      { worker: worker("true") },
      { files: { ".gitignore": "dist/", Makefile: "" }, config: { worktree_setup: "mkdir dist; touch dist/made" } },
    );
    const run = await open();
    expect((await run.delegate({ agent: "worker", task: "true", worktree: true })).worktree).toBeUndefined();
    const task = `echo 1 | tee a dist/report.csv "$(printf 'caf\\351')"`;
    await run.delegate({ agent: "worker", task, worktree: true });
    const { text } = await run.applyChanges("worker-2");
    expect(text).toMatch(/Applied: a .*Cannot land.*: caf/);
    expect(read(/stored in (\S+)\./.exec(text)[1], "dist/report.csv")).toBe("1\n");
    expect(existsSync(join(root, "dist"))).toBe(false);
  },
);

sandboxed("a failing base blames no author, and lands after the work that mends it", async () => {
  const { open, model } = await harness({ worker: worker("true") });
  const run = await open();
  for (const task of ["touch feature", "touch fix"]) await run.delegate({ agent: "worker", task, worktree: true });
  const check = "test -f fix";
  expect(await run.applyChanges("worker-1", { check })).toMatchObject({
    error: "base_fails",
    text: expect.stringContaining("not at fault"),
  });
  expect((await run.applyChanges(ids(2), { check })).error).toBeUndefined();
  expect(model.requestCount("worker")).toBe(4);
});

sandboxed("undo takes back one author's landed work, and brings back a discarded worktree", async () => {
  const steps = [apply({ ids: ids(2) }), apply({ id: "worker-3", action: "discard" })];
  const lead = [inWorktrees(["touch a", "touch b", "echo 3 > c"]), ...steps, says("Done.")];
  const { open, root } = await harness({ lead, worker: worker("true") });
  const run = await open();
  await run.prompt("Go.");
  expect((await run.undo({ agent: "worker-1" })).restored).toEqual(["a"]);
  expect((await run.undo()).restored).toEqual(["b", "the worktree of worker-3"]);
  expect([git(root, "status", "--short"), read(run.agents()[3].report.worktree.path, "c")]).toEqual(["", "3\n"]);
});

sandboxed.each([
  ["kept", "touch a", [apply({ id: "worker-1", action: "keep" })]],
  ["read and discarded", "touch a", ["diff", "discard"].map((action) => apply({ id: "worker-1", action }))],
  ["only git-ignored", "touch a.log", []],
])("work that is %s is not forgotten", async (_, task, steps) => {
  const lead = [inWorktrees([task]), ...steps, says("Done.")];
  const { run, eventsOf } = await harness({ lead, worker: worker("true") }, { files: { ".gitignore": "*.log" } });
  expect(await run()).toMatchObject({ outcome: "completed", unlanded: undefined, reports: [{ worktree: {} }] });
  expect(eventsOf("tool_ended", "lead").filter(({ error }) => error)).toEqual([]);
});
