import fc from "fast-check";
import { expect, test } from "vitest";
import { fits } from "../../src/agents/definition.js";
import { agentFile, load, loadOne, markdown } from "./load.js";

const READ_AND_GREP = ["read_file", "read_many_files", "search_file_content"];

test.each([
  "tools: Read, Grep",
  "tools: [Read, Grep]",
  "tools:\n- Read\n- Grep",
  "tools: read , GREP,",
  "tools: Read Grep",
  "tools: Read; Grep",
  "tools: “Read”，“Grep”",
  'tools: "[Read, Grep]"',
  "allowed-tools: Read, Grep",
  "tools: Read, Grep, Bash\nallowedTools: [Read, Grep, Write]",
  "tools: Read, Grep, Write\ndisallowedTools: Write",
  'tools:\n  "*": false\n  read: true\n  grep: true',
  "tools:\n  *: false\n  read: yes\n  grep:true",
])("%j gives the reading and searching tools alone", async (front) => {
  const { agent, warnings } = await loadOne(front);
  expect(agent.tools).toEqual(READ_AND_GREP);
  expect(warnings).toEqual([]);
});

test("a folder with three shapes of tool list and a broken file loads the three", async () => {
  const { agents, warnings } = await load({
    ".claude/agents/a.md": agentFile("a", "tools: Read, Grep\ncolor: blue"),
    ".claude/agents/b.md": agentFile("b", "tools: [Read, Grep]"),
    ".claude/agents/c.md": agentFile("c", "tools: {bash: false}\ncolor: #ff0000"),
    ".claude/agents/d.md": markdown("name: [d"),
  });
  expect(agents).toMatchObject([
    { tools: READ_AND_GREP },
    { tools: READ_AND_GREP },
    { withoutTools: ["run_shell_command"] },
  ]);
  expect(warnings).toMatchObject([{ path: expect.stringMatching(/d\.md$/), line: 2 }]);
});

test.each([
  [".claude", "tools: []", []],
  [".gemini", "tools: []", []],
  [".github", "tools: []", []],
  [".codely-cli", "tools: []", []],
  [".qwen", "tools: []", undefined],
  [".opencode", "tools: {}", undefined],
  [".claude", "", undefined],
  [".claude", "tools: *", undefined],
  [".github", "tools: ['*']", undefined],
  [".claude", "tools: All tools", undefined],
])("in %s, %j gives %j", async (tool, front, tools) => {
  const { agent } = await loadOne(front, tool);
  expect([agent.tools, agent.unusable]).toEqual([tools, undefined]);
});

test.each([
  [".qwen", "[ReadFile, Shell, FindFiles]", ["read_file", "run_shell_command", "glob"]],
  [".gemini", "[replace, google_web_search, db__query]", ["edit_file", "web_search", "mcp__db__query"]],
  [".github", "[edit, web/fetch, db/*, read/problems]", ["write_file", "edit_file", "web_fetch", "mcp__db__*"]],
  [".claude", "Edit, NotebookEdit, mcp__db, mcp__docs__get", ["edit_file", "mcp__db__*", "mcp__docs__get"]],
])("the names of %s map to Retinue's", async (tool, list, tools) => {
  expect((await loadOne(`tools: ${list}`, tool)).agent.tools).toEqual(tools);
});

test("an unknown name grants nothing and is named; with no known name the agent cannot start", async () => {
  const some = await loadOne("tools: Read, Teleport, Bsah");
  expect(some.agent.tools).toEqual(["read_file", "read_many_files"]);
  expect(some.warnings).toMatchObject([{ line: 4, message: expect.stringMatching(/Teleport.*"bash"/) }]);
  expect((await loadOne("tools: Teleport")).agent.unusable).toContain("Teleport");
});

test("a specifier narrows its tool", async () => {
  const { verdict, can } = await loadOne("tools: Bash(git diff:*), Bash(echo a,b), Edit(docs/**), Agent(a, b)");
  expect(["run_shell_command", "edit_file", "write_file"].map(can)).toEqual([true, true, false]);
  expect(["git diff main", "echo a,b", "ls"].map((line) => verdict("bash", line))).toEqual(["allow", "allow", "deny"]);
  expect(["docs/a.md", "src/a.ts"].map((path) => verdict("edit", path))).toEqual(["allow", "deny"]);
  expect(["b", "c"].map((name) => verdict("task", name))).toEqual(["allow", "deny"]);
});

test("a specifier lifts no default, and one that cannot be enforced takes the tool away", async () => {
  const { verdict, can, said } = await loadOne("tools: Bash(git push:*), WebSearch(cats)", ".claude", {
    trusted: true,
  });
  expect(verdict("bash", "git push")).toBe("ask");
  expect(can("web_search")).toBe(false);
  expect(said).toContain("WebSearch(cats)");
});

test("disallowedTools takes tools, servers and commands away", async () => {
  const { can, verdict } = await loadOne("disallowedTools: read_file, mcp__db, Bash(rm:*), Wirte");
  const gone = ["read_file", "read_many_files", "mcp__db__query", "write_file"];
  expect([...gone, "edit_file", "mcp__docs__get"].filter(can)).toEqual(["edit_file", "mcp__docs__get"]);
  expect([verdict("bash", "rm a"), verdict("bash", "ls")]).toEqual(["deny", "allow"]);
});

test("a table of switches leaves the tools that it does not mention on", async () => {
  const { can } = await loadOne(
    'tools:\n  read: true\n  bsah: false\n  "my_db_*": false\n  "web*": false',
    ".opencode",
  );
  const tools = ["glob", "run_shell_command", "mcp__my_db__query", "mcp__docs__get", "web_fetch", "web_search"];
  expect(tools.filter(can)).toEqual(["glob", "mcp__docs__get"]);
});

test("in OpenCode the last switch wins and write follows edit; in CodeArts neither", async () => {
  const closing = 'tools:\n  grep: true\n  "*": false';
  expect((await loadOne(closing, ".opencode")).agent.tools).toEqual([]);
  expect((await loadOne(closing, ".codeartsdoer")).agent.tools).toEqual(["search_file_content"]);
  expect((await loadOne("tools:\n  edit: false", ".opencode")).can("write_file")).toBe(false);
  expect((await loadOne("tools:\n  edit: false", ".codeartsdoer")).can("write_file")).toBe(true);
});

test("a wildcard fits as the same regular expression does", () => {
  const made = (...characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 7 });
  fc.assert(
    fc.property(made("a", "b", "*"), made("a", "b"), (pattern, name) => {
      expect(fits(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name));
    }),
    { numRuns: 1000 },
  );
});
