import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { placeOf } from "../../src/config/place.js";
import { folder } from "../support/files.js";
import { configOf, OWN, setting } from "./support.js";

test("with no files the defaults apply, without a notice", async () => {
  const { config, notices } = await setting().load();
  expect(config).toMatchObject({
    sandbox: "workspace-write",
    agents: { enabled: true, max_threads: 6, max_depth: 1, job_max_runtime_seconds: 1800, stall_seconds: 300 },
    tools: { command_timeout_seconds: 300, max_result_bytes: 32_768 },
    layers: [],
  });
  expect(notices).toEqual([]);
});

test("the project beats the user, RETINUE_MODEL the project, and given settings all", async () => {
  const { load } = setting({
    user: { [OWN]: 'model = "user"\n[agents]\nmax_threads = 9\nmax_turns = 50' },
    project: { [OWN]: 'model = "project"\n[agents]\nmax_threads = 3' },
  });
  expect((await load()).config).toMatchObject({ model: "project", agents: { max_threads: 3, max_turns: 50 } });
  const env = { RETINUE_MODEL: "variable" };
  const unset = await load({ env, settings: { model: undefined, agents: { max_threads: undefined } } });
  expect(unset.config).toMatchObject({ model: "variable", agents: { max_threads: 3 } });
  const flagged = await load({ env, settings: { model: "flag", agents: { max_threads: 40 } } });
  expect(flagged.config).toMatchObject({ model: "flag", agents: { max_threads: 40 } });
});

test("a folder between the root and the current one adds its settings, the nearest last", async () => {
  const { load } = setting({
    project: { [OWN]: 'model = "root"\nmax_tokens = 9', [`web/${OWN}`]: 'model = "web"', "web/src/a": "" },
    cwd: "web/src",
  });
  expect((await load()).config).toMatchObject({ model: "web", max_tokens: 9 });
});

test("each source's rules are a layer of their own", async () => {
  const { load, home, root } = setting({
    user: { [OWN]: '[permission.bash]\n"npm install *" = "allow"' },
    project: { [OWN]: '[permission]\nwebfetch = "deny"' },
  });
  const { config } = await load({ settings: { permission: { edit: "ask" } } });
  expect(config.layers).toMatchObject([
    { source: join(home, OWN), liftsDefaults: true, rules: [{ key: "bash", pattern: "npm install *" }] },
    { source: join(root, OWN), liftsDefaults: false, rules: [{ key: "webfetch", pattern: "*", action: "deny" }] },
    { liftsDefaults: true, rules: [{ key: "edit", action: "ask" }] },
  ]);
});

test("without userFiles, neither the user's files nor their trust are read", async () => {
  const { load, trust } = setting({
    user: { [OWN]: 'model = "user"', ".codex/config.toml": "[agents]\nmax_threads = 2" },
    project: { [OWN]: 'sandbox = "danger-full-access"' },
  });
  await trust();
  const { config, notices } = await load({ userFiles: false });
  expect(config).toMatchObject({ sandbox: "workspace-write", agents: { max_threads: 6 } });
  expect(config.model).toBeUndefined();
  expect(notices[0].message).toContain("userConfig");
});

test("in the home folder, the user's files are not read again as a project's", async () => {
  const HOME = folder({ [OWN]: 'model = "mine"\n[permission]\nbash = "allow"' });
  const options = { place: placeOf({ cwd: HOME, env: { HOME } }), env: {} };
  const { config, notices } = await loadConfig({ ...options, userFiles: true });
  // The user's rules, once, and the default that asks before acting on a whole home folder.
  expect([config.layers.length, notices]).toEqual([2, []]);
  expect((await loadConfig({ ...options, userFiles: false })).config.model).toBeUndefined();
});

test("a server that is defined again gets none of the old one's secrets, and a partial entry adjusts it", async () => {
  const { load } = setting({
    user: { [OWN]: '[mcp_servers.a]\ncommand = "x"\nenv = { TOKEN = "t" }\n[mcp_servers.b]\ncommand = "y"' },
  });
  const mcp_servers = { a: { command: "z" }, b: { agents: ["scout"] }, c: { enabled: false } };
  expect((await load({ settings: { mcp_servers } })).config.mcp_servers).toEqual({
    a: { command: "z" },
    b: { command: "y", agents: ["scout"] },
  });
});

test("the user can switch off a server that a trusted project defines, and is told of one left unfinished", async () => {
  const { load, trust } = setting({
    user: { [OWN]: '[mcp_servers.a]\nenabled = false\n[mcp_servers.b]\nargs = ["-v"]' },
    project: { ".mcp.json": '{"mcpServers": {"a": {"command": "x"}}}' },
  });
  await trust();
  const { config, notices } = await load();
  expect(config.mcp_servers).toEqual({ a: { command: "x", enabled: false } });
  expect(notices).toMatchObject([{ message: expect.stringContaining('"b" is ignored') }]);
});

test("Brave needs only its name", async () => {
  expect((await configOf('[web_search]\nengine = "brave"')).web_search).toEqual({
    engine: "brave",
    base_url: "https://api.search.brave.com/res/v1",
    api_key_env: "BRAVE_API_KEY",
  });
});

test("a file with a BOM, CRLF and stray spaces loads like a clean one", async () => {
  const saved = await configOf('\uFEFFmodel = " café " \r\n\r\n  [ agents ]\r\n\tmax_threads = 2\r\n');
  expect(saved).toEqual(await configOf('model = "café"\n[agents]\nmax_threads = 2\n'));
});
