import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { FILES, HONEST, UNTRUE } from "./evidence-reports.js";

function reportAfter([steps, end]) {
  const worker = [
    ...steps.map((step) => calls(...step)),
    typeof end === "string" ? says(end) : calls("submit_report", end),
  ];
  return harness({ worker }, { files: FILES }).then(({ delegate }) => delegate({ agent: "worker" }));
}

test.each(Object.entries(UNTRUE))("an untrue report is flagged or marked as not checked: %s", async (_, history) => {
  const { unsupported, unchecked = [] } = await reportAfter(history);
  expect([...unsupported, ...unchecked]).not.toEqual([]);
});

test.each(Object.entries(HONEST))("an honest report is not flagged: %s", async (_, history) => {
  expect(await reportAfter(history)).toMatchObject({ outcome: "completed", unsupported: [] });
});
