import { utimesSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { callsAll, says } from "../../../src/testing/index.js";
import { delegatesTo, harness } from "../../support/harness.js";

const scripts = {
  lead: delegatesTo("worker", "Look around."),
  worker: [
    callsAll(["read_file", { path: ".env" }], ["write_file", { path: "a.txt", content: "x" }]),
    says("\u001b[2JWritten."),
  ],
};

test("show prints every call with its verdict and approval, or one agent's transcript", async () => {
  const { run, cli } = await harness(scripts, {
    config: { permission: { edit: "ask" } },
    onApproval: () => ({ decision: "once" }),
  });
  await run("Tidy up.");
  const trail = (await cli(["runs", "show"])).stdout;
  for (const line of [
    /prompt: Tidy up/,
    /worker-1 refused read_file \.env/,
    /approved \(once\), by person/,
    /write_file a\.txt \[approved; edit "\*"/,
    /changed a\.txt/,
  ])
    expect(trail).toMatch(line);
  expect((await cli(["runs", "show", "--agent", "worker-1"])).stdout).toMatch(
    /from lead\n {2}Look around\..*→ read_file.*\n {2}Written\./s,
  );
  expect(await cli(["runs", "show", "--agent", "worker-2"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("worker-1"),
  });
  expect(await cli(["runs", "show", "nothing"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("retinue runs list"),
  });
});

test("list marks a damaged run and goes on, and prune deletes only old runs that are not live", async () => {
  const { run, open, cli, supervisor } = await harness({ lead: says("ok") });
  for (const prompt of ["old", "damaged", "recent"]) await run(prompt);
  await (await open()).prompt("live");
  const { runs } = await supervisor.project();
  const paths = Object.fromEntries(runs.list().map(({ prompt, path }) => [prompt, path]));
  writeFileSync(paths.damaged, "something else altogether");
  for (const prompt of ["old", "live"]) utimesSync(paths[prompt], 1, 1);
  const listed = JSON.parse((await cli(["runs", "list", "--json"])).stdout).runs;
  expect(listed.map(({ state }) => state).sort()).toEqual(["completed", "completed", "damaged", "live"]);
  expect((await cli(["runs", "prune"])).stdout).toBe("Deleted 1 run.\n");
  expect(
    runs
      .list()
      .map(({ path }) => path)
      .sort(),
  ).toEqual([paths.damaged, paths.recent, paths.live].sort());
});

test("list counts the failures of subagents that were closed", async () => {
  const { open, supervisor } = await harness();
  const run = await open();
  await run.closeAgent((await run.delegate({ agent: "worker", task: "No script." })).id);
  expect((await supervisor.project()).runs.list()).toMatchObject([{ subagents: 1, failed: 1 }]);
});
