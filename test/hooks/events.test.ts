import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { HOOK_EVENTS } from "../../src/api/hooks.js";
import { calls, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { delegation, gate, harness } from "../support/harness.js";
import { heardBy, on, shell, withFiles, withHooks } from "./support.js";

const DONE = says("Done.");

test("a run's events come in order", async () => {
  const heard = [];
  const notified = gate();
  const hear = ({ hook_event_name: event, agent_type, tool_name }) => {
    if (event === "Notification") notified.open();
    heard.push([event, agent_type, tool_name].filter(Boolean).join(" "));
  };
  const { run } = await harness(
    { lead: [calls(...delegation("explorer")), DONE], explorer: [calls("read_file", { path: "missing" }), DONE] },
    {
      hooks: Object.fromEntries(HOOK_EVENTS.map((event) => [event, hear])),
      config: { permission: { task: "ask" } },
      onApproval: () => notified.opened.then(() => ({ decision: "once" })),
    },
  );
  await run();
  expect(heard).toEqual([
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse Agent",
    "PermissionRequest Agent",
    "Notification",
    "SubagentStart explorer",
    "PreToolUse explorer Read",
    "PostToolUseFailure explorer Read",
    "SubagentStop explorer",
    "PostToolUse Agent",
    "Stop",
    "SessionEnd",
  ]);
});

test("what session and prompt hooks print reaches the lead, and a blocked prompt reaches nobody", async () => {
  const { open, model, notices } = await withHooks(
    { lead: [DONE] },
    {
      SessionStart: [on("startup", "echo sprint 12"), on("resume", "echo not now")],
      UserPromptSubmit: [on(undefined, "if grep -q password; then echo 'No passwords' >&2; exit 2; fi; echo be brief")],
      Stop: [
        on(
          undefined,
          `jq -r .transcript_path | xargs tail -1 | jq '{systemMessage: ("It said " + .message.content[0].text)}'`,
        ),
      ],
    },
  );
  const run = await open();
  await expect(run.prompt("My password is x")).rejects.toMatchObject({ code: "prompt_blocked" });
  run.send("The password again");
  await vi.waitUntil(() => notices().some((message) => message.includes("No passwords")), { timeout: 50_000 });
  await run.prompt("Go.");
  expect(
    heardBy(model, "lead")
      .match(/sprint 12|be brief|not now|password/g)
      .sort(),
  ).toEqual(["be brief", "sprint 12"]);
  expect(notices()).toContain("It said Done.");
});

test("a stop hook that is never content is overruled after eight tries, and the person is told", async () => {
  const hooks = { Stop: () => ({ decision: "block", reason: "More" }) };
  const { run, model, eventsOf } = await harness({ lead: DONE }, { hooks });
  await run();
  expect([model.requests("lead").length, eventsOf("notice").at(-1).message]).toEqual([
    9,
    expect.stringContaining("still objects"),
  ]);
});

test("a hook can hold compaction back, and add to what is left", async () => {
  let blocks = true;
  const hooks = {
    PreCompact: [{ matcher: "manual", hooks: [() => (blocks ? { decision: "block" } : undefined)] }],
    SessionStart: [{ matcher: "compact", hooks: [() => ({ hookSpecificOutput: { additionalContext: "Use tabs" } })] }],
  };
  const { open, model, eventsOf } = await harness(
    { lead: says("long ".repeat(4000)), "*": says("Summary.") },
    { hooks },
  );
  const run = await open();
  for (const prompt of ["One.", "Two."]) await run.prompt(prompt);
  await run.compact();
  expect(eventsOf("compacted")).toEqual([]);
  blocks = false;
  await run.compact();
  await run.prompt("Three.");
  expect([eventsOf("compacted").length, heardBy(model, "lead")]).toEqual([1, expect.stringContaining("Use tabs")]);
});

test("a hook is kept in the sandbox until the person lets it out, once", async () => {
  const asked = [];
  const hooks = { Stop: [on(undefined, "echo stopped >> ~/.claude/log.txt")] };
  const { run, home, notices } = await withHooks({ lead: DONE }, hooks, {
    homeFiles: { ".claude/notes": "" },
    yes: true,
  });
  const log = join(home, ".claude/log.txt");
  await run();
  expect([existsSync(log), notices().join()]).toEqual([false, expect.stringContaining("accept it once")]);
  const onApproval = (request) => asked.push(request) && { decision: "once" };
  await run("Go.", { onApproval });
  await run("Go.", { onApproval });
  expect([readFileSync(log, "utf8"), asked.length]).toEqual(["stopped\nstopped\n", 1]);
});

test("personal hooks and a plugin's see their own scripts, which agents do not", async () => {
  const plugin = folder({
    ".claude-plugin/plugin.json": '{"name": "tidy"}',
    "hooks/hooks.json": JSON.stringify({
      hooks: { PreToolUse: [on("Bash", "sh", { args: ["${CLAUDE_PLUGIN_ROOT}/check.sh"] })] },
    }),
    "check.sh": 'echo kept > "$CLAUDE_PLUGIN_DATA/state" && cat "$CLAUDE_PLUGIN_DATA/state" > from-plugin',
  });
  const homeFiles = {
    ".retinue/config.toml": `plugins = ["${plugin}"]\n[[hooks.PreToolUse]]\nmatcher = "run_shell_command"\ncommand = "sh ~/.retinue/hooks/mine.sh"\n`,
    ".retinue/hooks/mine.sh": "echo mine > from-user",
  };
  const lead = [calls(...shell(`node -p 'fs.readdirSync(os.homedir() + "/.retinue/hooks")'`)), DONE];
  const { run, model, read } = await withFiles({ lead }, {}, { homeFiles });
  await run();
  expect([read("from-user"), read("from-plugin")]).toEqual(["mine\n", "kept\n"]);
  expect(model.toolResults("lead")[0]).not.toContain("mine.sh");
});

test("an http hook is posted the event, and can block", async () => {
  const server = createServer(async (request, response) => {
    const { tool_name } = await json(request);
    response.end(JSON.stringify({ decision: "block", reason: `${tool_name} for ${request.headers["x-team"]}` }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const hook = {
    type: "http",
    url: `http://127.0.0.1:${server.address().port}`,
    headers: { "X-Team": "$TEAM$HOME" },
    allowedEnvVars: ["TEAM"],
  };
  const { run, model } = await harness(
    { lead: [calls(...shell("ls")), DONE] },
    { config: { hooks: { PreToolUse: [hook] } }, env: { TEAM: "core" } },
  );
  await run();
  expect(model.toolResults("lead")[0]).toMatch(/Bash for core$/);
});

test("an async hook blocks nothing, and outlasts its subagent", async () => {
  const command = "until [ -e go ]; do sleep 0.05; done; echo late > late; exit 2";
  const { open, read, root } = await withHooks(
    { worker: [DONE] },
    { SubagentStop: [on("*", command, { async: true })] },
  );
  const run = await open();
  expect(await run.delegate({ agent: "worker", task: "Go." })).toMatchObject({ outcome: "completed" });
  writeFileSync(join(root, "go"), "");
  expect(await vi.waitUntil(() => read("late"), { timeout: 50_000 })).toBe("late\n");
});

test("what a SessionStart hook writes to CLAUDE_ENV_FILE holds for commands", async () => {
  const exporting = `echo 'export STAGE=test PATH="$PATH:./bin"' >> "$CLAUDE_ENV_FILE"`;
  const { run, model } = await withHooks(
    { lead: [calls("run_shell_command", { command: 'echo "$STAGE ${PATH##*:} [$CLAUDE_ENV_FILE]"' }), says("Done.")] },
    { SessionStart: [on("startup", exporting)] },
  );
  await run();
  expect(model.toolResults("lead")[0]).toContain("test ./bin []");
});
