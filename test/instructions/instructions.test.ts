import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { acceptPending } from "../../src/index.js";
import { importsIn } from "../../src/instructions/imports.js";
import { calls, says } from "../../src/testing/index.js";
import { writeFiles } from "../support/files.js";
import { delegatesTo, harness } from "../support/harness.js";

const marked = (...paths) => Object.fromEntries(paths.map((path) => [path, `<${path}>`]));
const marksIn = (text) => Array.from(text.matchAll(/<([\w./~-]+)>/g), ([, mark]) => mark);
const allOf = ({ userTexts }) => userTexts.join("\n");

async function start({ prepare, ...options }) {
  const made = await harness({ lead: [says("Done.")] }, options);
  await prepare?.(made);
  await made.run();
  const notices = made.eventsOf("notice").map(({ message }) => message);
  return { ...made, system: made.model.requests().at(-1).system, notices };
}

test("every tool's personal and project files reach the prompt, the user's first and local ones last", async () => {
  const personal = [
    ".retinue/AGENTS.md",
    ".codex/AGENTS.md",
    ".claude/CLAUDE.md",
    ".claude/rules/a.md",
    ".gemini/GEMINI.md",
    ".codely-cli/CODELY.md",
    ".config/opencode/AGENTS.md",
  ];
  const project = [
    "AGENTS.override.md",
    "CODELY.md",
    "GEMINI.md",
    "claude.md",
    ".claude/CLAUDE.md",
    ".claude/rules/deep/b.md",
    ".github/copilot-instructions.md",
    ".cursorrules",
    "docs/style.md",
    "CLAUDE.local.md",
  ];
  const homeFiles = Object.fromEntries(personal.map((path) => [path, `<~/${path}>`]));
  const files = { ...marked(...project, "AGENTS.md"), "opencode.json": '{"instructions": ["docs/*.md"]}' };
  const { system, root, notices } = await start({ homeFiles, files });
  const marks = marksIn(system);
  expect(marks.slice(0, personal.length).sort()).toEqual(personal.map((path) => `~/${path}`).sort());
  expect(marks.slice(personal.length).sort()).toEqual(project.toSorted());
  expect(marks.indexOf("CLAUDE.local.md")).toBeGreaterThan(marks.indexOf("AGENTS.override.md"));
  expect(notices).toEqual([]);
  expect((await start({ homeFiles, root, userConfig: false })).system).not.toContain("<~/");
  expect(marksIn((await start({ homeFiles, root, config: { imports: false } })).system)).toEqual([
    "~/.retinue/AGENTS.md",
    "AGENTS.override.md",
  ]);
});

test("settings can name the file, and a rule without globs is sent, named or left out", async () => {
  const { system } = await start({
    files: {
      ...marked("TEAM.md", "CONTEXT.md"),
      ".codex/config.toml": 'project_doc_fallback_filenames = ["TEAM.md"]',
      ".gemini/settings.json": '{"context": {"fileName": "CONTEXT.md"}}',
      ".cursor/rules/always.mdc": "---\nglobs:\nalwaysApply: true\n---\n<always>",
      ".cursor/rules/topic.mdc": "---\ndescription: Migrations\n---\n<topic>",
      ".cursor/rules/manual.mdc": "<manual>",
    },
  });
  expect(marksIn(system).sort()).toEqual(["CONTEXT.md", "TEAM.md", "always"]);
  expect(system).toMatch(/topic\.mdc\n.*Migrations/);
});

test("past the limits the nearest files are kept, and both are told", async () => {
  const long = (name) => `<${name}> ${"word ".repeat(8000)}`;
  const names = ["CODELY.md", "CLAUDE.md", "GEMINI.md", "QWEN.md", "AGENTS.md"];
  const { system, notices } = await start({ files: Object.fromEntries(names.map((name) => [name, long(name)])) });
  expect(marksIn(system)).toEqual(names.slice(1));
  expect(system).toMatch(/# CODELY\.md\n\[Left out.*Read AGENTS\.md for the rest/s);
  expect(notices.join()).toMatch(/32 KB.*128 KB/);
});

test("a text that is imported, linked or copied is sent once", async () => {
  const files = {
    "AGENTS.md": "# AGENTS.md\n<one>\n",
    "CLAUDE.md": "@AGENTS.md\n<two>",
    "GEMINI.md": "\ufeff# GEMINI.md\r\n<one>\r\n",
  };
  const { system } = await start({ files, prepare: ({ root }) => symlinkSync("AGENTS.md", join(root, "CODELY.md")) });
  expect(marksIn(system)).toEqual(["two", "one"]);
});

test("imports are followed outside code, and a cycle or a missing file is named", async () => {
  const { system, notices } = await start({
    files: {
      "CLAUDE.md":
        "See @docs/a.md. Not `@no.md`, me@no.md or @types/node.\n```\n@no.md\n```\n请看@docs/中文.md的规则\n@gone.md",
      "docs/a.md": "<a> @b.md",
      "docs/b.md": "<b> @./a.md",
      "docs/中文.md": "<zh>",
      "no.md": "<no>",
    },
  });
  expect(marksIn(system)).toEqual(["a", "b", "zh"]);
  expect(notices).toEqual([
    expect.stringContaining("docs/a.md → docs/b.md → docs/a.md"),
    expect.stringContaining("@gone.md"),
  ]);
});

test("an untrusted project pulls in nothing from outside itself, and no project pulls in a secret", async () => {
  const { system, notices, supervisor, run, model } = await start({
    files: { "CLAUDE.md": "@~/notes.md @.env", ".env": "<secret>" },
    homeFiles: marked("notes.md", "linked.md"),
    prepare: ({ root, home }) => symlinkSync(join(home, "linked.md"), join(root, "AGENTS.md")),
  });
  expect(marksIn(system)).toEqual([]);
  expect(notices.filter((message) => message.includes("retinue trust"))).toHaveLength(2);
  const { place, trust } = await supervisor.project();
  acceptPending(place, trust);
  await run();
  expect(marksIn(model.requests().at(-1).system)).toEqual(["notes.md", "linked.md"]);
});

test("a file in another encoding is read by its named one, and is otherwise reported to both", async () => {
  const files = {
    "AGENTS.md": Buffer.from([0xd6, 0xd0, 0xce, 0xc4]),
    "CLAUDE.md": Buffer.from("\ufeff<wide>", "utf16le"),
  };
  const { system, notices } = await start({ files });
  expect([system, notices.join()]).toEqual([
    expect.stringMatching(/<wide>.*Not loaded/s),
    expect.stringContaining("charset"),
  ]);
  expect((await start({ files, config: { encoding: "gbk" } })).system).toContain("中文");
});

test.each([
  [".claude/rules/r.md", 'paths:\n  - "src/**/*.{ts,tsx}"'],
  [".claude/rules/r.md", "paths:\n  - **/*.{ts,tsx}\n  - lib/**"],
  [".claude/rules/r.md", "Paths: src/"],
  [".cursor/rules/r.mdc", "description: Types\nglobs: *.tsx,*.ts\nalwaysApply: false"],
  [".cursor/rules/r.mdc", "globs: [**/*.{ts,tsx}]"],
  [".github/instructions/r.instructions.md", 'applyTo: "**/*.py, **/*.ts"'],
])("the rule %s with %j arrives with the first matching file", async (path, front) => {
  const reads = ["a.txt", "src/deep/b.ts", "src/deep/b.ts"].map((path) => calls("read_file", { path }));
  const files = { [path]: `---\n${front}\n---\n<rule>`, "a.txt": "", "src/deep/b.ts": "" };
  const { run, model } = await harness({ lead: [...reads, says("Done.")] }, { files });
  await run();
  expect(model.requests().map((request) => marksIn(request.system + allOf(request)).length)).toEqual([0, 0, 1, 1]);
});

test("nested files reach the agent that works there, once, and leave every system prompt as it was", async () => {
  const worker = [
    calls("run_shell_command", { command: "ls server" }),
    calls("write_file", { path: "server/api/new.go", content: "x" }),
    calls("read_file", { path: "node_modules/dep/a.js" }),
    calls("read_file", { path: "copy/a.go" }),
    says("ok"),
  ];
  const files = {
    ...marked("AGENTS.md", "server/AGENTS.md", "server/api/CLAUDE.md", "web/AGENTS.md", "node_modules/dep/AGENTS.md"),
    "node_modules/dep/a.js": "",
    "copy/a.go": "",
    "copy/AGENTS.md": "<server/AGENTS.md>",
  };
  const { run, model } = await harness({ lead: delegatesTo("worker", "Go.", { worktree: true }), worker }, { files });
  await run();
  const requests = model.requests("worker");
  expect(requests.map((request) => marksIn(allOf(request)).length)).toEqual([0, 1, 2, 2, 2]);
  expect(allOf(requests.at(-1))).toContain("the same as those of server/AGENTS.md");
  expect(new Set(requests.map(({ system }) => system)).size).toBe(1);
  expect(marksIn(allOf(model.requests("lead").at(-1)))).toEqual([]);
});

test("a file that the person mentions brings its folder's instructions", async () => {
  const files = { ...marked("server/AGENTS.md"), "server/a.go": "" };
  const { run, model } = await harness({ lead: [says("Done.")] }, { files });
  await run("Fix @server/a.go");
  expect(model.requests().map((request) => marksIn(allOf(request)))).toEqual([["server/AGENTS.md"]]);
});

test("a resumed run keeps its prompt, and is not sent a nested file again", async () => {
  const read = calls("read_file", { path: "server/a.go" });
  const files = { ...marked("AGENTS.md", "server/AGENTS.md"), "server/a.go": "" };
  const { run, open, model, root } = await harness({ lead: [read, says("One."), read, says("Two.")] }, { files });
  await run();
  writeFiles(root, { "AGENTS.md": "Changed." });
  await (await open({ resume: true })).prompt("Again.");
  expect(new Set(model.requests().map(({ system }) => system)).size).toBe(1);
  expect(marksIn(allOf(model.requests().at(-1)))).toEqual(["server/AGENTS.md"]);
});

test("nothing within a code fence is an import", () => {
  const line = fc.stringMatching(/^[@a-z./ <!>-]{0,20}$/);
  const property = fc.property(fc.array(line), (lines) => {
    expect(importsIn(["```", ...lines, "```", "@a.md"].join("\n"))).toEqual([
      { paths: ["a.md"], line: lines.length + 3 },
    ]);
  });
  fc.assert(property, { seed: 1 });
});
