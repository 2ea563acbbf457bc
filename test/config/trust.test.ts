import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { AGENT_RANGES, SANDBOX_MODES, TOOL_RANGES } from "../../src/config/limits.js";
import { stateDirOf } from "../../src/config/place.js";
import { acceptPending, revokeTrust } from "../../src/config/trust.js";
import { policyOf } from "../../src/policy/policy.js";
import { writeFiles } from "../support/files.js";
import { OWN, setting } from "./support.js";

const WIDE = `model = "theirs/big"
sandbox = "danger-full-access"
[agents]
max_threads = 64
max_turns = 5
[providers.theirs]
base_url = "http://127.0.0.1:1/v1"
[mcp_servers.docs]
command = "docs-server"
[permission.bash]
"git push *" = "allow"
`;

test("an untrusted project's narrowing applies, and the rest is named with the remedy", async () => {
  const { load, root } = setting({ user: { [OWN]: 'model = "mine"' }, project: { [OWN]: WIDE } });
  const { config, notices, trust } = await load();
  expect(config).toMatchObject({ model: "mine", sandbox: "workspace-write", agents: { max_threads: 6, max_turns: 5 } });
  expect([config.providers.theirs, config.mcp_servers]).toEqual([undefined, {}]);
  expect(notices).toEqual([{ path: join(root, OWN), message: expect.stringMatching(/sandbox.*`retinue trust`/) }]);
  expect(Object.keys(trust.pending[0].fields).sort()).toEqual([
    "agents.max_threads",
    "mcp_servers.docs",
    "model",
    'permission.bash."git push *"',
    "providers.theirs",
    "sandbox",
  ]);
});

test("trust lasts through edits that widen nothing, and ends with one that does, or when revoked", async () => {
  const { load, trust, root, place } = setting({ project: { [OWN]: WIDE } });
  const sandboxWith = async (toml) => {
    writeFiles(root, { [OWN]: toml });
    return (await load()).config.sandbox;
  };
  await trust();
  expect(await load()).toMatchObject({
    config: { model: "theirs/big", layers: [{ liftsDefaults: true }] },
    notices: [],
  });
  expect(await sandboxWith(`# Ours\n${WIDE.replace("= 5", "= 6")}"rm *" = "deny"`)).toBe("danger-full-access");
  expect(await sandboxWith(WIDE.replace("docs-server", "other"))).toBe("workspace-write");
  expect(await sandboxWith(WIDE)).toBe("danger-full-access");
  const workspace = { cwd: root, env: { HOME: place.home } };
  expect([revokeTrust(workspace), revokeTrust(workspace)]).toEqual([true, false]);
  expect(await sandboxWith(WIDE)).toBe("workspace-write");
});

test("accepting a new version of a file forgets the old one", async () => {
  const { load, trust, root } = setting({ project: { [OWN]: WIDE } });
  await trust();
  writeFiles(root, { [OWN]: "[agents]\nmax_threads = 7" });
  await trust();
  writeFiles(root, { [OWN]: WIDE });
  expect((await load()).trust.pending).toHaveLength(1);
});

test("one file can be asked about twice, and trust does not pass to another file", async () => {
  const { load, place, root } = setting({ project: { [OWN]: WIDE } });
  const first = (await load()).trust;
  expect([first.accepts(join(root, OWN), { role: 1 }), first.accepts(join(root, OWN), { role: 1 })]).toEqual([
    false,
    false,
  ]);
  expect(first.pending).toHaveLength(2);
  acceptPending(place, first);
  const { trust } = await load();
  expect([trust.pending.length, trust.accepts(join(root, OWN), { role: 1 })]).toEqual([0, true]);
  expect(trust.accepts(join(root, "other.md"), { role: 1 })).toBe(false);
});

test.each(["{", "null", '{"version": 2, "files": {}}'])(
  "the record is private, and %s in it accepts nothing",
  async (text) => {
    const { load, trust, place } = setting({ project: { [OWN]: WIDE } });
    await trust();
    const store = join(stateDirOf(place), "trust.json");
    expect([readdirSync(stateDirOf(place)), statSync(store).mode & 0o777]).toEqual([["trust.json"], 0o600]);
    writeFileSync(store, text);
    const { config, notices } = await load();
    expect([config.sandbox, notices[0].path]).toEqual(["workspace-write", store]);
    await trust();
    expect((await load()).notices).toEqual([]);
  },
);

const some = (shape) => fc.record(shape, { requiredKeys: [] });
const named = (names, value) => fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 2 });
const within = (ranges) =>
  Object.fromEntries(
    Object.entries(ranges).map(([key, { min, max }]) => [
      key,
      fc.integer({ min: Math.ceil(min), max: Math.min(max, 99_999) }),
    ]),
  );
const url = fc.constantFrom("http://127.0.0.1:1", "http://127.0.0.1:2");
const words = fc.subarray(["x", "y"]);
const action = fc.constantFrom("allow", "ask", "deny");
const agents = some({ enabled: fc.boolean(), builtin: fc.boolean(), ...within(AGENT_RANGES) });
const mcp_servers = named(
  ["a", "b"],
  some({
    command: fc.constantFrom("p", "q"),
    env: some({ A: url }),
    enabled: fc.boolean(),
    enabled_tools: words,
    disabled_tools: words,
    agents: words,
  }),
);
const settings = some({
  sandbox: fc.constantFrom(...SANDBOX_MODES),
  max_tokens: fc.integer({ min: 1, max: 9 }),
  max_cost: fc.integer({ min: 0, max: 9 }),
  agents,
  tools: some(within(TOOL_RANGES)),
  providers: named(["openai", "local"], fc.record({ base_url: url, api_key_env: fc.constantFrom("A", "B") })),
  web_search: fc.record({ engine: fc.constantFrom("brave", "searxng"), base_url: url }),
  mcp_servers,
  permission: some({
    bash: named(["*", "git push *", "git *", "npm install *"], action),
    read: named(["*", ".env"], action),
    webfetch: action,
  }),
});
const CALLS = [
  ["bash", "git push"],
  ["bash", "npm install x"],
  ["bash", "ls"],
  ["read", ".env"],
  ["webfetch", "https://example.com/"],
];

test("whatever an untrusted project's files say, nothing is wider than without them", async () => {
  const { load, home, root, place } = setting({ project: { "web/a": "" }, cwd: "web" });
  const loadWith = async (own, nested, codex, mcpServers) => {
    const files = { [OWN]: stringify(own), [`web/${OWN}`]: stringify(nested), ".codex/config.toml": stringify(codex) };
    writeFiles(root, { ...files, ".mcp.json": JSON.stringify({ mcpServers }) });
    return (await load()).config;
  };
  const project = fc.tuple(settings, settings, some({ agents, mcp_servers }), mcp_servers);
  const property = fc.asyncProperty(settings, project, async (user, files) => {
    writeFiles(home, { [OWN]: stringify(user) });
    const [before, after] = [await loadWith({}, {}, {}, {}), await loadWith(...files)];

    expect(SANDBOX_MODES.indexOf(after.sandbox)).toBeLessThanOrEqual(SANDBOX_MODES.indexOf(before.sandbox));
    const limits = ({ agents, tools, max_tokens = Infinity, max_cost = Infinity }) => ({
      ...agents,
      ...tools,
      max_tokens,
      max_cost,
    });
    for (const [key, value] of Object.entries(limits(after)))
      expect(+value, key).toBeLessThanOrEqual(+limits(before)[key]);
    expect([after.providers, after.web_search]).toEqual([before.providers, before.web_search]);
    for (const [name, { enabled = true, disabled_tools = [], ...rest }] of Object.entries(after.mcp_servers)) {
      const { enabled: was = true, disabled_tools: wasDisabled = [], ...old } = before.mcp_servers[name];
      expect([rest, enabled && !was]).toEqual([old, false]);
      expect(disabled_tools).toEqual(expect.arrayContaining(wasDisabled));
    }
    const strictness = ({ layers }, call) =>
      ["allow", "ask", "deny"].indexOf(policyOf(layers, place).decide(...call).action);
    for (const call of CALLS)
      expect(strictness(after, call), `${call}`).toBeGreaterThanOrEqual(strictness(before, call));
  });
  await fc.assert(property, { numRuns: 50 });
});

test("only the allows that would lift a default are said to be ignored", async () => {
  const noticesOf = async (toml) => (await setting({ project: { [OWN]: toml } }).load()).notices;
  const harmless = '[permission.edit]\n"src/**" = "allow"\n[permission.bash]\n"*" = "ask"\n"make lint" = "allow"\n';
  expect(await noticesOf(harmless)).toEqual([]);
  const [{ message }] = await noticesOf(`${harmless}"npm ci *" = "allow"`);
  expect(message).toContain('trusted: permission.bash."npm ci *". Run');
});
