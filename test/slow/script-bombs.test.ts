import { expect } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { hostTool, scriptTest as test } from "../scripts/support.js";
import { gate, harness } from "../support/harness.js";

test("an endless loop or a memory bomb ends that script alone, and waiting costs no time", async () => {
  const bombs = {
    "console.log('began'); for (;;);": /was stopped.*CPU time.*\n\nLogs:\nbegan/,
    "const all = []; for (;;) all.push(new Array(1e6).fill(1));": /was stopped.*memory/,
    "const all = []; for (;;) all.push(new Uint8Array(1e7).fill(1));": /allocation failed|memory/,
    "const all = []; for (;;) all.push(new Uint8Array(new ArrayBuffer(1e7, { maxByteLength: 2e7 })).fill(1));":
      /allocation failed|memory/,
    "new Array(2 ** 28).fill(0.5)": /was stopped.*(memory|CPU time)/,
    "const deeper = () => deeper() + 1; deeper()": /RangeError/,
    "await new Promise(() => {})": /was stopped.*nothing can settle/,
  };
  const { open, opened } = gate();
  const { delegate } = await harness(
    { worker: [({ task }) => calls("run_script", { code: task }), ({ results }) => says(results[0].text)] },
    { tools: [hostTool("wait", () => opened.then(() => "survived"))] },
  );
  const textOf = async (task) => (await delegate({ agent: "worker", task })).text;
  const bystander = textOf("return tools.wait()");
  expect(await Promise.all(Object.keys(bombs).map(textOf))).toEqual(
    Object.values(bombs).map((text) => expect.stringMatching(text)),
  );
  open();
  expect(await bystander).toBe("survived");
  expect(await textOf("return 1 + 1")).toBe("2");
}, 120_000);
