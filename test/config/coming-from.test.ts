// What docs/coming-from.md says, where no other test has it.
import { expect, test } from "vitest";
import { policyOf } from "../../src/policy/policy.js";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { delegation, harness } from "../support/harness.js";
import { setting } from "./support.js";

const json = JSON.stringify;
const CODEX = ".codex/config.toml";

async function loaded(files) {
  const { load, place, trust } = setting(files);
  await trust();
  const { config, notices, status } = await load();
  const policy = policyOf(config.layers, place);
  const verdicts = (...calls) => calls.map((call) => policy.decide(...call.split(" ")).action).join(" ");
  return { config, status, verdicts, said: notices.map(({ message }) => message).join("\n") };
}

test("wider modes widen nothing, and settings with no effect are named", async () => {
  const claude = { permissions: { defaultMode: "bypassPermissions" }, env: { A: "1" }, model: "opus", statusLine: {} };
  const { config, status, verdicts } = await loaded({
    user: { ".claude/settings.json": json(claude), [CODEX]: 'sandbox_mode = "danger-full-access"' },
  });
  expect([config.sandbox, config.model, verdicts("webfetch https://a.example")]).toEqual([
    "workspace-write",
    undefined,
    "ask",
  ]);
  expect(status).toContainEqual(expect.objectContaining({ detail: "no effect here: env, model, statusLine" }));
});

test.each([
  ['extends = ":workspace"', "workspace-write", "allow allow allow allow"],
  ['extends = ":read-only"', "read-only", "allow allow allow allow"],
  ['extends = "mine"', "read-only", "allow allow allow allow"],
  ['filesystem = { ":minimal" = "read", "~/notes" = "deny" }', "read-only", "allow allow allow allow"],
  ['filesystem.":workspace_roots" = { src = "write" }', "workspace-write", "allow deny allow deny"],
  ['filesystem.":project_roots" = { "." = "write", "**/*.db" = "none" }', "workspace-write", "allow allow deny deny"],
])("a Codex permission profile holds: %s", async (profile, sandbox, expected) => {
  const toml = `default_permissions = "mine"\n[permissions.mine]\n${profile}`;
  const { config, verdicts } = await loaded({ user: { [CODEX]: toml } });
  expect([config.sandbox, verdicts("edit src/a", "edit b", "read x/c.db", "edit x/c.db")]).toEqual([sandbox, expected]);
  expect(verdicts("read ~/notes/a")).toBe(profile.includes("notes") ? "deny" : "ask");
});

test("Gemini's tools.core denies the web and edits, and leaves reading on", async () => {
  const { verdicts } = await loaded({ project: { ".gemini/settings.json": json({ tools: { core: ["glob"] } }) } });
  expect(verdicts("read a", "edit a", "bash ls", "webfetch https://a.example", "websearch a")).toBe(
    "allow deny deny deny deny",
  );
});

test("a server that needs VS Code's inputs is left out, with the remedy", async () => {
  const server = (key) => ({ command: "serve", env: { KEY: key } });
  const { config, said } = await loaded({
    project: { ".vscode/mcp.json": json({ servers: { a: server("${input:key}"), b: server("${env:KEY}") } }) },
  });
  expect(config.mcp_servers).toEqual({ b: server("${KEY}") });
  expect(said).toMatch(/"a" is ignored.*\$\{env:NAME\}/);
});

test("a project's OpenCode agent cannot override your rules, and what is not loaded is named", async () => {
  const agent = { fixer: { prompt: "Fix.", permission: { edit: "allow" } } };
  const { supervisor } = await harness(
    {},
    {
      root: folder({
        "opencode.json": json({ agent, instructions: ["https://a.example/rules.md"] }),
        ".opencode/plugins/a.js": "",
        ".opencode/tools/a.js": "",
        ".claude/output-styles/a.md": "",
      }),
      homeFiles: {
        ".config/opencode/opencode.json": json({ permission: { edit: "deny" } }),
        ".gemini/extensions/a/gemini-extension.json": "{}",
      },
    },
  );
  const project = await supervisor.project();
  expect(project.explain("edit", "a.txt", "fixer").action).toBe("deny");
  const { entries, notices } = await project.status();
  expect(entries.flatMap(({ name, notLoaded }) => (notLoaded ? name : []))).toEqual([
    "claude output-styles",
    "opencode plugins",
    "opencode tools",
    "gemini extensions",
  ]);
  expect(notices).toContainEqual(expect.objectContaining({ message: expect.stringContaining("not fetched") }));
});

test("CodeArts' read: false does not stop cat, and an @name further in is left to the lead", async () => {
  const files = {
    ".codeartsdoer/agents/blind.md": "---\ndescription: Helps\ntools:\n  read: false\n---\nHelp.",
    a: "seen",
  };
  const { run, model } = await harness(
    {
      lead: [callsAll(delegation("blind")), says("Done.")],
      blind: [calls("run_shell_command", { command: "cat a" }), says("Done.")],
    },
    { root: folder(files) },
  );
  await run("Have @blind look.");
  expect(model.requests("lead")[0].userTexts.join()).toContain("named the agent blind: delegate");
  expect(model.toolResults("blind")[0]).toMatch(/^seen/);
});

test("a read-only role stays so when the run's mode is widened", async () => {
  const { open, model } = await harness(
    { explorer: [calls("write_file", { path: "a", content: "" }), says("Done.")] },
    { root: folder() },
  );
  const run = await open();
  run.setSandbox("danger-full-access");
  await run.delegate({ agent: "explorer", task: "Go." });
  expect(model.toolResults("explorer")[0]).toMatch(/^Refused/);
});
