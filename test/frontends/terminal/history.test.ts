import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PromptHistory } from "../../../src/frontends/terminal/history.js";
import { folder } from "../../support/files.js";

test("history is this workspace's own, skips damaged lines, and gives the draft back", () => {
  const lines = ['{"root":"/a","text":"mine"}', '{"root":"/b","text":"theirs"}', "null", '{"root":"/a","te', ""];
  const history = new PromptHistory({ root: "/a", retinueHome: folder({ "history.jsonl": lines.join("\n") }) });
  const steps = [history.step(1, "draft"), history.step(1, "mine"), history.step(-1, "mine")];
  expect(steps).toEqual(["mine", undefined, "draft"]);
});

test("history drops its oldest prompts to stay within a megabyte", () => {
  const place = { root: "/a", retinueHome: folder() };
  const history = new PromptHistory(place);
  for (let index = 0; index < 80; index++) history.add(`${index} `.padEnd(19_000, "x"));
  const { size, mode } = statSync(join(place.retinueHome, "history.jsonl"));
  expect([size <= 2 ** 20, mode & 0o777]).toEqual([true, 0o600]);
  const { entries } = new PromptHistory(place);
  expect(entries).toEqual(history.entries.slice(-entries.length));
  expect(entries.length).toBeGreaterThan(25);
});
