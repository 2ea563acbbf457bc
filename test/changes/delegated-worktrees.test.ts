import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, fails, hangs, says } from "../../src/testing/index.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { delegatesTo, delegation, gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { read, shell } from "../workspace/setup.js";

const sandboxed = test.skipIf(!has("bwrap"));
const isolated = { agent: "worker", worktree: true };
const write = (path, content = "agent\n") => calls("write_file", { path, content });
const command = (line) => calls("run_shell_command", { command: line });

sandboxed("eight subagents start at once from the branch's HEAD, and cannot edit the checkout", async () => {
  const root = repository({ a: "main\n" });
  await shell(root, "git checkout -qb feature; for n in 1 2; do echo $n > a; git commit -qam $n; done");
  const tasks = Array.from({ length: 8 }, (_, index) => `file-${index}`);
  const { run, model } = await harness(
    {
      lead: [callsAll(...tasks.map((task) => delegation("worker", task, { worktree: true }))), says("Done.")],
      worker: [
        command("git rev-parse HEAD"),
        ({ task }) => write(task.match(/file-\d/)[0]),
        write(join(root, "intruder")),
        command(`touch ${join(root, "intruder")}`),
        says("Written."),
      ],
    },
    { root, config: { agents: { max_threads: 8 } } },
  );
  const { reports } = await run();
  expect(reports.map(({ observed }) => observed.filesChanged).sort()).toEqual(tasks.map((task) => [task]));
  for (const { worktree, task, observed } of reports) {
    expect(read(worktree.path, task)).toBe("agent\n");
    expect(observed.refused[0]).toMatchObject({ tool: "write_file", subject: join(root, "intruder") });
  }
  const heads = model.requests("worker").flatMap(({ turn, results }) => (turn === 1 ? results[0].text : []));
  expect(heads).toEqual(Array(8).fill(expect.stringContaining(git(root, "rev-parse", "feature"))));
  expect(git(root, "status", "--short")).toBe("");
});

test.each([
  ["completes", says("Done."), "completed"],
  ["fails", fails(400, "No."), "model_error"],
])("a subagent that %s keeps its untracked file, and the lead is told where", async (_, last, outcome) => {
  const { run, model } = await harness({
    lead: delegatesTo("worker", "Go.", { worktree: true }),
    worker: [write("new"), last],
  });
  const [report] = (await run()).reports;
  expect(report.outcome).toBe(outcome);
  expect(read(report.worktree.path, "new")).toBe("agent\n");
  expect(model.toolResults("lead")[0]).toContain(report.worktree.path);
  expect(model.toolResults("lead")[0]).toContain(report.worktree.branch);
});

test("a subagent that is stopped keeps its work", async () => {
  const written = gate();
  const { open } = await harness({ worker: [write("new"), () => written.open() ?? hangs()] });
  const run = await open();
  const ended = run.delegate({ ...isolated, task: "Go." });
  await written.opened;
  await run.stop();
  const { outcome, worktree } = await ended;
  await run.close();
  expect([outcome, read(worktree.path, "new")]).toEqual(["stopped", "agent\n"]);
});

sandboxed("a commit with a clean tree is kept on its branch", async () => {
  const { delegate, root } = await harness(
    { worker: [write("new"), command("git add new && git commit -m Work"), says("Done.")] },
    { config: { permission: { bash: { "git commit *": "allow" } } } },
  );
  const { worktree } = await delegate(isolated);
  expect(git(worktree.path, "status", "--short")).toBe("");
  expect(git(root, "show", `${worktree.branch}:new`)).toBe("agent");
});

test("a worktree in which git fails is kept", async () => {
  const root = repository({ a: "" });
  const damage = async () => {
    await shell(root, "for index in .git/worktrees/*/index; do echo junk > $index; done");
    return says("Done.");
  };
  const { worktree } = await (await harness({ worker: [damage] }, { root })).delegate(isolated);
  expect(existsSync(join(worktree.path, "a"))).toBe(true);
});

sandboxed(
  "a subagent sees uncommitted work and packages but no secret, and leaves nothing if it only looks",
  async () => {
    const root = repository({ ".gitignore": "node_modules/\n.env\n", "a.js": "" });
    writeFiles(root, {
      "a.js": "console.log('uncommitted', require('pad'))",
      "node_modules/pad/index.js": "module.exports = 'pad'",
      ".env": "NOTE=private",
    });
    const { delegate, model } = await harness(
      { worker: [command("node a.js; grep -r NOTE= . node_modules/pad/../.."), says("Done.")] },
      { root },
    );
    expect((await delegate(isolated)).worktree).toBeUndefined();
    expect(model.toolResults("worker")[0]).toContain("uncommitted pad");
    expect(model.toolResults("worker")[0]).not.toContain("NOTE=private");
    expect(git(root, "branch", "--list", "retinue/*")).toBe("");
  },
);

sandboxed("a subagent can work when Retinue was started in a folder that git knows nothing of", async () => {
  const root = repository();
  mkdirSync(join(root, "app"));
  const { delegate } = await harness(
    { worker: [command("touch made"), says("Done.")] },
    { root, cwd: join(root, "app") },
  );
  expect((await delegate(isolated)).observed.filesChanged).toEqual(["app/made"]);
});

test("the lead applies one subagent's work, and is told of the other's conflict", async () => {
  const edit = ({ task }) =>
    calls("edit_file", { path: "a", old_string: "old", new_string: task.match(/first|second/)[0] });
  const apply = (id) => calls("apply_agent_changes", { id });
  const both = callsAll(...["first", "second"].map((task) => delegation("worker", task, { worktree: true })));
  const { run, model, root } = await harness(
    {
      lead: [both, apply("worker-1"), apply("worker-2"), says("Done.")],
      worker: [calls("read_file", { path: "a" }), edit, says("Edited.")],
    },
    { files: { a: "old\n" } },
  );
  const { reports } = await run();
  expect(model.toolResults("lead").slice(2)).toEqual([
    expect.stringContaining("Applied: a"),
    expect.stringContaining("Nothing was applied"),
  ]);
  expect(read(root, "a")).toBe("first\n");
  expect(read(reports.find(({ id }) => id === "worker-2").worktree.path, "a")).toBe("second\n");
});

test("outside a repository the lead is told to use owns", async () => {
  const { run, model } = await harness({ lead: delegatesTo("worker", "Go.", { worktree: true }) }, { root: folder() });
  await run();
  expect(model.toolResults("lead")[0]).toMatch(/needs a git repository.*`owns`/);
  expect(model.requestCount("worker")).toBe(0);
});
