import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { policyOf } from "../../src/policy/policy.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { OWN, setting } from "./support.js";

const CLAUDE = ".claude/settings.json";
const CODEX = ".codex/config.toml";
const json = (value) => JSON.stringify(value, null, 2);

async function verdicts(files, ...subjects) {
  const { load, place } = setting(files);
  const policy = policyOf((await load()).config.layers, place);
  return subjects.map(([key, subject]) => policy.decide(key, subject).action).join(" ");
}

const MAKES = [
  ["bash", "make docs prod"],
  ["bash", "make test"],
];

test.each([
  [CLAUDE, json({ permissions: { ask: ["Bash(make docs:*)"], allow: ["Bash(make docs prod)"] } }), "ask allow"],
  [CLAUDE, '\ufeff{\r\n"Permissions": {"Ask": "Bash(make docs *)",}, // ours\r\n}', "ask allow"],
  [CLAUDE, json({ permissions: { deny: ["Bash(make *)"], ask: ["Bash(make docs *)"] } }), "deny deny"],
  [CODEX, 'approval_policy = "untrusted"', "ask ask"],
  [
    ".codex/rules/a.rules",
    '# no\nprefix_rule(\n pattern = ["make", ["docs", "x"]],\n decision = "forbidden")',
    "deny allow",
  ],
  [".codex/rules/a.rules", 'prefix_rule(pattern=["make"], decision="prompt")\nprefix_rule(pattern=["ls"])', "ask ask"],
  [".gemini/settings.json", json({ tools: { exclude: ["run_shell_command(make docs)"] } }), "deny allow"],
  [".gemini/settings.json", json({ tools: { core: ["read_file", "ShellTool(make test)"] } }), "deny allow"],
  [
    ".gemini/policies/a.toml",
    '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "make docs"\ndecision = "ask_user"',
    "ask allow",
  ],
  [".gemini/policies/a.toml", '[[rule]]\ncommandRegex = "doc.*"\ndecision = "deny"', "ask ask"],
  [".codely-cli/settings.json", json({ excludeTools: ["run_shell_command"] }), "deny deny"],
  [".qwen/settings.json", json({ permissions: { ask: ["Bash(make docs *)"] } }), "ask allow"],
  ["opencode.json", json({ permission: { bash: { "*": "ask", "make test": "allow" } } }), "ask allow"],
  [".codeartsdoer/codearts_cli.jsonc", json({ tools: { bash: false } }), "deny deny"],
  [".cursor/cli.json", json({ permissions: { deny: ["Shell(make:docs*)"] } }), "deny allow"],
])("the restrictions in %s hold without trust: %s", async (path, text, expected) => {
  expect(await verdicts({ project: { [path]: text } }, ...MAKES)).toBe(expected);
});

test("OpenCode's rule on what is searched for makes every search ask", async () => {
  const project = { "opencode.json": json({ permission: { grep: { "password*": "deny" } } }) };
  expect(await verdicts({ project }, ["search_file_content", "a.txt"], ["read", "a.txt"])).toBe("ask allow");
});

test("another tool's allows lift no default", async () => {
  const user = { ".config/opencode/opencode.json": json({ permission: { "*": "allow", bash: { "rm *": "ask" } } }) };
  expect(await verdicts({ user }, ["read", ".env"], ["webfetch", "https://example.com"])).toBe("deny ask");
});

test.each([
  [{ project: { [CLAUDE]: json({ permissions: { defaultMode: "plan" } }) } }],
  [{ user: { [CODEX]: 'sandbox_mode = "read-only"' } }],
  [{ user: { [CODEX]: 'sandbox_mode = "raed-only"' } }],
  [{ user: { [CODEX]: 'profile = "p"\nsandbox_mode = "workspace-write"\n[profiles.p]\nsandbox_mode = "read_only"' } }],
  [{ project: { ".gemini/settings.json": json({ general: { defaultApprovalMode: "plan" } }) } }],
])("a read-only mode carries over, and only a flag or the user's own config beats it: %j", async (files) => {
  const { config, notices } = await setting(files).load();
  expect([config.sandbox, notices.map(({ message }) => message).join()]).toEqual([
    "read-only",
    expect.stringContaining("--sandbox workspace-write"),
  ]);
  const writing = { [OWN]: 'sandbox = "workspace-write"' };
  const modeWith = async (more, options?) => (await setting({ ...files, ...more }).load(options)).config.sandbox;
  expect(await modeWith({ project: { ...files.project, ...writing } })).toBe("read-only");
  expect(await modeWith({ user: { ...files.user, ...writing } })).toBe("workspace-write");
  expect(await modeWith({}, { settings: { sandbox: "workspace-write" } })).toBe("workspace-write");
});

test.each([
  [CLAUDE, '{\n"permissions": {"ask": ["Bash"]\n"model": 1}}', 3],
  [CLAUDE, '{\n"permissions": {"defaultMode": "plan" x}}', 2],
  [CLAUDE, '{"hooks": {"PreToolUse": [}}', 1],
  [CLAUDE, '{\n"permissions": {\n"allow": [', 3],
  [CODEX, 'sandbox_mode = "read-only"\nmodel = ', 2],
  [".codex/rules/a.rules", '\nprefix_rule(pattern = WORDS, decision = "forbidden")', 2],
  ["opencode.json", '{"permission": {"edit" "ask"}}', 1],
])("a broken %s that may restrict stops the start, and is named with its line", async (path, text, line) => {
  await expect(setting({ project: { [path]: text } }).load()).rejects.toThrow(`${path}:${line}: `);
});

test("imports = false reads nothing of other tools, and a project needs trust to say so", async () => {
  const user = { [CLAUDE]: json({ permissions: { deny: ["Bash(make *)"] } }) };
  expect(await verdicts({ user: { ...user, [OWN]: "imports = false" } }, ["bash", "make test"])).toBe("allow");
  const { load, trust } = setting({ user, project: { [OWN]: "imports = false" } });
  expect((await load()).config.layers).toHaveLength(1);
  await trust();
  expect((await load()).config).toMatchObject({ imports: false, layers: [] });
});

test("OpenCode's edit: deny binds the lead and its shell, and OpenCode's own agent may override it", async () => {
  const config = { permission: { edit: "deny" }, agent: { fixer: { prompt: "Fix.", permission: { edit: "allow" } } } };
  const { run, root, supervisor } = await harness(
    { lead: [calls("run_shell_command", { command: "node -e \"fs.writeFileSync('a.txt', 'x')\"" }), says("Done.")] },
    { files: { "opencode.json": json(config) }, yes: true },
  );
  await run();
  expect(existsSync(join(root, "a.txt"))).toBe(false);
  const project = await supervisor.project();
  expect(["worker", "fixer"].map((agent) => project.explain("edit", "a.txt", agent).action)).toEqual(["deny", "allow"]);
});
