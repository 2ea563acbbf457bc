import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { git, writeFiles } from "../support/files.js";
import { delegatesTo, delegation, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { read } from "../workspace/setup.js";
import { testLandingKills } from "./landing-kills.js";

const sandboxed = test.skipIf(!has("bwrap"));
const command = (line) => calls("run_shell_command", { command: line });
const inWorktrees = (tasks, more) =>
  callsAll(...tasks.map((task) => delegation("worker", task, { worktree: true, ...more })));
const apply = (args) => calls("apply_agent_changes", args);
const ids = (count) => Array.from({ length: count }, (_, index) => `worker-${index + 1}`);
const branches = (root) => git(root, "branch", "--list", "retinue/*", "--format=%(refname:short)");
const firstLine = (task) => task.split("\n")[0];

/** Runs its task as a shell line, and `mend` each time that its work comes back. */
const worker =
  (mend) =>
  ({ task, turn }) =>
    turn % 2 === 1 ? says("Done.") : command(turn === 0 ? firstLine(task) : mend);

sandboxed("two workers that pass alone and fail together both land, and the checkout is never broken", async () => {
  const check = 'for f in use-*; do grep -qxf "$f" lib || { echo "$f is broken"; exit 1; }; done';
  const seen = [];
  const mending = worker("cp lib use-2");
  const { run, model, root } = await harness(
    {
      lead: [
        inWorktrees(["echo new | tee lib use-1", "cp lib use-2"], { check }),
        apply({ ids: ids(2), check }),
        says("Done."),
      ],
      worker: (request) => {
        if (request.turn > 1) seen.push([read(root, "lib"), existsSync(join(root, "use-2"))]);
        return mending(request);
      },
    },
    { files: { lib: "old\n", "use-1": "old\n" }, yes: true },
  );
  const { reports, unlanded, filesChanged } = await run();
  expect(seen).toEqual(Array(2).fill(["new\n", false]));
  expect(JSON.stringify(model.requests("worker").at(-1).body)).toMatch(/did not land.*> use-2 is broken/);
  expect(["lib", "use-1", "use-2"].map((name) => read(root, name))).toEqual(Array(3).fill("new\n"));
  expect(reports.map(({ fate, failed }) => [fate, failed])).toEqual(Array(2).fill(["landed", false]));
  expect([unlanded, filesChanged, branches(root)]).toEqual([undefined, ["lib", "use-1", "use-2"], ""]);
  expect(existsSync(`${root}.retinue-worktrees`)).toBe(false);
});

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

sandboxed("a conflict that stays shows its hunks, never lands its markers, and lands once it is resolved", async () => {
  const { run, model, root } = await harness(
    {
      lead: [
        inWorktrees(["echo first > a", "echo second > a", "touch b"]),
        apply({ ids: ids(3) }),
        apply({ id: "worker-2" }),
        calls("message_agent", { id: "worker-2", message: "Write both." }),
        calls("wait_for_agents"),
        apply({ id: "worker-2" }),
        says("Done."),
      ],
      worker: (request) =>
        worker(JSON.stringify(request.body).includes("Write both.") ? "echo both > a" : "true")(request),
    },
    { files: { a: "old\n" } },
  );
  await run();
  const [first, second] = model.toolResults("lead").slice(3);
  expect(first).toMatch(
    /^Nothing was applied from worker-2.*<{7} checkout\n> first\n> ={7}\n> second.*Applied: a.*Applied: b/s,
  );
  expect(second).toMatch(/^Nothing was applied from worker-2.*<{7} checkout/s);
  expect(read(root, "a")).toBe("both\n");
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

sandboxed("each check of a landing has the checkout as it is then, and nothing that an earlier one left", async () => {
  const { open, root, eventsOf } = await harness(
    { worker: worker("true") },
    { files: { ".gitignore": "out/\nnode_modules/", a: "a\n", b: "b\n", "sub/c": "c\n", ".env": "A=1" } },
  );
  writeFiles(root, { "node_modules/lib/index.js": "lib\n", mine: "mine\n" });
  const run = await open({ yes: true });
  for (const task of ["echo 1 > one; rm b", "echo 2 > two", "echo 3 >> a"])
    await run.delegate({ agent: "worker", task, worktree: true });
  const spoil = "mkdir out; touch out/x stray; echo x | tee a mine; rm -r sub node_modules; ln -s .. sub";
  const check = `echo $(ls) / $(cat a mine sub/c node_modules/lib/index.js); (${spoil}) >/dev/null`;
  const copies = [];
  run.on(({ type, call }) => {
    if (type !== "tool_started" || !call.startsWith("check:")) return;
    const name = readdirSync(`${root}.retinue-worktrees`).find((name) => /^check-\w+$/.test(name));
    copies.push([name, existsSync(join(`${root}.retinue-worktrees`, name, ".env"))]);
  });
  expect((await run.applyChanges(ids(3), { check })).error).toBeUndefined();
  expect(copies).toEqual(Array(3).fill([copies[0][0], false]));
  const seen = eventsOf("tool_ended", "lead").filter(({ call }) => call.startsWith("check:"));
  expect(seen.map(({ text }) => firstLine(text))).toEqual([
    "a mine node_modules one sub / a mine c lib",
    "a mine node_modules one sub two / a mine c lib",
    "a mine node_modules one sub two / a 3 mine c lib",
  ]);
  expect([read(root, "node_modules/lib/index.js"), existsSync(`${root}.retinue-worktrees`)]).toEqual(["lib\n", false]);
});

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

sandboxed(
  "of three approaches one lands, one is kept on its branch, and one is discarded and brought back",
  async () => {
    const { open, root } = await harness(
      { worker: worker("true") },
      { files: { a: "0\n", mine: "0\n" }, config: { permission: { read: { private: "deny" } } } },
    );
    writeFiles(root, { mine: "uncommitted\n" });
    const run = await open();
    const reports = [];
    for (const task of ["echo 1 > a", "echo 2 > a", "echo 3 > c"])
      reports.push(await run.delegate({ agent: "worker", task, worktree: true }));
    const [, kept, discarded] = reports.map(({ worktree }) => worktree);
    writeFiles(kept.path, { private: "hidden words" });
    expect(await run.worktreeDiff("worker-2")).toMatch(/-0\n\+2\nAlso changed, and not shown: private\n$/);

    await run.applyChanges("worker-2", { action: "keep" });
    await run.applyChanges("worker-3", { action: "discard" });
    await run.applyChanges("worker-1");
    expect([existsSync(kept.path), existsSync(discarded.path), branches(root)]).toEqual([false, false, kept.branch]);
    expect(git(root, "diff", "--name-only", "main", kept.branch)).toBe("a\nprivate");
    expect([read(root, "a"), existsSync(join(root, "c"))]).toEqual(["1\n", false]);

    await run.close();
    const again = await open({ resume: run.id });
    expect(await again.worktreeDiff("worker-3")).toContain("+3");
    await again.applyChanges("worker-3", { action: "restore" });
    expect(read(again.agents()[3].report.worktree.path, "c")).toBe("3\n");
    await again.applyChanges("worker-3");
    expect([read(root, "c"), branches(root)]).toEqual(["3\n", kept.branch]);
  },
);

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

sandboxed("work that the lead forgot is named and exits with 3, and the person can land it", async () => {
  const { cli, root } = await harness({
    lead: delegatesTo("worker", "echo 1 > a", { worktree: true }),
    worker: worker("true"),
  });
  const { code, stderr } = await cli(["run", "Go."]);
  expect([code, stderr]).toEqual([3, expect.stringMatching(/Not landed.*worker-1.*runs work.*NOT LANDED/s)]);
  expect((await cli(["runs", "work", "--agent", "worker-1"])).stdout).toContain("+1");
  expect((await cli(["runs", "work", "--agent", "worker-1", "--action", "land"])).code).toBe(0);
  expect([read(root, "a"), (await cli(["runs", "resume"])).code]).toEqual(["1\n", 0]);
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

testLandingKills(0, 3);
