import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { redaction } from "../../src/secrets/mark.js";
import { calls, says } from "../../src/testing/index.js";
import { argumentsFor } from "../../src/tools/arguments.js";
import { builtInTools } from "../../src/tools/built-in.js";
import { callMeant } from "../../src/tools/lenient/calls.js";
import { asClaudeCall } from "../../src/tools/lenient/names.js";
import { parsePatch, patched } from "../../src/tools/patch/format.js";
import { harness } from "../support/harness.js";
import { puppets } from "./puppets.js";

const names = builtInTools.map(({ name }) => name);

async function understood(name, args) {
  const call = callMeant({ name, arguments: typeof args === "string" ? args : JSON.stringify(args) }, names);
  const tool = builtInTools.find((each) => each.name === call.name);
  return [call.name, await argumentsFor(tool, call.arguments)];
}

const patch = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
const ADD = patch("*** Add File: a", "+x");

test.each([
  ["Read", { file_path: "a", offset: "2", limit: "" }, "read_file", { path: "a", offset: 2 }],
  ["read_file", { absolute_path: "a", start_line: 3, end_line: "5" }, "read_file", { path: "a", offset: 3, limit: 3 }],
  ["functions.view", { filePath: "a", view_range: [2, -1] }, "read_file", { path: "a", offset: 2 }],
  ["read_file", JSON.stringify('{"path":"a"}'), "read_file", { path: "a" }],
  ["read_many_files", { include: '["a","b"]' }, "read_many_files", { paths: ["a", "b"] }],
  ["read_many_files", { paths: "a", offset: null }, "read_many_files", { paths: ["a"] }],
  ["LS", { dir_path: "src" }, "list_directory", { path: "src" }],
  [
    "Grep",
    { pattern: 404, glob: "*.ts", "-i": "True", "-n": true, "-A": 2, output_mode: "files_with_matches" },
    "search_file_content",
    { pattern: "404", include: "*.ts", ignore_case: true, after: 2, files_only: true },
  ],
  [
    "MultiEdit",
    { file_path: "a", edits: [{ oldText: "true", newText: "", replaceAll: "true" }] },
    "edit_file",
    { path: "a", edits: [{ old_string: "true", new_string: "", replace_all: true }] },
  ],
  [
    "Bash",
    { command: "ls", timeout: 5000, description: "List" },
    "run_shell_command",
    { command: "ls", timeout_seconds: 5 },
  ],
  ["shell", { command: ["bash", "-lc", "a | b"] }, "run_shell_command", { command: "a | b" }],
  ["exec_command", { cmd: ["echo", "$x y"], tty: false }, "run_shell_command", { command: "echo '$x y'" }],
  [
    "update_plan",
    { explanation: "So", plan: [{ step: "A", status: "in-progress" }] },
    "todo_write",
    { todos: [{ content: "A", status: "in_progress" }] },
  ],
  [
    "AskUserQuestion",
    { questions: [{ question: "Which?", header: "H", options: [{ label: "A", description: "first" }] }] },
    "ask_user",
    { question: "Which?", options: ["A: first"] },
  ],
  ["web_fetch", { prompt: "Sum up https://example.com/a." }, "web_fetch", { url: "https://example.com/a" }],
  ["Read", { file_path: "a.PNG" }, "analyze_multimedia", { path: "a.PNG" }],
  ["str_replace_editor", { command: "create", path: "a", file_text: "x" }, "write_file", { path: "a", content: "x" }],
  ["shell", { command: `cd src && apply_patch <<EOF\n${ADD}\nEOF` }, "apply_patch", { input: ADD, workdir: "src" }],
  [
    "Bash",
    { command: "serve", run_in_background: "true", cwd: "web" },
    "run_shell_command",
    { command: "serve", background: true, workdir: "web" },
  ],
  ["TaskOutput", { task_id: "job-1", block: true, timeout: 2000 }, "shell_job", { id: "job-1", wait_seconds: 2 }],
  ["write_stdin", { session_id: 1, chars: "y" }, "shell_job", { id: "1", input: "y" }],
  ["KillShell", { shell_id: "job-1" }, "shell_job", { id: "job-1", stop: true }],
  ["apply_patch", ADD, "apply_patch", { input: ADD }],
  ["shell", { command: ["apply_patch", ADD] }, "apply_patch", { input: ADD }],
  ["Bash", { command: `apply_patch <<'EOF'\n${ADD}\nEOF\n` }, "apply_patch", { input: ADD }],
])("%s %j is understood", async (name, args, ...meant) => {
  expect(await understood(name, args)).toEqual(meant);
});

test.each([
  ["Read", { file_path: "a", pages: "1-3" }, "pages"],
  ["read_file", { path: "a", file_path: "b" }, "path and file_path"],
  ["read_file", { path: "a", offset: "two" }, "offset"],
  ["read_file", { path: "a", constructor: 1 }, "constructor"],
  ["Grep", { pattern: "a", output_mode: "fancy" }, "output_mode"],
  ["exec_command", { cmd: "vi", tty: true }, "tty"],
  ["edit_file", { path: "a", edits: [{ old_string: "a", new_string: "b", regex: true }] }, "edits.0.regex"],
])("%s %j is an error that names the argument", async (name, args, named) => {
  await expect(understood(name, args)).rejects.toThrow(named);
});

test("a call that is put into Claude Code's words comes back the same", async () => {
  const args = { pattern: "a", include: "*.ts", ignore_case: true, before: 1, limit: 3 };
  const { name, input } = asClaudeCall("search_file_content", args);
  expect(input).toMatchObject({ glob: "*.ts", "-i": true });
  expect(await understood(name, input)).toEqual(["search_file_content", args]);
});

test("another name passes the same rules, and no schema shows it", async () => {
  const permission = { read: { "private.txt": "deny" }, write_file: { "kept.txt": "deny" } };
  const files = { "private.txt": "plum", "kept.txt": "k\n" };
  const { call, subagent, everythingSent, content } = await puppets(files, { config: { permission } });
  expect(await call("Read", { file_path: "private.txt" })).toMatchObject({ error: "refused", tool: "read_file" });
  expect(JSON.stringify(JSON.parse(await everythingSent()).tools)).not.toMatch(/file_path|apply_patch|multiline/);
  expect((await call("apply_patch", { input: patch("*** Delete File: kept.txt") })).error).toBe("refused");
  expect(content("kept.txt")).toBe("k\n");
  const reader = subagent({ readOnly: true });
  expect((await reader.call("apply_patch", { input: ADD })).error).toBe("refused");
  expect((await reader.call("Task", { subagent_type: "worker", prompt: "Go." })).error).toBe("depth_limit");
});

test("an agent is not shown the arguments that it would be refused", async () => {
  const { everythingSent, subagent } = await puppets({}, { config: { tools: { command_timeout_seconds: 77 } } });
  expect(await everythingSent()).toMatch(/77 s by default.*"network".*"outside_sandbox"/);
  expect(await subagent({ readOnly: true }).everythingSent()).not.toMatch(/"network"|"outside_sandbox"/);
});

test("a delegation in Claude Code's words starts the subagent", async () => {
  const task = { subagent_type: "Explore", prompt: "Look.", description: "A look" };
  const { run } = await harness({ lead: [calls("Task", task), says("Done.")], explorer: [says("Seen.")] });
  expect((await run()).reports).toMatchObject([{ agent: "explorer", task: "Look.", text: "Seen." }]);
});

test("several edits are made in order, or not at all", async () => {
  const { call, content } = await puppets({ a: "one\r\ntwo\r\n" });
  const edits = (...pairs) => ({
    path: "a",
    edits: pairs.map(([old_string, new_string]) => ({ old_string, new_string })),
  });
  expect((await call("edit_file", edits(["one", "1"], ["three", "3"]))).text).toContain("Edit 2 of 2 failed");
  expect(content("a")).toBe("one\r\ntwo\r\n");
  await call("edit_file", edits(["one", "1"], ["1\ntwo", "1\n2\n3"]));
  expect(content("a")).toBe("1\r\n2\r\n3\r\n");
});

test("a patch adds, changes, moves and deletes, keeping line ends and modes", async () => {
  const source = "def a():\r\n    return 1\r\ndef b():\r\n    return 1\r\n";
  const { call, content, root } = await puppets({ "a.py": source, old: "x\n", "run.sh": "echo a" }, { git: true });
  chmodSync(join(root, "run.sh"), 0o755);
  const input = patch(
    ...["*** Add File: new/n.txt", "+n", "*** Delete File: old"],
    ...["*** Update File: a.py", "@@ def b():", "-  return 1", "+    return 2", ""],
    ...["*** Update File: run.sh", "*** Move to: bin/run.sh", "-echo a", "+echo b", "*** End of File"],
  );
  expect((await call("apply_patch", { input })).text).toContain(
    "Success. Updated the following files:\nA new/n.txt\nD old",
  );
  expect(["new/n.txt", "a.py", "bin/run.sh"].map(content)).toEqual([
    "n\n",
    source.replace(/1\r\n$/, "2\r\n"),
    "echo b",
  ]);
  expect(statSync(join(root, "bin/run.sh")).mode & 0o100).toBe(0o100);
  expect(["old", "run.sh"].filter((path) => existsSync(join(root, path)))).toEqual([]);
});

test("a patch that does not fit, or would lose text, changes nothing", async () => {
  const { call, content, root } = await puppets({ a: "a\n", b: "b\n" });
  symlinkSync("b", join(root, "link"));
  const first = ["*** Update File: a", "-a", "+A"];
  for (const [rest, error] of [
    [["*** Update File: b", "-c", "+C"], "no_match"],
    [["*** Add File: b", "+B"], "stale"],
    [["*** Move to: b"], "exists"],
    [["*** Delete File: c"], "not_found"],
    [["*** Add File: .git/hooks/pre-commit", "+x"], "refused"],
    [["no mark"], "invalid_arguments"],
  ]) {
    expect((await call("apply_patch", { input: patch(...first, ...rest) })).error).toBe(error);
  }
  expect((await call("apply_patch", { input: patch("*** Delete File: link") })).error).toBe("not_a_file");
  expect(["a", "b"].map(content)).toEqual(["a\n", "b\n"]);
});

test("a patch changes nothing if its last file is refused", async () => {
  const permission = { edit: { asked: "ask" }, write_file: { kept: "deny" } };
  const files = { a: "a\n", asked: "b\n", kept: "k\n", "folder/f": "f\n", "theirs/t": "t\n" };
  const { call, content, root, subagent } = await puppets(files, { config: { permission } });
  await subagent({ owns: ["theirs"] }).offered();
  const first = ["*** Update File: a", "-a", "+A", "*** Add File: new", "+n"];
  for (const [rest, why] of [
    [["*** Update File: asked", "-b", "+B"], /Nobody is here to ask.*Nothing was changed/s],
    [["*** Delete File: kept"], /Refused.*Nothing was changed/s],
    [["*** Delete File: folder"], /is a folder/],
    [["*** Update File: theirs/t", "-t", "+T"], /is owned by/],
    [["*** Add File: c", `+KEY=${redaction("KEY")}`], /redaction mark/],
  ]) {
    expect((await call("apply_patch", { input: patch(...first, ...rest) })).text).toMatch(why);
    expect([content("a"), existsSync(join(root, "new"))]).toEqual(["a\n", false]);
  }
  await call("apply_patch", { input: patch(...first, "*** Update File: new", "-n", "+N") });
  expect(["a", "new"].map(content)).toEqual(["A\n", "N\n"]);
});

test.each([
  ["before any file is replaced", ["*** Add File: b/below-a-file", "+x"]],
  ["after others are in place", ["*** Add File: both", "+x", "*** Add File: both/below", "+y"]],
])("a patch whose write fails %s leaves all as it was", async (_, failing) => {
  const { call, root, content } = await puppets({ a: "a\n", b: "b\n", gone: "g\n", moved: "m\n" });
  const input = patch(
    ...["*** Update File: a", "-a", "+A", "*** Delete File: gone", "*** Add File: new/deep/n", "+n"],
    ...["*** Update File: moved", "*** Move to: there", "-m", "+M", ...failing],
  );
  expect((await call("apply_patch", { input })).text).toMatch(/^Error: Cannot use .* Nothing was changed\.$/);
  const names = readdirSync(root).sort();
  expect(names.map((name) => `${name} ${content(name)}`)).toEqual(["a a\n", "b b\n", "gone g\n", "moved m\n"]);
});

test("a patch can delete a file and add it anew, and the person sees each diff before any is made", async () => {
  const input = patch("*** Delete File: a", "*** Add File: a", "+new", "*** Update File: a", "-new", "+newer");
  const seen = [];
  const { run, root } = await harness(
    { lead: [calls("apply_patch", input), says("Done.")] },
    { files: { a: "old\n" }, config: { permission: { edit: "ask" } } },
  );
  const onApproval = ({ diff }) => {
    seen.push([diff?.match(/^[-+]\w+$/gm).join(), readFileSync(join(root, "a"), "utf8")]);
    return { decision: "once" };
  };
  await run("Go.", { onApproval });
  expect(seen).toEqual([undefined, "+new", "-new,+newer"].map((diff) => [diff, "old\n"]));
  expect(readFileSync(join(root, "a"), "utf8")).toBe("newer\n");
});

test("a command in Codex's words keeps to its output limit, and becomes a job after its yield time", async () => {
  const { text, everythingSent } = await puppets();
  const quick = await text("exec_command", { cmd: "seq 2000", yield_time_ms: 600_000, max_output_tokens: 100 });
  expect(quick).toMatch(/^1\n.*\n2000\n\[Exit code 0\]/s);
  expect(quick.length).toBeLessThan(1000);
  expect(await text("exec_command", { cmd: "sleep 600", yield_time_ms: 50 })).toMatch(
    /job-1 is running\]\n\[shell_job/,
  );
  const poll = { session_id: 1, chars: "", yield_time_ms: 1, max_output_tokens: 100 };
  expect(await text("write_stdin", poll)).toBe("[job-1 is running]");
  expect(JSON.stringify(JSON.parse(await everythingSent()).tools)).not.toMatch(/max_output|background_after/);
});

test("a patch that is written from a change makes that change", () => {
  const rows = fc.array(fc.tuple(fc.constantFrom(" ", "-", "+"), fc.stringMatching(/^[ a@*+-]{0,4}$/)), {
    minLength: 1,
  });
  const without = (all, mark) => all.flatMap(([own, text]) => (own === mark ? [] : `${text}\n`)).join("");
  fc.assert(
    fc.property(rows, (all) => {
      const [{ hunks }] = parsePatch(patch("*** Update File: a", "@@", ...all.map((row) => row.join(""))));
      expect([...patched(without(all, "+"), hunks, "a")]).toEqual([without(all, "-")]);
    }),
    { seed: 1 },
  );
});

test("search gives context, files, counts and any case, and shows the hit in a long line", async () => {
  const { text, pages } = await puppets({
    a: "1\nHit\n3\n4\n5\nhit\n",
    b: "hit\n",
    long: `${"é".repeat(12_000)}needle${"y".repeat(24_000)}\n`,
  });
  const search = (args) => text("search_file_content", { pattern: "hit", ...args });
  expect(await search({ path: "a", ignore_case: true, context: 1 })).toBe("a-1-1\na:2:Hit\na-3-3\n--\na-5-5\na:6:hit");
  expect(await search({ files_only: true })).toBe("a\nb");
  expect(await search({ output_mode: "count", "-i": true })).toBe("a:2\nb:1");
  expect(await search({ pattern: "Hit.3", multiline: true })).toBe("a:2:Hit\na:3:3");
  expect(await search({ pattern: "needle" })).toMatch(/^long:1:\[from column 23880\] …é{60}needley+…$/);
  const all = await pages("search_file_content", { pattern: "(?i)hit", head_limit: 1, "-B": 1 });
  expect(all.join("\n").match(/^\w:\d/gm)).toEqual(["a:2", "a:6", "b:1"]);
});

test("what a patch deleted or moved can be undone", async () => {
  const input = patch("*** Delete File: a", "*** Update File: b", "*** Move to: c");
  const { open, root } = await harness(
    { lead: [calls("apply_patch", input), says("Done.")] },
    { files: { a: "a", b: "b" } },
  );
  const present = () => ["a", "b", "c"].filter((path) => existsSync(join(root, path)));
  const run = await open();
  await run.prompt("Go.");
  expect(present()).toEqual(["c"]);
  await run.undo();
  expect(present()).toEqual(["a", "b"]);
});
