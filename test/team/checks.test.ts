import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { weakenings } from "../../src/team/checks/weakening.js";
import { calls, callsAll, hangs, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { delegatesTo, delegation, gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";

const write = (path, content = "x\n") => calls("write_file", { path, content });
const command = (line) => calls("run_shell_command", { command: line });
const NEEDS_FIX = "test -f fix || { echo fix is missing; exit 4; }";
const heard = (model, role) => JSON.stringify(model.requests(role).at(-1).body);

const manifest = (test, version = "1") =>
  JSON.stringify({ version, scripts: { test, unit: "sh run.sh", docs: version } });

describe.skipIf(!has("bwrap"))("a check", () => {
  test.each([{}, { worktree: true }])("sends a false claim back with its output, in %o", async (where) => {
    const { delegate, model } = await harness({ worker: [says("Tests pass."), write("fix"), says("Mended.")] });
    const report = await delegate({ agent: "worker", check: NEEDS_FIX, ...where });
    expect(report).toMatchObject({ failed: false, text: "Mended." });
    expect(report.check).toEqual({ command: NEEDS_FIX, passed: true, exitCode: 0 });
    expect(heard(model, "worker")).toMatch(/Not accepted.*exit 4.*> fix is missing/);
  });

  test.each([{}, { worktree: true }])("goes back three times, and says how the start fares, in %o", async (where) => {
    const { delegate, model } = await harness(
      { worker: ({ turn }) => (turn === 0 ? command("rm test/a.test.js") : says("Done.")) },
      { files: { "test/a.test.js": "" } },
    );
    const broken = await delegate({ agent: "worker", check: "test -f test/a.test.js", ...where });
    expect(broken).toMatchObject({ failed: true, outcome: "completed", check: { passed: false, exitCode: 1 } });
    expect(broken.checkNotes).toEqual([
      "The check passes on the tree that it began with.",
      'It deleted existing tests: "test/a.test.js".',
    ]);
    expect(model.requestCount("worker")).toBe(5);
    const { failed, checkNotes } = await delegate({ agent: "worker", check: "false", ...where });
    expect([failed, checkNotes[0]]).toEqual([true, "The check also fails on the starting tree."]);
  });

  test("runs in a new sandbox, whatever a command has set in the agent's", async () => {
    const { delegate } = await harness({ worker: [command("ionice -c 3 -p 1 && touch set"), says("Done.")] });
    const { check } = await delegate({ agent: "worker", check: "test -e set && ! ionice | grep idle" });
    expect(check.passed).toBe(true);
  });

  test("is tried on the starting tree also without git, and leaves no copy", async () => {
    const root = folder({ "src/a": "old", "node_modules/p/index.js": "" });
    const worker = ({ turn }) => (turn === 0 ? command("echo new > src/a") : says("Done."));
    const { delegate } = await harness({ worker }, { root });
    const { checkNotes } = await delegate({ agent: "worker", check: "grep -r old src && ls node_modules/p/" });
    expect(checkNotes).toEqual(["The check passes on the tree that it began with."]);
    expect(existsSync(`${root}.retinue-worktrees`)).toBe(false);
  });

  test("is refused when it is set, unless both the lead and the agent could run it", async () => {
    const agents = [{ name: "scribe", description: "Writes.", prompt: "Write.", tools: ["write_file"] }];
    const { run, model, eventsOf } = await harness(
      {
        lead: [
          callsAll(
            ...[
              ["worker", "touch denied"],
              ["worker", "touch asked"],
              ["scribe", "true"],
            ].map(([agent, check]) => delegation(agent, "Go.", { check })),
          ),
          says("Done."),
        ],
      },
      { agents, config: { permission: { bash: { "touch denied": "deny", "touch asked": "ask" } } } },
    );
    await run();
    expect(model.toolResults("lead")).toEqual([
      expect.stringMatching(/^Refused/),
      expect.stringContaining("needs a person's approval"),
      expect.stringContaining("scribe does not have run_shell_command"),
    ]);
    expect(eventsOf("agent_queued")).toEqual([]);
  });

  test("asks once, however often it runs, and has failed if it may not run", async () => {
    const config = { permission: { bash: { "test *": "ask" } } };
    const scripts = {
      lead: delegatesTo("worker", "Go.", { check: "test -f fix" }),
      worker: [says("Done."), write("fix"), says("Done.")],
    };
    const { run, delegate } = await harness(scripts, { config });
    const report = await delegate({ agent: "worker", check: "test -f fix" });
    expect(report).toMatchObject({ failed: true, check: { passed: false, exitCode: null } });
    const onApproval = vi.fn(() => ({ decision: "once" }));
    const { reports } = await run("Go.", { onApproval });
    expect([reports[0].check.passed, onApproval.mock.calls.length]).toEqual([true, 1]);
  });

  test("cannot be skipped by running out of turns, and ends with its agent", async () => {
    const { delegate } = await harness({ worker: says("Done.") }, { config: { agents: { max_turns: 1 } } });
    expect(await delegate({ agent: "worker", check: "true" })).toMatchObject({
      failed: true,
      check: { passed: false },
    });
    const slow = await harness({ worker: says("Done.") });
    const run = await slow.open();
    const ended = run.delegate({ agent: "worker", task: "Go.", check: "touch begun; sleep 600" });
    await vi.waitUntil(() => existsSync(join(slow.root, "begun")), 30_000);
    await run.stop();
    expect(await ended).toMatchObject({ outcome: "stopped", observed: { commands: [{ exitCode: null }] } });
  });

  test("of the project skips a reader, and runs once for writers who share the checkout", async () => {
    const offered = gate();
    const { run, events } = await harness(
      {
        lead: [callsAll(delegation("worker", "a"), delegation("worker", "b"), delegation("explorer")), says("Done.")],
        worker: async ({ task, turn }) => {
          if (turn > 0) return says("Done.");
          if (task === "b") await offered.opened;
          return write(task);
        },
        explorer: says("Nothing."),
      },
      { config: { check: "test -f a && test -f b" } },
    );
    const onEvent = (event) => events.push(event) && event.type === "check_started" && offered.open();
    const { reports } = await run("Go.", { onEvent });
    const passed = Object.fromEntries(reports.map(({ id, check }) => [id, check?.passed]));
    expect(passed).toEqual({ "worker-1": true, "worker-2": true, "explorer-1": undefined });
    expect(events.filter(({ type, facts }) => type === "tool_ended" && facts?.command)).toHaveLength(1);
  });

  test("of the lead decides the exit code, and lasts through a resume", async () => {
    const asked = gate();
    let isKilled = false;
    const { cli, start } = await harness({
      lead: ({ task, turn }) => {
        if (task === "Wait." && !isKilled) return asked.open() ?? hangs();
        return task === "Mend." && turn === 1 ? write("fix") : says("Tests pass.");
      },
    });
    expect(await cli(["run", "Mend.", "--check", NEEDS_FIX])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("passed"),
    });
    const { child, done } = start(["run", "Wait.", "--check", "false"]);
    await asked.opened;
    isKilled = child.kill("SIGKILL");
    await done;
    expect(await cli(["runs", "resume"])).toMatchObject({ code: 3, stderr: expect.stringContaining("check FAILED") });
    expect((await cli(["run", "Go.", "--check", " "])).code).toBe(2);
  });
});

test.each([
  ["npm test", "package.json", manifest("vitest"), manifest("true"), /check's script/],
  ["npm test", "package.json", manifest("vitest"), manifest("vitest", "2"), undefined],
  ["npm test", "run.sh", "a", "b", /check's script/],
  ["./scripts/ci.sh --all", "scripts/ci.sh", "a", "b", /check's script/],
  ["make test", "Makefile", "a", "b", /check's script/],
  ["pytest", "conftest.py", undefined, "b", /check's script/],
  ["go test ./...", "pkg/a_test.go", "a", "b", /changed existing tests/],
  ["mvn verify", "src/FooTest.java", "a", undefined, /deleted existing tests/],
  ["npm test", "test/new.test.js", undefined, "b", undefined],
  ["npm test", "src/latest.js", "a", "b", undefined],
])("under %s, a change to %s is pointed out only if it bears on the check", (check, name, before, after, expected) => {
  const root = folder({ "package.json": manifest("npm run unit"), ...(after && { [name]: after }) });
  const [base, result] = [before, after].map((text) => text && { bytes: Buffer.from(text), mode: 0o100644 });
  const notes = weakenings([check], [{ name, base, result }], { root, cwd: root });
  expect(notes).toEqual(expected ? [expect.stringMatching(expected)] : []);
});
