import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { warningsAtStart } from "../../src/agents/catalog.js";
import { folder } from "../support/files.js";
import { agentFile, codexRole, load, markdown } from "./load.js";

const TOOLS = [".retinue", ".codely-cli", ".codeartsdoer", ".codex", ".claude", ".gemini", ".qwen", ".cursor"];
const oneEach = (folders) => Object.fromEntries(folders.map((at, n) => [`${at}/agents/a.md`, agentFile(`a${n}`)]));

test("every tool's project and user folders are read", async () => {
  expect((await load(oneEach([...TOOLS, ".opencode", ".github"]))).agents).toHaveLength(10);
  const home = oneEach([...TOOLS, ".config/opencode", ".copilot"]);
  expect((await load({}, { home })).agents.map(({ origin }) => origin)).toEqual(Array(10).fill("user"));
  expect((await load({}, { home, userFiles: false })).agents).toEqual([]);
});

test("the variables that move a tool's folder are honoured", async () => {
  const moved = folder({ "agents/a.toml": codexRole("a") });
  expect((await load({}, { env: { CODEX_HOME: moved } })).names).toEqual(["a"]);
});

test("code beats nearer, nearer beats farther, project beats user, and user beats built-in", async () => {
  const files = {
    "web/.claude/agents/a.md": agentFile("Code Reviewer"),
    "web/.claude/agents/b.md": agentFile("mine"),
    ".retinue/agents/a.md": agentFile("code-reviewer"),
    ".retinue/agents/b.md": agentFile("tester"),
    "api/.claude/agents/a.md": agentFile("elsewhere"),
  };
  const home = { ".retinue/agents/a.md": agentFile("tester"), ".codex/agents/w.toml": codexRole("worker") };
  const defined = [{ name: "mine", origin: "code", layers: [] }];
  const { agents, warnings } = await load(files, { cwd: "web", home, builtin: true, defined });
  expect(agents.map(({ name, origin }) => `${name} ${origin}`)).toEqual([
    "mine code",
    "Code Reviewer project",
    "tester project",
    "worker user",
    "default built-in",
    "explorer built-in",
  ]);
  expect(warnings.map(({ message }) => message)).toEqual([
    expect.stringContaining("code-reviewer is shadowed by web/.claude/agents/a.md"),
    expect.stringContaining("mine is shadowed by an agent that the program defines"),
    expect.stringContaining("tester is shadowed by .retinue/agents/b.md"),
  ]);
});

test("within a folder the shallower file wins, then the first by name, in whatever order they were written", async () => {
  const paths = ["a/a.md", "c.md", "b.md"].map((path) => `.claude/agents/${path}`);
  for (const order of [paths, paths.toReversed()]) {
    const { agent, warnings } = await load(Object.fromEntries(order.map((path) => [path, agentFile("same")])));
    expect(agent.path).toMatch(/agents\/b\.md$/);
    expect(warnings.map(({ path }) => path.split("agents/")[1])).toEqual(["c.md", "a/a.md"]);
  }
});

test("a disabled agent hides those below it", async () => {
  const files = { ".codeartsdoer/agents/worker.md": markdown("disable: true") };
  const { names } = await load(files, { home: { ".claude/agents/w.md": agentFile("worker") }, builtin: true });
  expect(names).toEqual(["default", "explorer"]);
});

test("loops, second links, dead links and pipes do not stop the load", async () => {
  const prepare = (root) => {
    const at = (name) => join(root, ".claude/agents", name);
    symlinkSync(".", at("loop"));
    symlinkSync("a.md", at("again.md"));
    symlinkSync("gone.md", at("dead.md"));
    execFileSync("mkfifo", [at("pipe.md")]);
    mkdirSync(join(root, ".cursor"));
    symlinkSync("../.claude/agents", join(root, ".cursor/agents"));
  };
  const { names, warnings } = await load({ ".claude/agents/a.md": agentFile("a") }, { prepare });
  expect(names).toEqual(["a"]);
  expect(warnings.map(({ path }) => path.split("/").at(-1))).toEqual(["dead.md", "pipe.md"]);
});

test("at start a file costs one line, and many files a bounded number", async () => {
  const files = Array.from({ length: 40 }, (_, n) => [
    `.claude/agents/${n}.md`,
    agentFile(`a${n}`, "tools: Read, Teleport\nmaxTurns: many\ncolor: red"),
  ]);
  const lines = warningsAtStart((await load(Object.fromEntries(files))).notices);
  expect(lines).toHaveLength(11);
  expect(lines[0].message).toMatch(/Teleport.*many/);
  expect(lines[10].message).toContain("30 more agent files");
});
