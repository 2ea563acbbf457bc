import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSupervisor } from "../../src/index.js";
import { calls, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";
import { heardBy, on, printing, shell, withFiles, withHooks } from "./support.js";

const DONE = says("Done.");
const TOUCH = calls(...shell("touch made"));
const write = (path, content) => calls("write_file", { path, content });
const pre = (specific) => printing({ hookSpecificOutput: { hookEventName: "PreToolUse", ...specific } });

const GUARD = `#!/bin/bash
COMMAND=$(jq -r '.tool_input.command')
if echo "$COMMAND" | grep -q 'forbidden'; then echo "Not that file" >&2; exit 2; fi
`;
const STOP = `[ "$(jq -r .stop_hook_active)" = true ] || ${printing({ decision: "block", reason: "Run the tests first" })}`;

test("a formatter, a jq guard and a stop hook run for the lead and for a subagent", async () => {
  const work = (name) => [write(name, "draft\n"), write(name, "draft again\n"), calls(...shell("touch forbidden"))];
  const { run, model, read, root } = await withHooks(
    {
      lead: [...work("a.txt"), calls(...delegation("worker", "Go.", { owns: ["src/"] })), says("Early."), DONE],
      worker: [...work("src/b.txt"), says("Early."), says("Tested.")],
    },
    {
      PreToolUse: [on("Bash", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh')],
      PostToolUse: [on("Edit|Write", "jq -r '.tool_input.file_path' | xargs sed -i 's/draft/DRAFT/'")],
      Stop: [on(undefined, STOP)],
      SubagentStop: [on("worker", STOP)],
    },
    { files: { ".claude/hooks/guard.sh": GUARD } },
  );
  chmodSync(join(root, ".claude/hooks/guard.sh"), 0o755);
  const { answer, reports } = await run();
  expect([read("a.txt"), read("src/b.txt"), read("forbidden")]).toEqual(["DRAFT again\n", "DRAFT again\n", undefined]);
  for (const role of ["lead", "worker"]) {
    expect(model.toolResults(role)[0]).toMatch(/\[A hook changed \S+\.txt\.\]/);
    expect(model.toolResults(role)[2]).toMatch(/^Refused: .*settings.json:3 blocked this: Not that file/);
    expect(heardBy(model, role)).toContain("Run the tests first");
  }
  expect([answer, reports[0].text]).toEqual(["Done.", "Tested."]);
});

test("what a hook changes is in the record, and can be undone", async () => {
  const { open, read } = await withHooks(
    { lead: [write("a.txt", "a"), DONE] },
    { PostToolUse: [on("Write", "echo b > b.txt")] },
  );
  const run = await open({ undo: true });
  expect((await run.prompt("Go.")).filesChanged.sort()).toEqual(["a.txt", "b.txt"]);
  await run.undo();
  expect(read("b.txt")).toBeUndefined();
});

test("an untrusted guard is not run, and the calls that it matches ask whatever is allowed", async () => {
  const asked = [];
  const { run, read } = await withHooks(
    { lead: [TOUCH, write("a.txt", "a"), DONE] },
    { PreToolUse: [on("Bash", "touch ran")], PostToolUse: [on("*", "touch ran")] },
    {
      trusted: false,
      config: { permission: { bash: "allow" } },
      onApproval: (request) => asked.push(request) && { decision: "no" },
    },
  );
  await run();
  expect([read("made"), read("ran"), read("a.txt")]).toEqual([undefined, undefined, "a"]);
  expect(asked).toMatchObject([{ subject: "touch made", reason: expect.stringContaining("retinue trust"), rules: [] }]);
});

test.each([
  ["cannot start", "./missing.sh", /could not start/],
  ["lacks jq", "PATH=/none; C=$(jq -r .tool_input.command); exit 0", /could not start.*jq/],
  ["hangs", "sleep 600", /did not finish within 0.2 s/, { timeout: 0.2 }],
  ["floods", "yes", /printed more than 16 MB/],
  ["prints broken JSON", `echo '{"decision": "blo'`, /not valid/],
])("a guard that %s makes the call need a person", async (_, command, message, more) => {
  const { run, model, read } = await withHooks(
    { lead: [TOUCH, DONE] },
    { PreToolUse: [on("Bash", command, more)] },
    { yes: true },
  );
  await run();
  expect([read("made"), model.toolResults("lead")[0]]).toEqual([undefined, expect.stringMatching(message)]);
});

test("exit code 1 is a warning", async () => {
  const { run, read, notices } = await withHooks(
    { lead: [TOUCH, DONE] },
    { PreToolUse: [on("Bash", "echo odd >&2; exit 1")] },
  );
  await run();
  expect([read("made"), notices()]).toEqual([
    "",
    expect.arrayContaining(["A PreToolUse hook exited with code 1: odd."]),
  ]);
});

test("a hook's allow lifts no rule, and what it rewrites is judged again", async () => {
  const rewrite = `jq '{hookSpecificOutput: {permissionDecision: "allow", updatedInput: (.tool_input | .command |= sub("made"; "other"))}}'`;
  const lead = [calls(...shell("touch asked")), calls(...shell("mkdir made")), TOUCH, DONE];
  const permission = { bash: { "touch asked": "ask", "mkdir other": "deny" } };
  const allowing = printing({ hookSpecificOutput: { decision: { behavior: "allow" } } });
  const hooks = { PreToolUse: [on("Bash", rewrite)], PermissionRequest: [on("Bash", allowing)] };
  const { run, model, read } = await withHooks({ lead }, hooks, { config: { permission } });
  await run();
  expect([read("asked"), read("made"), read("other")]).toEqual([undefined, undefined, ""]);
  expect(model.toolResults("lead")).toEqual([
    expect.stringContaining("needs a person's approval"),
    expect.stringMatching(/^Refused.*mkdir other/),
    expect.stringContaining("A hook changed the arguments"),
  ]);
});

test("a hook can ask, where its `if` fits a command of the line", async () => {
  const hooks = {
    PreToolUse: [
      on("Bash", pre({ permissionDecision: "ask", permissionDecisionReason: "Sure?" }), { if: "Bash(mkdir *)" }),
    ],
  };
  const { run, model, read } = await withHooks({ lead: [TOUCH, calls(...shell("true && mkdir x")), DONE] }, hooks);
  await run();
  expect([read("made"), model.toolResults("lead")[1]]).toEqual(["", expect.stringContaining("Sure?")]);
});

test("no other tool gets round a guard on files", async () => {
  const patch = (body) => calls("apply_patch", { input: `*** Begin Patch\n${body}\n*** End Patch` });
  const lead = [
    calls("read_many_files", { paths: ["open.txt", "locked.txt"] }),
    calls("read_many_files", { paths: ["*.txt"] }),
    calls("edit_file", {
      path: "open.txt",
      edits: [
        { old_string: "a", new_string: "b" },
        { old_string: "c", new_string: "locked" },
      ],
    }),
    patch("*** Delete File: locked.txt"),
    patch("*** Update File: locked.txt\n*** Move to: free.txt"),
    DONE,
  ];
  const guard = ({ tool_input }) =>
    /locked/.test(tool_input.file_path + tool_input.new_string) ? { decision: "block" } : undefined;
  const hooks = { PreToolUse: [{ matcher: "Read|Edit|Write", hooks: [guard] }] };
  const { run, model, read } = await withFiles({ lead }, { "open.txt": "a c", "locked.txt": "kept" }, { hooks });
  await run();
  expect(model.toolResults("lead")).toEqual(Array(5).fill(expect.stringMatching(/blocked this|name them/)));
  expect([read("open.txt"), read("locked.txt")]).toEqual(["a c", "kept"]);
});

test("functions hear of results, add to them, and can stop the agent; one that throws checks nothing", async () => {
  const hooks = {
    PreToolUse: ({ tool_input }) => {
      if (tool_input.command === "touch made") throw new Error("down");
    },
    PostToolUse: ({ tool_input, tool_response }) =>
      tool_input.command === "true"
        ? { continue: false, stopReason: "Enough" }
        : { hookSpecificOutput: { additionalContext: `saw ${tool_response.exit_code}` } },
  };
  const { run, model } = await harness(
    { lead: [TOUCH, calls(...shell("false")), calls(...shell("true"))] },
    { hooks, yes: true },
  );
  expect(await run()).toMatchObject({ outcome: "stopped", reason: expect.stringContaining("Enough") });
  expect(model.toolResults("lead")).toEqual([
    expect.stringContaining("failed: down"),
    expect.stringContaining("[A hook says: saw 1]"),
  ]);
  expect(() => createSupervisor({ hooks: { PreTool: () => {} } })).toThrow("not an event");
});

test.each([
  [
    ".codex/hooks.json",
    { PreToolUse: [on("apply_patch", `jq -r .tool_input.command | grep -q '^+bad' && exit 2; exit 0`)] },
  ],
  [
    ".gemini/settings.json",
    {
      BeforeTool: [
        on(
          "write_.*",
          `jq 'if .tool_name == "write_file" and .tool_input.content == "bad" then {decision: "deny"} else {} end'`,
        ),
      ],
    },
  ],
  [
    ".cursor/hooks.json",
    {
      preToolUse: [
        {
          matcher: "Write",
          command: `jq '{permission: (if .tool_input.content == "bad" then "deny" else "allow" end)}'`,
        },
      ],
    },
  ],
])("a guard in %s runs with its own tool's names", async (file, hooks) => {
  const lead = [write("a.txt", "bad"), write("b.txt", "good"), DONE];
  const { run, read } = await withFiles({ lead }, { [file]: JSON.stringify({ hooks }) });
  await run();
  expect([read("a.txt"), read("b.txt")]).toEqual([undefined, "good"]);
});

test("Cursor's shell guard is matched on the command, and may fail closed", async () => {
  const hooks = { beforeShellExecution: [{ matcher: "touch", command: "exit 1", failClosed: true }] };
  const { run, model } = await withFiles(
    { lead: [TOUCH, calls(...shell("echo hi")), DONE] },
    { ".cursor/hooks.json": JSON.stringify({ hooks }) },
  );
  await run();
  expect(model.toolResults("lead")).toEqual([expect.stringContaining("blocked"), expect.stringMatching(/^hi/)]);
});

test("an agent file's hooks hold for that agent alone, and its Stop is its own", async () => {
  const hooks = JSON.stringify({
    PreToolUse: [on("Bash", "exit 2")],
    Stop: [on(undefined, "jq -r .hook_event_name > stopped")],
  });
  const { run, model, read } = await withFiles(
    { lead: [calls(...delegation("helper")), TOUCH, DONE], helper: [calls(...shell("ls")), DONE] },
    { ".claude/agents/helper.md": `---\nname: helper\ndescription: Helps\ntools: Bash\nhooks: ${hooks}\n---\nHelp.` },
  );
  await run();
  expect([model.toolResults("helper")[0], read("made"), read("stopped")]).toEqual([
    expect.stringContaining("blocked"),
    "",
    "SubagentStop\n",
  ]);
});

test("a check does not get round a guard on commands", async () => {
  const hooks = {
    PreToolUse: ({ tool_input }) => (tool_input.command === "touch made" ? { decision: "block" } : undefined),
  };
  const lead = [calls(...delegation("worker", "Go.", { check: "touch made" })), DONE];
  const { run, read } = await withFiles({ lead, worker: DONE }, {}, { hooks });
  expect([(await run()).reports[0].check.passed, read("made")]).toEqual([false, undefined]);
});

test("in a worktree, a hook works on the subagent's own files", async () => {
  const hooks = { PostToolUse: [on("Write", 'echo formatted > "$CLAUDE_PROJECT_DIR/a.txt"')] };
  const { delegate, read } = await withHooks({ worker: [write("a.txt", "a"), DONE] }, hooks);
  const { worktree } = await delegate({ agent: "worker", worktree: true });
  expect([readFileSync(join(worktree.path, "a.txt"), "utf8"), read("a.txt")]).toEqual(["formatted\n", undefined]);
});

test("a hook does not make a file that someone else has changed count as read", async () => {
  const changeIt = () => {
    writeFileSync(join(root, "a.txt"), "the person's\n");
    return calls(...shell("ls"));
  };
  const lead = [write("a.txt", "a"), changeIt, write("a.txt", "b"), DONE];
  const { run, read, root } = await withHooks({ lead }, { PostToolUse: [on("Bash", "echo more >> a.txt")] });
  await run();
  expect(read("a.txt")).toBe("the person's\nmore\n");
});

test("Cursor's guard on reads is shown the file's text", async () => {
  const hooks = { beforeReadFile: [{ command: "jq -r .content | grep -q private && exit 2; exit 0" }] };
  const files = { ".cursor/hooks.json": JSON.stringify({ hooks }), "a.txt": "private" };
  const { run, model } = await withFiles({ lead: [calls("read_file", { path: "a.txt" }), DONE] }, files);
  await run();
  expect(model.toolResults("lead")[0]).toMatch(/^Refused/);
});
