import { existsSync, mkdirSync, readdirSync } from "node:fs";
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

sandboxed("several subagents start at once from the branch's HEAD, and cannot edit the checkout", async () => {
  const root = repository({ a: "main\n" });
  await shell(root, "git checkout -qb feature; for n in 1 2; do echo $n > a; git commit -qam $n; done");
  const tasks = Array.from({ length: 3 }, (_, index) => `file-${index}`);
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
    { root },
  );
  const { reports } = await run();
  expect(reports.map(({ observed }) => observed.filesChanged).sort()).toEqual(tasks.map((task) => [task]));
  for (const { worktree, task, observed } of reports) {
    expect(read(worktree.path, task)).toBe("agent\n");
    expect(observed.refused[0]).toMatchObject({ tool: "write_file", subject: join(root, "intruder") });
  }
  const heads = model.requests("worker").flatMap(({ turn, results }) => (turn === 1 ? results[0].text : []));
  expect(heads).toEqual(Array(3).fill(expect.stringContaining(git(root, "rev-parse", "feature"))));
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
      ".env": "API_KEY=hidden-value-4711",
    });
    const { delegate, model } = await harness(
      { worker: [command("node a.js; grep -r API_KEY= . node_modules/pad/../.."), says("Done.")] },
      { root },
    );
    expect((await delegate(isolated)).worktree).toBeUndefined();
    expect(model.toolResults("worker")[0]).toContain("uncommitted pad");
    expect(model.toolResults("worker")[0]).not.toContain("hidden-value-4711");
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

sandboxed("a worktree's agent is told of its own folder, cannot run in the checkout, and sees no other's", async () => {
  const { open, model, root } = await harness({
    worker: ({ task, turn }) => {
      const other = /look at (\S+)/.exec(task)?.[1];
      if (turn > 0) return says("Done.");
      if (!other) return write("mine", "private words");
      const lines = [`cat ${other}/mine; ls ..`, `cd ${root} && true`].map((line) => [
        "run_shell_command",
        { command: line },
      ]);
      return callsAll(["read_file", { path: `${other}/mine` }], ...lines);
    },
    lead: ({ turn, task }) =>
      turn > 0
        ? says("Done.")
        : callsAll(
            ["read_file", { path: `${task}/mine` }],
            ["run_shell_command", { command: `git -C ${task} status` }],
          ),
  });
  const run = await open();
  const { worktree } = await run.delegate({ ...isolated, task: "Go." });
  await run.delegate({ ...isolated, task: `look at ${worktree.path}` });
  const { body, results } = model.requests("worker").at(-1);
  expect(JSON.stringify(body)).toContain(`Current folder: ${root}.retinue-worktrees/worker-2-`);
  const systems = [...new Set(model.requests("worker").map(({ system }) => system))];
  expect(systems).toEqual([expect.not.stringMatching(`${root}|Git branch`)]);
  expect(results.map(({ text }) => text)).toEqual([
    expect.stringMatching(/^Refused/),
    expect.not.stringMatching(/private words|^worker-1/m),
    expect.stringMatching(/^Refused.*main checkout/),
  ]);
  await run.prompt(worktree.path);
  expect(model.toolResults("lead")).toEqual([
    expect.stringContaining("private words"),
    expect.stringContaining("mine"),
  ]);
});

sandboxed("the set-up command prepares a worktree, and what it makes is no work", async () => {
  const scripts = { worker: [command("cat made"), says("Done.")] };
  const { delegate, model } = await harness(scripts, { config: { worktree_setup: "echo ready > made" } });
  expect(await delegate({ ...isolated, readOnly: true })).toMatchObject({
    worktree: undefined,
    observed: { filesChanged: [] },
  });
  expect(model.toolResults("worker")[0]).toContain("ready");

  const failing = await harness(scripts, { config: { worktree_setup: "echo no network; exit 7" } });
  const report = await failing.delegate(isolated);
  expect(report).toMatchObject({ failed: true, reason: expect.stringMatching(/worktree_setup.*no network/) });
  expect(existsSync(`${failing.root}.retinue-worktrees`)).toBe(false);
});

test("after a kill, pruning removes the unchanged worktrees, and names the one that holds work", async () => {
  const waiting = { idle: gate(), busy: gate() };
  const { start, cli, root } = await harness({
    lead: callsAll(...Object.keys(waiting).map((task) => delegation("worker", task, { worktree: true }))),
    worker: ({ task, turn }) => {
      const name = task.match(/idle|busy/)[0];
      return name === "busy" && turn === 0 ? write("new") : (waiting[name].open() ?? hangs());
    },
  });
  const branches = () => git(root, "branch", "--list", "retinue/*", "--format=%(refname:short)").split("\n");
  const { child, done } = start(["run", "Go."]);
  await Promise.all([waiting.idle.opened, waiting.busy.opened]);
  await cli(["runs", "prune"]);
  expect(branches()).toHaveLength(2);
  child.kill("SIGKILL");
  await done;
  const { stdout } = await cli(["runs", "prune", "--older-than", "0"]);
  expect(branches()).toEqual([expect.stringContaining("worker-2")]);
  expect(read(/holds work: (\S+)/.exec(stdout)[1], "new")).toBe("agent\n");
});

sandboxed("pruning removes the temporary folder of a killed run's command, and spares a live one's", async () => {
  const waiting = gate();
  const { start, cli, home } = await harness({ lead: [command("touch /tmp/left"), () => waiting.open() ?? hangs()] });
  const left = () => readdirSync(home, { recursive: true }).filter((name) => name.endsWith("temp/left"));
  const { child, done } = start(["run", "Go."]);
  await waiting.opened;
  await cli(["runs", "prune"]);
  expect(left()).toHaveLength(1);
  child.kill("SIGKILL");
  await done;
  await cli(["runs", "prune"]);
  expect(left()).toEqual([]);
});

test("outside a repository the lead is told to use owns", async () => {
  const { run, model } = await harness({ lead: delegatesTo("worker", "Go.", { worktree: true }) }, { root: folder() });
  await run();
  expect(model.toolResults("lead")[0]).toMatch(/needs a git repository.*`owns`/);
  expect(model.requestCount("worker")).toBe(0);
});
