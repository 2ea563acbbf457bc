import { expect, test } from "vitest";
import { codexRole, load, loadOne } from "./load.js";

test("OpenCode's last matching rule wins; CodeArts' most specific one does", async () => {
  const front = 'permission:\n  bash:\n    "ls *": allow\n    "*": deny';
  expect((await loadOne(front, ".opencode")).verdict("bash", "ls src")).toBe("deny");
  expect((await loadOne(front, ".codeartsdoer")).verdict("bash", "ls src")).toBe("allow");
});

test.each([
  "permision:\n  bash: deny",
  "Permissions:\n  bash: deny",
  "permission:\n  bahs: deny",
  "permission:\n  bash: denied",
  "permission:\n  bash: false",
  "permission:\nbash: deny",
  "permission: deny",
  "permission:\n  bash:\n    deny: [ls]",
  "permissions:\n  deny: [Bash(ls:*)]",
  "permission:\n  bash: deny\npermission:\n  edit: ask",
  "tools:\nbash: false",
  "tools:\n  bash: flase",
  "tols: Read",
  "capabilities:\n  restricted_tools: [Bash]",
  "disalowedTools: Bash",
  "diallowedTools: Bash",
  "unallowedTools: Bash",
  "restrictions: [no shell]",
  "tool_restrictions: [no shell]",
  "tools_allowed: [Read]",
  "config:\n  permission:\n    bash: deny",
  "tool_config:\n  allowed_tools: [Read]",
  "tools:\n  - name: Read",
  "permissions:\n  level: read-only",
  "permissions:\n  - { action: shell, resource: '*', effect: deny }",
  "permissions:\n  - { tool: shell, effect: deny }",
  "permissionMode: lockdown",
])("%j never leaves the shell open", async (front) => {
  for (const tool of [".claude", ".opencode"]) {
    const { can, verdict } = await loadOne(front, tool);
    expect(!can("run_shell_command") || verdict("bash", "ls") === "deny").toBe(true);
  }
});

test("a misspelt field is reported with its line and what it was taken for", async () => {
  const { warnings, agent } = await loadOne("modle: small\npermision:\n  edit: deny");
  expect(agent.model).toBe("small");
  expect(warnings).toMatchObject([
    { line: 4, message: expect.stringContaining('"model"') },
    { line: 5, message: expect.stringContaining('"permission"') },
  ]);
});

test("a project's agent brings its hooks, which wait for trust", async () => {
  const { agent, warnings } = await loadOne("hooks:\n  Stop:\n    - hooks: [{ command: beep }]");
  expect(agent.hooks).toMatchObject({
    tool: "claude",
    trusted: false,
    hooks: { Stop: [{ hooks: [{ command: "beep" }] }] },
  });
  expect(warnings).toMatchObject([{ line: 4, message: expect.stringContaining("retinue trust") }]);
});

test("turning off reading turns off searching, other than by a tool that is switched on", async () => {
  const { can } = await loadOne("mode: subagent\ntools:\n  read: false\n  glob: true", ".codeartsdoer");
  expect(["read_file", "search_file_content", "list_directory", "glob"].filter(can)).toEqual(["glob"]);
});

test("fields with no effect are noted, and restrict nothing", async () => {
  const { notices, warnings, agent } = await loadOne(`color: red\npermissionMode: bypassPermissions`);
  expect(warnings).toEqual([]);
  expect(notices.map(({ line }) => line)).toEqual([4, 5]);
  expect([agent.tools, agent.withoutTools, agent.layers]).toEqual([undefined, undefined, []]);
});

test.each([
  ["permissionMode: plan", "read-only"],
  ["approvalMode: plan", "read-only"],
  ["readonly: true", "read-only"],
  ["default_permissions: ':read-only'", "read-only"],
  ["default_permissions: ':workspace'", "workspace-write"],
  ["permissions: { file_write: false }", "read-only"],
  ["sandbox_mode: Read_Only", "read-only"],
  ["sandbox_mode: danger-full-access", undefined],
  ["permission:\n  edit: deny", "read-only"],
  ['permission:\n  edit:\n    "*": deny\n    "docs/*": allow', undefined],
  ["tools: {write: false, edit: false}", "read-only"],
  ["disallowedTools: Write, Edit", "read-only"],
  ["disallowedTools: Write", undefined],
  ["tools: Read, Bash", undefined],
  ["tools: {write: false, edit: false, bash: false}", undefined],
])("%j makes the sandbox %s", async (front, sandbox) => {
  expect((await loadOne(front)).agent.sandbox).toBe(sandbox);
});

test("a mode that asks makes edits and commands ask", async () => {
  const { verdict } = await loadOne("permissionMode: default");
  expect([verdict("edit", "a.ts"), verdict("bash", "ls"), verdict("read", "a.ts")]).toEqual(["ask", "ask", "allow"]);
});

test("a rule for grep takes that tool alone, whatever follows for read", async () => {
  const { can, verdict, said } = await loadOne("permission:\n  grep: deny\n  glob: ask\n  read: allow", ".opencode");
  expect(["search_file_content", "glob", "list_directory"].filter(can)).toEqual(["list_directory"]);
  expect(verdict("read", "a.ts")).toBe("allow");
  expect(said).toContain("glob");
});

test("external_directory shuts out what lies outside the workspace", async () => {
  const { verdict, home } = await loadOne("permission:\n  external_directory: deny\n  read: allow", ".opencode");
  expect([`${home}/notes.txt`, "src/a.ts", "."].map((path) => verdict("read", path))).toEqual([
    "deny",
    "allow",
    "allow",
  ]);
});

test("the limits that opencode.json sets for all hold for its agents, unless they say otherwise", async () => {
  const { verdict } = await load({
    "opencode.json": '{ "permission": { "bash": "deny", "edit": "ask" } }',
    ".opencode/agent/a.md": '---\npermission:\n  bash:\n    "ls *": allow\n---\nWork.',
  });
  expect([verdict("bash", "ls"), verdict("bash", "pwd"), verdict("edit", "a")]).toEqual(["allow", "deny", "ask"]);
});

test("Codex's switches and profiles narrow a role", async () => {
  const switches = 'profile = "safe"\nweb_search = "disabled"\n[features]\nshell_tool = false';
  const { agents, can, verdict } = await load({
    ".codex/config.toml": '[profiles.safe]\nsandbox_mode = "read-only"',
    ".codex/agents/a.toml": codexRole("a", switches),
    ".codex/agents/b.toml": codexRole("b", 'profile = "lost"'),
  });
  expect([can("web_search"), verdict("bash", "ls")]).toEqual([false, "deny"]);
  expect(agents.map(({ sandbox }) => sandbox)).toEqual(["read-only", "read-only"]);
});

test.each([".opencode", ".retinue"])("a list of rules in %s counts in written order", async (tool) => {
  const rules = [
    "{ action: '*', resource: '*', effect: deny }",
    "{ action: shell, resource: 'git *', effect: allow }",
    "{ action: shell, resource: 'git log*', effect: deny }",
    "{ action: edit, resource: 'docs/*', effect: allow }",
    "{ action: subagent, resource: scout, effect: allow }",
  ];
  const { verdict, warnings } = await loadOne(`permissions: [${rules.join(", ")}]`, tool);
  expect(["git diff", "git log", "ls"].map((line) => verdict("bash", line))).toEqual(["allow", "deny", "deny"]);
  expect(["docs/a/b.md", "a.ts"].map((path) => verdict("edit", path))).toEqual(["allow", "deny"]);
  expect(["scout", "worker"].map((name) => verdict("task", name))).toEqual(["allow", "deny"]);
  expect(warnings).toEqual([]);
});

test("a list of rules at the top of opencode.json holds for its agents", async () => {
  const permissions = [{ action: "shell", resource: "*", effect: "deny" }];
  const config = { permissions, agents: { a: { description: "A.", system: "Work.", model: "local/big#high" } } };
  const { agent, verdict } = await load({ "opencode.json": JSON.stringify(config) });
  expect([agent.prompt, agent.model, verdict("bash", "ls")]).toEqual(["Work.", "local/big", "deny"]);
});

test.each([
  ['["pdf"]', ["allow", "deny"]],
  ["[]", ["allow", "allow"]],
])("Codely's allowed_skills = %s", async (list, verdicts) => {
  const file = `description = "A."\n[agent]\nname = "a"\nsystem_prompt = "Work."\n[agent.skills]\nallowed_skills = ${list}`;
  const { verdict, warnings } = await load({ ".codely-cli/agents/a.toml": file });
  expect([verdict("skill", "pdf"), verdict("skill", "deploy"), ...warnings]).toEqual(verdicts);
});

test.each([
  "restrictions: []",
  "blocked_by: [planner]",
  "dependencies:\n  tools: [git]",
  "required_permissions: [admin]",
  "permissionMode: ignore",
  "mode: agent",
  "models: [a, b]",
  "descriptions: More.",
])("%j limits nothing and costs no warning", async (front) => {
  const { agent, warnings } = await loadOne(front);
  expect(agent).toMatchObject({ description: "About one.", mode: "all", layers: [] });
  expect([agent.tools, agent.model, ...warnings]).toEqual([undefined, undefined]);
});

test("Codex's tables of options limit nothing", async () => {
  const options = 'approval_policy = { granular = { rules = true } }\n[tools.web_search]\ncontext_size = "high"';
  const { agent, warnings, notices } = await load({ ".codex/agents/a.toml": codexRole("a", options) });
  expect([agent.tools, agent.layers, warnings, notices.length]).toEqual([undefined, [], [], 2]);
});

test("a YAML file among the agents is listed as none", async () => {
  const { names, notices } = await load({ ".codely-cli/agents/a.yaml": "name: a" });
  expect([names, notices]).toMatchObject([[], [{ minor: true, message: expect.stringContaining("Not an agent") }]]);
});

test.each(["[mcp_servers.docs]\nenabled = false", '[[skills.config]]\nname = "pdf"', "[features]"])(
  "a sandbox_mode that has slipped below %j applies, with a warning",
  async (table) => {
    const role = codexRole("a", `${table}\nsandbox_mode = "read-only"`);
    const { agent, said } = await load({ ".codex/agents/a.toml": role });
    expect([agent.sandbox, said]).toEqual(["read-only", expect.stringContaining("belongs at the top level")]);
  },
);

test("a misspelt allowed_tools in Codely's table is still the list", async () => {
  const file =
    'description = "A."\n[agent]\nname = "a"\nsystem_prompt = "Work."\n[agent.tools]\nalowed_tools = ["glob"]';
  expect((await load({ ".codely-cli/agents/a.toml": file })).agent.tools).toEqual(["glob"]);
});
