import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkSettings } from "../../src/config/schema.js";
import { faultOf, OWN, setting } from "./support.js";

test.each([
  ['\nmodle = "x"', ':2: modle is not a setting. Did you mean "model"?'],
  ["# max_thread = 1\n[agents]\nmax_thread = 2", ':3: agents.max_thread is not a setting. Did you mean "max_threads"?'],
  ["max_threads = 2", ":1: max_threads is not a setting. It belongs under [agents]."],
  ['[agents]\nmodel = "x"', ":2: agents.model is not a setting. It belongs above the first [table]."],
  ['sandbox_mode = "read-only"', ':1: sandbox_mode is not a setting. Did you mean "sandbox"?'],
  ['[agents]\nmax_threads = "4"', ":2: agents.max_threads must be a whole number from 1 to 1024, without quotes."],
  ["[agents]\nmax_depth = 2", ":2: agents.max_depth must be a whole number from 0 to 1, not 2. Subagents never"],
  ["[tools]\ncommand_timeout_seconds = inf", ":2: tools.command_timeout_seconds must be a number from"],
  ['sandbox = "readonly"', '"danger-full-access". Did you mean "read-only"?'],
  ['[permission.bash]\n"ls *" = "allow"\n"rm *" = "deyn"', ':3: permission.bash."rm *" must be "allow" or "ask" or'],
  ['[permissions.bash]\n"rm *" = "deny"', ':1: permissions is not a setting. Did you mean "permission"?'],
  ['[permission.Bash]\n"rm *" = "deny"', ':1: permission.Bash is not a tool. Did you mean "bash"?'],
  ['[permission.write]\n"*" = "deny"', 'Did you mean "edit"?'],
  ['[permission]\n"git push *" = "deny"', ':2: permission."git push *" is not a tool. Patterns go under a tool\'s'],
  ['[permission.read]\nsecrets.txt = "deny"', ":2: permission.read.secrets must be"],
  ['[providers.local]\napi = "chat"', ":1: providers.local needs a base_url"],
  ['[providers.local]\nbase_url = "localhost:8080"', ":2: providers.local.base_url must be an address"],
  ['[mcp_servers.a]\ncommand = "x"\nargs = "-v"', ":3: mcp_servers.a.args must be a list"],
  ['[web_search]\nengine = "searxng"', ":1: web_search needs the base_url"],
  ['model = "x"\nsandbox = read-only', ":2: not valid TOML"],
  ["model = “x”", "curly quotes"],
  ['[permission.bash]\n"git\u00a0push *" = "deny"', "no-break space"],
  [Buffer.from('[permission.read]\n"caf\xe9" = "deny"', "latin1"), ": not UTF-8 text"],
  [Buffer.from('model = "x"', "utf16le"), ": not UTF-8 text"],
])("%j is refused with its place and remedy", async (toml, expected) => {
  const { load, home } = setting({ user: { [OWN]: toml } });
  const error = await faultOf(load());
  expect(error.code).toBe("invalid_config");
  expect(error.message).toContain(expected);
  expect(error.message).toContain(join(home, OWN));
});

test.each(['api_key = "sk-plum42"', 'api_key_env = "sk-plum42"', "api_key = sk-plum42"])(
  "a key written as %s is refused and not repeated",
  async (line) => {
    const { message } = await faultOf(setting({ user: { [OWN]: `[providers.openai]\n${line}` } }).load());
    expect(message).toContain("config.toml:2:");
    expect(message).not.toContain("plum42");
  },
);

test("a folder or an outsize file in the config's place is named", async () => {
  await expect(setting({ project: { [`${OWN}/x`]: "" } }).load()).rejects.toThrow("not a file");
  await expect(setting({ project: { [OWN]: "#".repeat(5_000_000) } }).load()).rejects.toThrow("larger than 4 MB");
});

test("given settings and OPENAI_BASE_URL are checked too", async () => {
  const { load } = setting();
  await expect(load({ settings: { agents: { max_threads: 0 } } })).rejects.toThrow("agents.max_threads must be");
  await expect(load({ env: { OPENAI_BASE_URL: "localhost:8080" } })).rejects.toThrow("OPENAI_BASE_URL must be");
});

test("any value in any section is either kept or explained", () => {
  const section = fc.constantFrom("model", "agents", "providers", "permission", "mcp_servers", "web_search", "models");
  fc.assert(
    fc.property(section, fc.jsonValue({ maxDepth: 4 }), (key, value) => {
      const { settings, problems } = checkSettings({ [key]: value });
      expect(key in settings).toBe(problems.length === 0);
      for (const { message } of problems) expect(message).toMatch(/^(must|is not)/);
    }),
    { numRuns: 300 },
  );
});
