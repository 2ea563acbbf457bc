import { expect, test } from "vitest";
import * as z from "zod";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";

test("before the time limit a call is cut short, so that a last turn fits inside it", async () => {
  const slow = {
    name: "slow",
    description: "Waits.",
    input: z.object({}),
    run: (_, { signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve("cut"))),
  };
  const { delegate } = await harness({ worker: [calls("slow"), says("Got this far.")] }, { tools: [slow] });
  expect(await delegate({ agent: "worker", timeoutSeconds: 20 })).toMatchObject({
    outcome: "timed_out",
    status: "partial",
    text: "Got this far.",
  });
});

test("a subagent that is queued for longer than its time limit still has all of it", async () => {
  const { run } = await harness(
    {
      lead: [callsAll(delegation("worker"), delegation("explorer", "Go.", { timeout_seconds: 8 })), says("Done.")],
      worker: says("ok", { delayMs: 9000 }),
      explorer: says("ok"),
    },
    { config: { agents: { max_threads: 1 } } },
  );
  expect((await run()).reports.map(({ outcome }) => outcome)).toEqual(["completed", "completed"]);
});
