import { execFile } from "node:child_process";
import { truncateSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { calls, hangs, says } from "../../../src/testing/index.js";
import { CLI, delegatesTo, gate, harness } from "../../support/harness.js";

/** Runs a shell line in which `"$@"` is the CLI. */
const shell = (line, { root, env }) =>
  new Promise((resolve) =>
    execFile("bash", ["-c", line, "bash", process.execPath, CLI], { cwd: root, env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ).stdin.end(),
  );

test("when the reader of the events goes away, the run stops in order and says how to carry on", async () => {
  const closed = gate();
  const { start, model, supervisor } = await harness({
    lead: delegatesTo("worker"),
    worker: [() => closed.opened.then(() => calls("glob", { pattern: "*" })), hangs()],
  });
  const { child, done } = start(["run", "Go.", "--json"]);
  await vi.waitUntil(() => model.requestCount() > 0, { timeout: 30_000 });
  child.stdout.destroy();
  closed.open();
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining("retinue runs resume") });
  expect([...(await supervisor.project()).runs.events()].at(-1)).toMatchObject({ type: "run_ended" });
});

test.skipIf(process.platform !== "linux")("an answer that cannot be written is a failure that says so", async () => {
  expect(await shell('"$@" run Go. > /dev/full', await harness({ lead: says("Done.") }))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/output cannot be written.*ENOSPC/),
  });
});

test("a reader that has seen enough of an audit trail is no failure", async () => {
  const rig = await harness({ lead: says("x".repeat(500_000)) });
  await rig.run();
  expect(await shell('set -o pipefail; "$@" runs show --json | head -1', rig)).toMatchObject({ code: 0, stderr: "" });
});

test("when the journal cannot grow, the last event is still run_ended, with the reason", async () => {
  const rig = await harness(
    { lead: ({ turn }) => calls("read_file", { path: "big", offset: turn }) },
    { files: { big: "a line of text\n".repeat(1500) } },
  );
  const { code, stdout } = await shell('trap "" XFSZ; ulimit -f 100; exec "$@" run Go. --json', rig);
  expect([code, JSON.parse(stdout.trimEnd().split("\n").at(-1))]).toMatchObject([
    1,
    { type: "run_ended", outcome: "crashed", reason: expect.stringContaining("journal cannot be written") },
  ]);
});

test("resuming a run that was cut short before its prompt was recorded is no success", async () => {
  const { run, cli, supervisor } = await harness({ lead: says("Done.") });
  await run();
  truncateSync((await supervisor.project()).runs.locate().path, 20);
  expect(await cli(["runs", "resume"])).toMatchObject({ code: 2, stderr: expect.stringContaining("Start it again") });
});

test("a prompt that never ends is refused at the limit", async () => {
  expect(await shell('yes | timeout 50 "$@" run -', await harness())).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("2 MB"),
  });
});
