import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { git, writeFiles } from "../support/files.js";
import { delegatesTo, harness } from "../support/harness.js";
import { read } from "../workspace/setup.js";
import { testLandingKills } from "./landing-kills.js";
import { apply, branches, firstLine, ids, inWorktrees, sandboxed, worker } from "./landing-rig.js";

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

sandboxed("work that is landed twice at once lands once, and counts as landed", async () => {
  const { open, root } = await harness({ worker: worker("true") }, { files: { a: "0\n" } });
  const run = await open();
  const { id } = await run.delegate({ agent: "worker", task: "echo 1 > b", worktree: true });
  await Promise.all([run.applyChanges(id), run.applyChanges(id)]);
  expect([git(root, "status", "--short"), branches(root), run.agents()[1].report.fate]).toEqual(["?? b", "", "landed"]);
});

testLandingKills(0, 1);
