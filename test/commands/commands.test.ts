import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fill } from "../../src/commands/template.js";
import { calls, says } from "../../src/testing/index.js";
import { gate, harness } from "../support/harness.js";

const DONE = { lead: [says("Done.")] };
const lastSaid = (model, agent?) => model.requests(agent).at(-1).userTexts.at(-1);

test.each([
  ["claude", "Fix $0 as $ARGUMENTS[1] for $9, not \\$1.", '12 "a bug"', "Fix 12 as a bug for $9, not $1."],
  ["claude", "Fix $issue: $ARGUMENTS $HOME", "12 don't $0", "Fix 12: 12 don't $0 $HOME"],
  ["claude", "Review.", "a b", "Review.\n\nARGUMENTS: a b"],
  ["codex", "$1 in $FILE for $$5", 'x FILE="a b.ts"', "x in a b.ts for $5"],
  ["opencode", "$1 then $2", "a b c", "a then b c"],
  ["opencode", "Review.", "a b", "Review.\n\na b"],
  ["gemini", "Find {{args}}.", "a b", "Find a b."],
])("%s fills %j with %j", (syntax, text, args, expected) => {
  expect(
    fill({ syntax, text, names: ["issue"] }, args)
      .map((piece) => piece.text)
      .join(""),
  ).toBe(expected);
});

test("an argument stays text in a shell line, however the line quotes it, and adds no command", () => {
  const text =
    '!{printf %s {{args}}} !{printf %s \'{{args}}\'} !{printf %s "{{args}}"} !{printf %s "$(printf %s {{args}})"}';
  const argument = fc.stringMatching(/^a[a$`'"\\;!{}() *#&|]{0,12}a$/);
  const property = fc.property(argument, (typed) => {
    const lines = fill({ syntax: "gemini", text }, typed).flatMap(({ command }) => command ?? []);
    expect(execFileSync("bash", ["--norc", "-c", lines.join("\n")], { encoding: "utf8" })).toBe(typed.repeat(4));
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test("each tool's commands, and skills, are called by name", async () => {
  const { open, model } = await harness(
    { lead: Array(10).fill(says("Done.")) },
    {
      files: {
        ".claude/commands/web/page.md":
          "\ufeff---\r\ndescription: A page: new\r\nargument-hint: [name]\r\n---\r\nPage $0.",
        ".claude/commands/审查.md": "审查 $ARGUMENTS",
        ".claude/commands/pdf.md": "Shadowed.",
        ".claude/skills/pdf/SKILL.md": "---\ndescription: Forms\ndisable-model-invocation: true\n---\nFill $ARGUMENTS.",
        ".claude/skills/inner/SKILL.md": "---\ndescription: Lore\nuser-invocable: false\n---\nLore.",
        ".gemini/commands/git/commit.toml": 'prompt = "Commit {{args}}."',
        ".github/prompts/doc.prompt.md": "Document.",
        "opencode.json": '{"command": {"test": {"template": "Test $1."}}}',
      },
      homeFiles: { ".codex/prompts/draft.md": "Draft $1.", ".claude/commands/test.md": "Shadowed." },
    },
  );
  const run = await open();
  const commands = await run.commands();
  expect(commands.map(({ name }) => name).sort()).toEqual([
    "doc",
    "git:commit",
    "init",
    "pdf",
    "prompts:draft",
    "review",
    "test",
    "web:page",
    "审查",
  ]);
  expect(commands).toContainEqual(expect.objectContaining({ description: "A page: new", argumentHint: "[name]" }));
  const expected = {
    "/web:page a": "Page a.",
    "/Page b": "Page b.",
    "/审查 这个": "审查 这个",
    "/pdf c": "]\nFill c.",
    "/git:commit d": "Commit d.",
    "/doc": "Document.",
    "/test e": "Test e.",
    "/prompts:draft f": "Draft f.",
    "/usr/bin is full": "/usr/bin is full",
    "/health returns 500": "/health returns 500",
  };
  for (const [typed, text] of Object.entries(expected)) {
    await run.prompt(typed);
    expect(lastSaid(model).slice(-text.length)).toBe(text);
  }
  await expect(run.prompt("/tesst a")).rejects.toThrow("Did you mean /test?");
});

test("retinue run calls a command, whose shell lines and files go through the broker", async () => {
  const files = { ".claude/commands/look.md": "Saw !`echo @b.txt` in @$0", "a.txt": "first", "b.txt": "second" };
  const { cli, model } = await harness(DONE, { files });
  const { code, stdout } = await cli(["run", "/look a.txt", "--json"]);
  expect([code, lastSaid(model)]).toEqual([0, expect.stringMatching(/^Saw @b.txt in @a.txt.*first/s)]);
  expect(lastSaid(model)).not.toContain("second");
  expect(stdout).toMatch(/"tool_started".*"run_shell_command"/);
});

test.each([
  ["!`touch made`", /denies this/],
  ["!`exit 3`", /Exit code 3/],
  ["!`echo '[Exit code 0]'; exit 3`", /Exit code 3/],
  ["---\ndescription: [\n---\nGo.", /go\.md:2: /],
  ["---\ndisallowed-tools: {a: 1}\n---\nGo.", /disallowed-tools must list/],
])("the command %j sends nothing, and says why", async (text, message) => {
  const files = { ".claude/commands/go.md": text };
  const { run, model, root } = await harness(DONE, { files, config: { permission: { bash: { "touch *": "deny" } } } });
  await expect(run("/go")).rejects.toThrow(message);
  expect([model.requests(), existsSync(join(root, "made"))]).toEqual([[], false]);
});

test.each(["disallowed-tools: Write", "hooks:\n  PreToolUse:\n    - matcher: Write|Edit\n      hooks: [{command: x}]"])(
  "%j binds the command's turn alone, and leaves the prompt and the tools as they are",
  async (front) => {
    const write = calls("write_file", { path: "a.txt", content: "x" });
    const files = { ".claude/commands/go.md": `---\n${front}\n---\nGo.` };
    const { open, model, root } = await harness({ lead: [write, says("No."), write, says("Yes.")] }, { files });
    const run = await open();
    await run.prompt("/go");
    expect(existsSync(join(root, "a.txt"))).toBe(false);
    await run.prompt("Now write.");
    expect(existsSync(join(root, "a.txt"))).toBe(true);
    expect(new Set(model.requests().map(({ system, tools }) => JSON.stringify([system, tools]))).size).toBe(1);
  },
);

test("a command that names an agent goes straight to it", async () => {
  const files = { ".claude/commands/find.md": "---\ncontext: fork\nagent: Explore\n---\nFind $0." };
  const { run, model } = await harness({ explorer: [says("Found.")] }, { files });
  expect(await run("/find it")).toMatchObject({ answer: "Found." });
  expect(lastSaid(model, "explorer")).toContain("Find it.");
});

test("a command that is given during a turn steers it", async () => {
  const { open: release, opened } = gate();
  const lead = [() => opened.then(() => says("One.")), says("Two.")];
  const { open, model } = await harness({ lead }, { files: { ".retinue/commands/more.md": "Also $0." } });
  const run = await open();
  const turn = run.prompt("Go.");
  await expect.poll(() => model.requests().length).toBe(1);
  run.on(({ type }) => type === "mail_posted" && release());
  run.send("/more tests");
  await turn;
  expect(lastSaid(model)).toContain("Also tests.");
});

test("a command's model holds for its turn, or for its subagent", async () => {
  const files = {
    ".claude/commands/quick.md": "---\nmodel: small\n---\nGo.",
    ".claude/commands/alias.md": "---\nmodel: haiku\n---\nGo.",
    ".github/prompts/shown.prompt.md": "---\nmodel: Claude Sonnet 4\n---\nGo.",
    ".claude/commands/find.md": "---\ncontext: fork\nagent: Explore\nmodel: small\n---\nFind.",
  };
  const { open, model, eventsOf } = await harness({ ...DONE, explorer: [says("Found.")] }, { files });
  const run = await open();
  for (const prompt of ["Go.", "/quick", "Go.", "/alias", "/shown", "/find"]) await run.prompt(prompt);
  const [usual, ...rest] = model.requests().map(({ body }) => body.model);
  expect(rest).toEqual(["small", usual, usual, usual, "small"]);
  expect(eventsOf("notice").map(({ message }) => message)).toContainEqual(expect.stringContaining('"haiku"'));
});
