import { execFileSync } from "node:child_process";
import { rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { headOf, unstagedIn } from "../../src/files/checkout-state.js";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { folder, repository } from "../support/files.js";
import { delegation, harness } from "../support/harness.js";

const git = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe" });

test("the checkout's state is what git says it is", () => {
  const root = repository({ same: "1", touched: "1", edited: "1", longer: "1", gone: "1", "文档/名": "1" });
  expect(unstagedIn(root)).toEqual([]);
  utimesSync(join(root, "touched"), 1, 1);
  for (const [path, text] of Object.entries({ edited: "2", longer: "12", "文档/名": "" }))
    writeFileSync(join(root, path), text);
  rmSync(join(root, "gone"));
  expect(unstagedIn(root)).toEqual(git(root, "diff", "--name-only", "-z").split("\0").slice(0, -1));
  git(root, "update-index", "--index-version=4");
  expect(unstagedIn(root)).toBeUndefined();
  git(root, "checkout", "--detach");
  writeFileSync(join(root, ".git/MERGE_HEAD"), "");
  expect(headOf(root)).toEqual({ commit: git(root, "rev-parse", "HEAD").slice(0, 12), operation: "merge" });
  expect(headOf(folder())).toBeUndefined();
});

test("a request's start stays the same across turns, siblings and a resume, and what changed is appended", async () => {
  const both = callsAll(delegation("worker", "One."), delegation("worker", "Two.", { timeout_seconds: 50 }));
  const { open, model, root } = await harness(
    { lead: ({ turn }) => (turn === 0 ? both : says("Done.")), worker: () => says("ok") },
    { files: { "a.txt": "a" } },
  );
  git(root, "switch", "-c", "first");
  writeFileSync(join(root, "a.txt"), "mine");
  const run = await open();
  await run.prompt("A");
  expect(model.requests()[0].system).toMatch(/mode is workspace-write.*Git branch: first\..*uncommitted.*: a\.txt\.$/);
  const [one, two] = model.requests("worker").toSorted((a, b) => a.task.localeCompare(b.task));
  expect(one.system).toMatch(/at most \d+ turns and \d+ s/);
  expect([two.system, two.body.tools, two.task]).toEqual([one.system, one.body.tools, expect.stringContaining("50 s")]);

  git(root, "switch", "-c", "second");
  await run.prompt("B");
  await run.close();
  const resumed = await open({ resume: run.id });
  await resumed.prompt("C");
  git(root, "switch", "first");
  resumed.setSandbox("read-only");
  await resumed.prompt("D");
  const bodies = model.requests("lead").map(({ body }) => body.messages);
  for (const [index, messages] of bodies.slice(0, -1).entries())
    expect(bodies[index + 1].slice(0, messages.length)).toEqual(messages);
  expect(model.requests("lead").at(-1).userTexts).toEqual([
    ...["A", "[Retinue] Git branch: second.", "B", "C"],
    ...[expect.stringContaining("now read-only"), "[Retinue] Git branch: first.", "D"],
  ]);
});

test("the date is the person's, and git prints names as they are", async () => {
  const { cli, model, env } = await harness({
    lead: [calls("run_shell_command", { command: "touch 中文; git status -s" }), says("ok")],
  });
  // At any hour, one of the two has another date than UTC.
  const timeZone = new Date().getUTCHours() < 11 ? "Etc/GMT+12" : "Etc/GMT-14";
  await cli(["run", "Go."], { env: { ...env, TZ: timeZone } });
  expect(model.requests()[0].system).toContain(`Date: ${new Date().toLocaleDateString("sv", { timeZone })}.`);
  expect(model.toolResults("lead")[0]).toContain("?? 中文");
});
