import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";

test("what the person says reaches the lead in order, however long its files take to read", async () => {
  const { open, model } = await harness({ lead: () => says("ok") }, { files: { "a.txt": "a" } });
  const run = await open();
  const turn = run.prompt("one @a.txt");
  for (const text of ["two @a.txt", "three", "four @a.txt"]) run.send(text);
  await turn;
  await run.prompt("five");
  const firstWords = model
    .requests()
    .at(-1)
    .userTexts.map((text) => text.split(" ")[0]);
  expect(firstWords).toEqual(["one", "two", "three", "four", "five"]);
});
