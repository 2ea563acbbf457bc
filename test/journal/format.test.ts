import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RunStore } from "../../src/journal/store.js";
import { says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { harness } from "../support/harness.js";

const notice = (message) => ({ type: "notice", message, at: 1 });

function written(messages) {
  const store = new RunStore(folder());
  const journal = store.open(undefined, () => {});
  const starts = messages.map((message) => journal.append(notice(message)));
  journal.close({ discard: false });
  const bytes = readFileSync(journal.path);
  const read = (content = bytes) => {
    writeFileSync(journal.path, content);
    return [...store.events(journal.id)].map(({ message }) => message);
  };
  return { store, journal, bytes, starts, ends: [...starts.slice(1), bytes.length], read };
}

test("records come back as they were written, from a file that only its owner can read", () => {
  fc.assert(
    fc.property(
      fc.array(fc.string({ unit: "grapheme" })),
      (messages) => void expect(written(messages).read()).toEqual(messages),
    ),
    { numRuns: 30 },
  );
  expect(
    written(["x".repeat(3 << 20), "y"])
      .read()
      .map(({ length }) => length),
  ).toEqual([3 << 20, 1]);
  expect(statSync(written([]).journal.path).mode & 0o777).toBe(0o600);
});

test("cut at any byte, a journal opens with every whole record, and can be written on", () => {
  const messages = ["one", "two", "界".repeat(30), ""];
  const { store, journal, bytes, ends, read } = written(messages);
  for (let length = 0; length <= bytes.length; length++) {
    const whole = messages.filter((_, index) => ends[index] <= length);
    expect(read(bytes.subarray(0, length))).toEqual(whole);
    const reopened = store.open(journal.id, () => {});
    reopened.append(notice("more"));
    reopened.close({ discard: false });
    expect(read(readFileSync(journal.path))).toEqual([...whole, "more"]);
  }
});

test("zeros where the last write should be are a tear", () => {
  const { bytes, starts, read } = written(["one", "two"]);
  expect(read(Buffer.concat([bytes.subarray(0, starts[1] + 15), Buffer.alloc(4096)]))).toEqual(["one"]);
});

test("damage at any byte before the last record is reported, never skipped", () => {
  const { bytes, starts, read } = written(["one", "two", "three"]);
  for (let at = 0; at < starts[2]; at++) {
    const damaged = Buffer.from(bytes);
    damaged[at] ^= 0x40;
    expect(() => read(damaged)).toThrow(expect.objectContaining({ code: "journal_damaged" }));
  }
});

test("a journal from a later release says so", () => {
  const { bytes, read } = written(["one"]);
  bytes[8] = 2;
  expect(() => read(bytes)).toThrow(/format version 2.*Upgrade/);
});

test("a journal of format version 1 opens whole, and its run can be resumed", async () => {
  const { supervisor, model } = await harness({ lead: says("Merged."), worker: says("Second half.") });
  const { runs, stateDir } = await supervisor.project();
  const path = join(stateDir, "runs/fixture.journal");
  mkdirSync(dirname(path), { recursive: true });
  copyFileSync("test/fixtures/journal-v1.journal", path);
  const expected = readFileSync("test/fixtures/journal-v1.jsonl", "utf8").trimEnd().split("\n");
  expect([...runs.events("fixture")]).toEqual(
    expected.map((line) => ({ ...JSON.parse(line), seq: expect.any(Number) })),
  );
  expect(await supervisor.resume("fixture").result).toMatchObject({
    answer: "Merged.",
    reports: [{ text: "It greets." }, { text: "Second half." }],
  });
  expect(model.requestCount()).toBe(2);
});
