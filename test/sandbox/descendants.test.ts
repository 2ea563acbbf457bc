import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { treeOf } from "../../src/sandbox/processes.js";
import { calls, hangs, says } from "../../src/testing/index.js";
import { git } from "../support/files.js";
import { delegatesTo, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { listening, processesWith, read, runs, shorten } from "./rig.js";

shorten({ graceMs: 100 });

const HOLDER = `
  process.on("SIGTERM", () => {});
  const server = require("net").createServer().listen(0, "127.0.0.1", () => {
    require("fs").writeFileSync("draft", String(server.address().port));
    require("fs").renameSync("draft", "port");
  });`;

const appears = (path) => vi.waitUntil(() => existsSync(path), 30_000);

describe.skipIf(!has("bwrap")).each(["workspace-write", "danger-full-access"])("in %s", (sandbox) => {
  /** A worker whose script leaves a grandchild that ignores SIGTERM and holds one of the machine's ports. */
  async function start(then) {
    const word = randomUUID();
    const files = { "holder.cjs": HOLDER, "start.sh": `(setsid node holder.cjs ${word} &)` };
    const command = `sh start.sh; until [ -e port ]; do sleep 0.02; done; ${then}`;
    const worker = [calls("run_shell_command", { command, network: true }), says("Done.")];
    const rig = await harness({ lead: delegatesTo("worker"), worker }, { files, config: { sandbox }, yes: true });
    const expectGone = async () => {
      expect(processesWith(word)).toEqual([]);
      await listening(createServer(), Number(read(rig.root, "port")), "127.0.0.1");
    };
    return { ...rig, word, expectGone, held: () => appears(join(rig.root, "port")) };
  }

  test("nothing outlives a subagent that finishes", async () => {
    const { delegate, expectGone } = await start("true");
    expect((await delegate({ agent: "worker" })).outcome).toBe("completed");
    await expectGone();
  });

  test("a stop is reported only once nothing is left", async () => {
    const { delegate, held, expectGone } = await start("sleep 600");
    const stop = new AbortController();
    const report = delegate({ agent: "worker" }, { signal: stop.signal });
    await held();
    stop.abort();
    expect((await report).outcome).toBe("stopped");
    await expectGone();
  });

  test("nothing outlives a subagent that times out", async () => {
    const { delegate, word } = await start("sleep 600");
    expect((await delegate({ agent: "worker", timeoutSeconds: 0.5 })).outcome).toBe("timed_out");
    expect(processesWith(word)).toEqual([]);
  });

  test("nothing outlives Retinue when it is killed", async () => {
    const rig = await start("sleep 600");
    const { child } = rig.start(["run", "--yes", "--sandbox", sandbox, "Go."]);
    await rig.held();
    child.kill("SIGKILL");
    // A dying process loses its command line a moment before it lets go of its port.
    await vi.waitFor(rig.expectGone, 30_000);
  });
});

test.skipIf(!has("bwrap"))("a sandbox that waits for a command does not outlive a killed Retinue", async () => {
  const { start, model } = await harness({ lead: [...runs("touch made").slice(0, 1), hangs()] });
  const { child } = start(["run", "Go."]);
  await vi.waitUntil(() => model.requestCount("lead") === 2, 30_000);
  const pids = treeOf(child.pid).slice(1);
  const living = () => processesWith("").filter((pid) => pids.includes(Number(pid)) && read("/proc", pid, "cmdline"));
  if (has("dash")) expect(processesWith("/dev/init").filter((pid) => living().includes(pid))).toHaveLength(2);
  child.kill("SIGKILL");
  await vi.waitFor(() => expect(living()).toEqual([]), 30_000);
});

test.skipIf(!has("bwrap"))("index flags that a killed Retinue left are taken off by the next command", async () => {
  const lead = ({ task }) => runs(task)[0];
  const { start, root, cli } = await harness({ lead: [lead, says("Done.")] }, { files: { ".env": "A=1" } });
  const { child, done } = start(["run", "git add -A; touch ready; sleep 600"]);
  await appears(join(root, "ready"));
  child.kill("SIGKILL");
  await done;
  expect(git(root, "ls-files", "-t")).toBe("S .env");
  await cli(["run", "true"]);
  expect(git(root, "ls-files", "-t")).toBe("H .env");
});
