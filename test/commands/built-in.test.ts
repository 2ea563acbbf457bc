import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";

test("a person's own command of the same name takes its place", async () => {
  const { run, model } = await harness(
    { lead: [says("ok")] },
    { files: { ".claude/commands/review.md": "My own way." } },
  );
  await run("/review");
  expect(model.requests()[0].task).toBe("My own way.");
});
