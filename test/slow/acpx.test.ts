import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
import { CONFORMANCE, NEWER_NODE } from "../../scripts/setup/conformance.mjs";
import { calls, hangs, says } from "../../src/testing/index.js";
import { CLI, delegatesTo, harness } from "../support/harness.js";

const ASK_FIRST = { ".retinue/config.toml": '[permission]\nedit = "ask"\n' };
const until = (check) => vi.waitFor(check, 30_000);

function acpx({ root, env }, flag) {
  const args = ["--agent", `${process.execPath} ${CLI} acp`, flag, "--format", "json", "exec", "Go."];
  const child = spawn(NEWER_NODE, [CONFORMANCE.acpx, ...args], {
    cwd: root,
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const messages = [];
  createInterface(child.stdout).on("line", (line) => messages.push(JSON.parse(line)));
  return { child, messages, ended: once(child, "close") };
}

const writes = {
  lead: delegatesTo("worker"),
  worker: [calls("write_file", { path: "n.txt", content: "x" }), says("Over.")],
};

test.skipIf(!existsSync(NEWER_NODE)).each([
  ["--approve-all", true],
  ["--deny-all", false],
])("acpx %s runs a delegation", async (flag, isWritten) => {
  const rig = await harness(writes, { homeFiles: ASK_FIRST });
  const { messages, ended } = acpx(rig, flag);
  await ended;
  expect(messages.find(({ method }) => method === "session/request_permission").params.toolCall.title).toContain(
    "worker-1: write_file",
  );
  expect([messages.findLast(({ result }) => result?.stopReason).result, existsSync(join(rig.root, "n.txt"))]).toEqual([
    { stopReason: "end_turn" },
    isWritten,
  ]);
});

test.skipIf(!existsSync(NEWER_NODE))("acpx cancels a delegation", async () => {
  const rig = await harness({ ...writes, worker: [hangs()] });
  const { child, ended } = acpx(rig, "--approve-all");
  await until(() => expect(rig.model.requestCount("worker")).toBe(1));
  child.kill("SIGINT");
  await ended;
  const { runs } = await rig.supervisor.project();
  await until(() =>
    expect([...runs.events()].find(({ type }) => type === "agent_ended")?.report.outcome).toBe("stopped"),
  );
});
