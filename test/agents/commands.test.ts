import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { harness } from "../support/harness.js";
import { agentFile, markdown } from "./load.js";

const files = {
  ".claude/agents/scout.md": agentFile("scout", "tools: Grep, WebSearch, Bash(git log:*)\nmodel: sonnet\ncolor: red"),
  ".claude/agents/loud.md": markdown('name: loud\ndescription: "\\e[31mRed\\e]0;title\\a"\ntools: []'),
  ".claude/agents/broken.md": markdown("name: broken\ntools: [Read"),
};

test("list gives each agent with Retinue's tool names, and the problems", async () => {
  const { cli, root } = await harness({}, { files });
  const [json, text] = await Promise.all([cli(["agents", "list", "--json"]), cli(["agents"])]);
  const { agents, problems } = JSON.parse(json.stdout);
  expect(agents.map(({ name }) => name)).toEqual(["loud", "scout", "default", "worker", "explorer"]);
  expect(agents[0].tools).toEqual([]);
  expect(agents[1]).toMatchObject({ description: "About scout.", path: `${root}/.claude/agents/scout.md` });
  expect(agents[1].tools.toSorted()).toEqual(["run_shell_command", "search_file_content", "shell_job", "web_search"]);
  expect(problems).toMatchObject([{ path: `${root}/.claude/agents/broken.md`, line: 3 }]);
  expect(text.stdout).toMatch(/^\.claude\/agents\/ \(project\)\n {2}loud +\[no tools\] Red\n/);
  expect(text.stderr).toMatch(/^warning: \.claude\/agents\/broken\.md:3: [^\n]*\n$/);
  expect([json.code, text.code]).toEqual([0, 0]);
});

test("info shows what would really apply, and why", async () => {
  const { cli } = await harness({}, { files });
  const [text, json, unknown] = await Promise.all([
    cli(["agents", "info", "Scout"]),
    cli(["agents", "info", "scout", "--json", "--sandbox", "read-only"]),
    cli(["agents", "info", "scuot"]),
  ]);
  expect(text.stdout).toMatch(/Model +scripted\n.*allow bash git log \*.*"sonnet" is an alias.*line 6: color/s);
  expect(JSON.parse(json.stdout)).toMatchObject({ name: "scout", model: "scripted", sandbox: "read-only" });
  expect([unknown.code, unknown.stderr]).toEqual([2, expect.stringContaining("Did you mean scout?")]);
});

test("check gives the file and line of each problem, and fails", async () => {
  const { code, stdout } = await (await harness({}, { files })).cli(["agents", "check"]);
  expect(stdout).toMatch(/^\.claude\/agents\/broken\.md:3: error: .*\n\.claude\/agents\/scout\.md:6: note: color/);
  expect(code).toBe(1);
});

test("check passes files that are only overridden, or wait for trust", async () => {
  const text = agentFile("a", "permission:\n  webfetch: allow");
  const { cli } = await harness({}, { files: { ".claude/agents/a.md": text, ".qwen/agents/a.md": text } });
  const { code, stdout } = await cli(["agents", "check", "--json"]);
  expect([code, JSON.parse(stdout).problems.length]).toEqual([0, 2]);
});

test("new writes a file that loads cleanly in each format", async () => {
  const { cli, supervisor } = await harness();
  const description = 'Checks "SQL": C:\\db #1';
  const formats = ["claude", "codely", "codex"];
  await Promise.all(
    formats.map((name) => cli(["agents", "new", name, "--format", name, "--read-only", "--description", description])),
  );
  const project = await supervisor.project();
  expect(project.agents.slice(0, 3)).toMatchObject(formats.map((name) => ({ name, dialect: name, description })));
  expect(project.notices).toEqual([]);
  expect(formats.flatMap((name) => project.rights(name).tools)).not.toContain("write_file");
});

test("new never overwrites, and writes nowhere else", async () => {
  const { cli, root } = await harness({}, { files: { ...files, ".retinue/agents/draft.md": "Mine." } });
  const results = await Promise.all(["draft", "Scout", "../up"].map((name) => cli(["agents", "new", name])));
  expect(results.map(({ code }) => code)).toEqual([2, 2, 2]);
  expect(readFileSync(`${root}/.retinue/agents/draft.md`, "utf8")).toBe("Mine.");
});
