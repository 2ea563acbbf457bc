import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { FAULTS } from "../../src/stress/plan.js";
import { folder, git } from "../support/files.js";
import { harness } from "../support/harness.js";

test("every kind of fault ends as it should, and nothing is left on disk or sent to the person's provider", async () => {
  const temp = folder();
  const { cli, model, root, home } = await harness({}, { env: { TMPDIR: temp } });
  const { code, stdout } = await cli("stress --subagents 24 --max-threads 12 --faults 0.7 --seed 4 --json".split(" "));
  const summary = JSON.parse(stdout);
  expect(summary.invariants.filter(({ held }) => !held)).toEqual([]);
  expect([code, summary.ok]).toEqual([0, true]);
  expect(summary.outcomes).toEqual({ completed: 16, crashed: 3, timed_out: 4, model_error: 1 });
  // On a slow machine, one with a short time limit can run out before its first request.
  const certain = Object.keys(FAULTS).filter((kind) => FAULTS[kind] !== "timed_out");
  expect(Object.keys(summary.faults)).toEqual(expect.arrayContaining(certain));
  expect(summary.latencyMs.subagent.count).toBe(24);
  expect([readdirSync(temp), readdirSync(home), git(root, "status", "--short")]).toEqual([[], [], ""]);
  expect(model.requestCount()).toBe(0);
});
