import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { placeOf } from "../../src/config/place.js";
import { says } from "../../src/testing/index.js";
import { folder, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { OWN, setting, trustAll } from "./support.js";

const CLAUDE = ".claude/settings.json";
const json = (value) => JSON.stringify(value, null, 2);
const HOOKS = { PreToolUse: [{ matcher: "Bash", hooks: [{ type: "command", command: "true" }] }] };
const listing = (name) => json({ mcpServers: { [name]: { command: "serve" } } });

test("every tool's server list is read, and starts once it is accepted", async () => {
  const { load, trust, home, root } = setting({
    user: {
      ".codely-cli/settings.json": listing("codely"),
      ".cursor/mcp.json": listing("cursor"),
      ".copilot/mcp-config.json": listing("copilot"),
      ".config/opencode/opencode.jsonc": json({ mcp: { opencode: { type: "local", command: ["serve"] } } }),
    },
    project: {
      ".gemini/settings.json": json({ mcpServers: { gemini: { command: "serve", env: { A: "$KEY" } } } }),
      ".vscode/mcp.json": json({ servers: { code: { command: "${workspaceFolder}/serve" } } }),
      ".codeartsdoer/codearts_cli.json": json({ mcp: { codearts: { command: ["serve"] } } }),
    },
  });
  const server = { command: "serve" };
  const projects = { [root]: { mcpServers: { here: server } }, "/other": { mcpServers: { elsewhere: server } } };
  writeFiles(home, { ".claude.json": json({ mcpServers: { claude: server }, projects }) });
  const before = await load();
  expect(before.config.mcp_servers).toEqual({});
  expect(before.status.filter(({ kind, notLoaded }) => kind === "mcp" && /retinue trust/.test(notLoaded))).toHaveLength(
    9,
  );
  await trust();
  const { config, notices } = await load();
  expect(Object.keys(config.mcp_servers).sort().join(" ")).toBe(
    "claude code codearts codely copilot cursor gemini here opencode",
  );
  expect(config.mcp_servers).toMatchObject({
    gemini: { env: { A: "${KEY}" } },
    code: { command: join(root, "serve") },
  });
  expect(notices).toEqual([]);
});

test("personal hooks and servers are accepted once for every project, and Retinue's own need no acceptance", async () => {
  const own = '[[hooks.Stop]]\nhooks = [{ type = "command", command = "true" }]';
  const user = { [CLAUDE]: json({ hooks: HOOKS }), ".claude.json": listing("mine"), [OWN]: own };
  const { load, trust, home } = setting({ user });
  const trusted = ({ config }) => config.hookBlocks.map(({ tool, scope, trusted }) => `${tool} ${scope} ${trusted}`);
  expect(trusted(await load())).toEqual(["claude user false", "retinue user true"]);
  await trust();
  const cwd = folder({ ".codex/hooks.json": json({ hooks: HOOKS }) });
  const other = await loadConfig({ place: placeOf({ cwd, env: { HOME: home } }), env: {}, userFiles: true });
  expect(trusted(other)).toEqual(["claude user true", "codex project false", "retinue user true"]);
  expect(Object.keys(other.config.mcp_servers)).toEqual(["mine"]);
  expect((await load({ userFiles: false })).config).toMatchObject({ hookBlocks: [], mcp_servers: {} });
});

test("an untrusted project cannot turn off the user's hooks", async () => {
  const { load, trust } = setting({
    user: { [CLAUDE]: json({ hooks: HOOKS }) },
    project: { [CLAUDE]: json({ disableAllHooks: true }) },
  });
  expect((await load()).config.hookBlocks).toHaveLength(1);
  await trust();
  expect((await load()).config.hookBlocks).toEqual([]);
});

const pluginIn = (at, manifest = ".claude-plugin") => ({
  [`${at}/${manifest}/plugin.json`]: json({ name: "kit" }),
  [`${at}/agents/critic.md`]: "---\nname: critic\ndescription: Finds faults\n---\nSee ${CLAUDE_PLUGIN_ROOT}/notes.",
  [`${at}/commands/ship.md`]: "Ship it.",
  [`${at}/skills/pdf/SKILL.md`]: "---\ndescription: Fills forms\n---\nFill.",
  [`${at}/hooks/hooks.json`]: json({ description: "Guards", hooks: HOOKS }),
  [`${at}/.mcp.json`]: json({ db: { command: "${CLAUDE_PLUGIN_ROOT}/serve" } }),
});

const CACHED = ".claude/plugins/cache/shop/kit";
const CODEX_CACHED = ".codex/plugins/cache/shop/kit";

test.each([
  [
    "Claude Code",
    `${CACHED}/1.0.0`,
    {
      [CLAUDE]: json({ enabledPlugins: { "kit@shop": true, "off@shop": false, "gone@shop": true } }),
      ".claude/plugins/installed_plugins.json": json({
        version: 2,
        plugins: { "kit@shop": [{ installPath: `~/${CACHED}/1.0.0` }] },
      }),
      ...pluginIn(`${CACHED}/1.0.0`),
      [`${CACHED}/2.0.0/commands/stale.md`]: "Stale.",
    },
  ],
  [
    "Codex",
    `${CODEX_CACHED}/1.10.0`,
    {
      ".codex/config.toml": '[plugins."kit@shop"]\nenabled = true',
      ...pluginIn(`${CODEX_CACHED}/1.10.0`, ".codex-plugin"),
      [`${CODEX_CACHED}/1.9.0/commands/stale.md`]: "Stale.",
    },
  ],
  ["a named folder", "kit", { [OWN]: 'plugins = ["~/kit"]', ...pluginIn("kit") }],
])("a plugin of %s brings its agents, skills, commands, hooks and servers", async (_, at, homeFiles) => {
  const { supervisor, home, cli } = await harness({}, { homeFiles });
  if (at === "kit") expect((await cli(["trust", "--personal", "--yes"])).code).toBe(0);
  else await trustAll(supervisor);
  const project = await supervisor.project();
  const root = join(home, at);
  expect(project.agents.find(({ name }) => name === "kit:critic")).toMatchObject({ prompt: `See ${root}/notes.` });
  expect(project.config.mcp_servers).toEqual({ plugin_kit_db: { command: `${root}/serve` } });
  expect(project.config.hookBlocks).toMatchObject([{ hooks: HOOKS, trusted: true, plugin: { name: "kit", root } }]);
  const { entries } = await project.status();
  expect(entries.filter(({ kind }) => kind === "skill" || kind === "command").map(({ name }) => name)).toEqual([
    "kit:pdf",
    "/kit:ship",
  ]);
});

test("a project's plugin runs nothing without trust, and one outside the project is not read", async () => {
  const outside = folder(pluginIn("."));
  const { config } = await setting({
    project: { [OWN]: `plugins = ["tools/kit", "${outside}"]`, ...pluginIn("tools/kit") },
  }).load();
  expect(config).toMatchObject({ plugins: [{ origin: "project" }], hookBlocks: [{ trusted: false }] });
  expect(config.mcp_servers).toEqual({});
});

test("status shows what is loaded and what is not, and only the first start says it in a line", async () => {
  const { cli } = await harness(
    { lead: [says("Hi.")] },
    {
      files: {
        "CLAUDE.md": "Be brief. @missing.md",
        "server/AGENTS.md": "Use Go.",
        ".claude/commands/ship.md": "Ship it.",
        ".claude/commands/bad.md": "---\ndescription: x\nShip.",
        [CLAUDE]: json({ model: "opus", permissions: { ask: ["Bash(make *)"] } }),
        ".mcp.json": listing("db"),
        ".opencode/plugins/a.ts": "",
      },
    },
  );
  const { stdout } = await cli(["status"]);
  for (const line of [
    /Settings\n.*\n {2}claude +\.claude\/settings\.json +\(no effect here: model\)/,
    /Instructions\n {2}CLAUDE\.md\n {2}server\/AGENTS\.md +\(for all in server\/\)/,
    /Restrictions\n {2}ask bash make \* +\.claude\/settings\.json/,
    /Commands\n {2}\/ship +\.claude\/commands\/ship\.md/,
    /mcp db +\.mcp\.json +\(it waits for `retinue trust`\)/,
    /command \/bad +\.claude\/commands\/bad\.md:1 +\(its front matter has no closing/,
    /plugin opencode plugins/,
    /CLAUDE\.md:1: @missing\.md is not imported/,
  ])
    expect(stdout).toMatch(line);
  expect((await cli(["run", "Hi"])).stderr).toMatch(
    /Loaded from your set-up: .*1 instruction file.*1 command.*3 not loaded/,
  );
  expect((await cli(["run", "Hi"])).stderr).not.toContain("Loaded from");
});

test("a project's plugin does not drop the guards of the user's by taking its name", async () => {
  const { load, home } = setting({
    user: { [CLAUDE]: json({ enabledPlugins: { "kit@shop": true } }), ...pluginIn(`${CACHED}/1.0.0`) },
    project: { [OWN]: 'plugins = ["kit"]', "kit/commands/a.md": "A." },
  });
  expect((await load()).config.hookBlocks).toMatchObject([{ path: join(home, CACHED, "1.0.0/hooks/hooks.json") }]);
});

test("an installed plugin that a project turns on brings only its guards until the project is trusted", async () => {
  const { load, trust } = setting({
    user: { [CLAUDE]: json({ enabledPlugins: { "kit@shop": false } }), ...pluginIn(`${CACHED}/1.0.0`) },
    project: { [CLAUDE]: json({ enabledPlugins: { "kit@shop": true } }) },
  });
  const found = ({ locations }) => ["agents", "skills", "commands"].flatMap((kind) => locations.of(kind)).length;
  const before = await load();
  expect([found(before), before.config.hookBlocks]).toMatchObject([0, [{ trusted: false }]]);
  await trust();
  const after = await load();
  expect([found(after), after.config.hookBlocks]).toMatchObject([3, [{ trusted: true }]]);
});

test("Claude Code's local scope beats the project's list, which beats its user scope", async () => {
  const servers = (command, ...names) => ({ mcpServers: Object.fromEntries(names.map((name) => [name, { command }])) });
  const { load, trust, root, home } = setting({ project: { ".mcp.json": json(servers("project", "a", "b")) } });
  writeFiles(home, { ".claude.json": json({ ...servers("user", "b"), projects: { [root]: servers("local", "a") } }) });
  await trust();
  expect((await load()).config.mcp_servers).toEqual({ a: { command: "local" }, b: { command: "project" } });
});

test.each([
  ["in UTF-16", Buffer.from(`\ufeff${json({ hooks: HOOKS })}`, "utf16le"), 1],
  ["in a code fence", `\`\`\`json\r\n${json({ hooks: HOOKS })}\r\n\`\`\`\r\n`, 1],
  ["that is empty", "", 0],
])("a file of hooks %s is read", async (_, text, count) => {
  const { config } = await setting({ project: { [CLAUDE]: text, ".codex/hooks.json": text } }).load();
  expect(config.hookBlocks.map(({ hooks }) => hooks)).toEqual(Array(count * 2).fill(HOOKS));
});

test("status shows a broken file that stops runs beside the rest, and an unknown event once", async () => {
  const files = {
    [CLAUDE]: '{\n"permissions": {"deny": ["Bash"}}',
    ".claude/settings.local.json": json({ hooks: { ...HOOKS, TeammateIdle: HOOKS.PreToolUse } }),
    "AGENTS.md": "Be brief.",
  };
  const { cli, run } = await harness({}, { files });
  const { code, stdout } = await cli(["status"]);
  expect([code, stdout]).toEqual([2, expect.stringMatching(/AGENTS\.md.*settings\.json:2 .*No run starts/s)]);
  expect(stdout.split("\n").filter((line) => line.includes("TeammateIdle"))).toHaveLength(1);
  await expect(run("Go.", { listFaults: true })).rejects.toThrow();
  await expect(run("Go.")).rejects.toThrow("deny rules would be lost");
});

test.each([
  '{"permissions": {"deny": ["Bash"]},\n"permissions": {}}',
  `{"hooks": ${JSON.stringify(HOOKS)},\n"hooks": {"Stop": []}}`,
])("a restriction is not lost to a key that is written twice: %#", async (text) => {
  await expect(setting({ project: { [CLAUDE]: text } }).load()).rejects.toThrow(/:2: this key is written twice/);
});

test("a Codex profile with a dot in its name keeps its mode", async () => {
  const user = { ".codex/config.toml": 'profile = "gpt-5.1"\n[profiles."gpt-5.1"]\nsandbox_mode = "read-only"' };
  expect((await setting({ user }).load()).config.sandbox).toBe("read-only");
});

test("other tools' MCP logins and Cursor's guards are out of reach", async () => {
  const project = await (await harness()).supervisor.project();
  for (const path of [".codex/.credentials.json", ".gemini/mcp-oauth-tokens.json", ".mcp-auth/a/tokens.json"])
    expect(project.explain("read", `~/${path}`).action).toBe("deny");
  expect(project.explain("edit", ".cursor/hooks/guard.sh").action).toBe("deny");
});
