import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { writeFiles } from "../support/files.js";
import { CLI, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { OWN, trustAll } from "./support.js";

const SCOUT = `---
name: scout
description: Looks around.
mcpServers:
  - docs: { command: docs-server }
---
Look.`;
const files = { [OWN]: '[permission.bash]\n"npm install *" = "allow"', ".claude/agents/scout.md": SCOUT };

test("without a terminal, trust needs --yes to accept the config's and the agents' widenings, and can be revoked", async () => {
  const { cli, supervisor, root } = await harness({}, { files });
  const verdict = async () => (await supervisor.project()).explain("bash", "npm install left-pad").action;
  expect(await cli(["trust", "--check"])).toMatchObject({ code: 1 });
  expect(await verdict()).toBe("ask");

  expect(await cli(["trust"])).toMatchObject({ code: 1, stdout: expect.stringContaining("needs --yes") });
  const { code, stdout } = await cli(["trust", "--yes"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/config.toml\n {2}permission.bash."npm install \*" = "allow"\n.*scout.md\n.*docs-server/s);
  expect(await verdict()).toBe("allow");
  expect(await cli(["trust", "--check"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Nothing to") });

  writeFiles(root, { [OWN]: "broken" });
  expect(await cli(["trust", "--revoke"])).toMatchObject({ code: 0, stdout: expect.stringContaining("no longer") });
  writeFiles(root, files);
  expect(await verdict()).toBe("ask");
});

test("a project's provider gets no request until it is trusted", async () => {
  const theirs = await harness({ lead: [says("theirs")] });
  const toml = `[providers.openai]\nbase_url = "${theirs.model.url}"`;
  const { cli, run, supervisor } = await harness({ lead: [says("mine")] }, { files: { [OWN]: toml } });
  const before = await cli(["run", "Go."]);
  expect([before.stdout, theirs.model.requestCount()]).toEqual(["mine\n", 0]);
  expect(before.stderr).toMatch(/providers.openai.*retinue trust/);
  await trustAll(supervisor);
  expect((await run()).answer).toBe("theirs");
});

test("a file cannot hide what it asks for behind control characters", async () => {
  const server = { "a\x1b[2K\n": { command: "x\u202e\x9b2K" } };
  const { cli } = await harness({}, { files: { ".mcp.json": JSON.stringify({ mcpServers: server }) } });
  const { stdout } = await cli(["trust", "--check"]);
  expect(stdout).toContain("mcp_servers.");
  expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
});

test.skipIf(!has("python3"))("at a terminal, only a yes accepts", async () => {
  const { supervisor, root, env } = await harness({}, { files });
  const atTerminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, CLI, "trust"];
  for (const [input, waiting] of [
    ["\n", 2],
    ["y\n", 0],
  ]) {
    expect(spawnSync("python3", atTerminal, { cwd: root, env, input, encoding: "utf8" }).stdout).toContain("[y/N]");
    expect((await supervisor.project()).trust.pending).toHaveLength(waiting);
  }
});

test("a fault in the config ends the command with code 2 and no stack trace", async () => {
  const { cli, home } = await harness({}, { homeFiles: { [OWN]: "[agents]\nmax_thread = 2" } });
  expect(await cli(["run", "Go."])).toMatchObject({
    code: 2,
    stderr: `retinue: ${home}/${OWN}:2: agents.max_thread is not a setting. Did you mean "max_threads"?\n`,
  });
});
