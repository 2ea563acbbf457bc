import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { runShellCommand } from "../../src/tools/run-shell-command.js";
import { folder } from "../support/files.js";
import { has } from "../support/programs.js";
import { processesWith, project, sh, shorten, stubborn } from "./rig.js";

shorten({ graceMs: 100 });

describe.skipIf(!has("bwrap")).each(["workspace-write", "danger-full-access"])("in %s", (sandbox) => {
  const start = (settings) => project(folder(), { settings: { sandbox, ...settings } });

  test("both streams come back in order, with the exit code and without terminal codes", async () => {
    const { sh } = await start();
    const result = await sh("echo 1; echo 2 > /dev/stderr; printf '\\033[31m3\\033[0m\\n' > /dev/stdout; exit 4");
    expect(result.text).toMatch(/^1\n2\n3\n\[Exit code 4/);
    expect(result.command.unsandboxed).toBe(sandbox === "danger-full-access" || undefined);
  });

  test("input is at its end, and a background child neither holds the call up nor outlives it", async () => {
    const { sh } = await start();
    const word = randomUUID();
    const result = await sh(`cat; sleep 600 & ${stubborn(word)}; until [ -e ready ]; do sleep 0.01; done; echo up`);
    expect(result.text).toMatch(/^up\n+\[What the command left running was ended.*\n\[Exit code 0/);
    expect(processesWith(word)).toEqual([]);
  });

  test("a command that never ends is killed at the configured limit", async () => {
    const { sh } = await start({ tools: { command_timeout_seconds: 0.2 } });
    expect(await sh("sleep 600")).toMatchObject({ exitCode: null, error: "timed_out" });
    expect(await sh("sleep 0.3", { timeout_seconds: 1e12 })).toMatchObject({ exitCode: 0 });
  });

  test("a call cannot ask for more time than its agent has", async () => {
    const { agent } = await start();
    const result = await sh(agent({ remainingMs: 100 }), "sleep 600", { timeout_seconds: 600 });
    expect(result.text).toContain("Timed out after 0.1 s");
  });

  test("a stop at any moment of the start leaves nothing running", async () => {
    const { sh } = await start();
    const word = randomUUID();
    for (const ms of [0, 1, 2, 4, 8, 16]) {
      const result = await sh(`sleep 600; echo ${word}`, { signal: AbortSignal.timeout(ms) });
      expect(result.error).toBe("stopped");
      expect(processesWith(word)).toEqual([]);
    }
  });

  test("commands that run at once keep their output apart", async () => {
    const { sh, root } = await start();
    const results = await Promise.all([1, 2, 3, 4].map((n) => sh(`yes ${n} | head -5000`)));
    for (const [index, { text }] of results.entries()) expect(text).toContain(`${index + 1}\n`.repeat(5000));
    expect(readdirSync(root)).toEqual([]);
  });
});

test.skipIf(!has("bwrap"))("long output gives its start, its end and a count", async () => {
  const { sh } = await project(folder());
  const { text } = await sh("echo first; head -c 10000000 /dev/zero; printf '\\nlast\\n'; exit 3");
  expect(text).toMatch(/^first\n\[… 1000000\d bytes left out.*\]\nlast\n\[Exit code 3\]$/);
});

test.skipIf(!has("bwrap"))("variables with odd names and exported functions reach a command", async () => {
  const env = { "app.mode": "dev", "BASH_FUNC_greet%%": "() { echo hello; }" };
  expect((await (await project(folder(), { env })).sh("printenv app.mode; greet")).text).toMatch(/^dev\nhello\n/);
});

test.skipIf(!has("bwrap"))("the kernel's settings are read-only, also for root", async () => {
  const { text } = await (await project(folder())).sh("cat /proc/sys/kernel/ostype; test -w /proc/sys/vm/swappiness");
  expect(text).toBe("Linux\n[Exit code 1]");
});

test.each([" ", "a\0b", "é".repeat(70_000)])("a command that cannot be run is refused by the schema", (command) => {
  expect(runShellCommand.input.safeParse({ command }).success).toBe(false);
});
