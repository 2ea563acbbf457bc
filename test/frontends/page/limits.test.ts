import fc from "fast-check";
import { expect, test } from "vitest";
import { oneLine } from "../../../src/base/text.js";
import { Briefs } from "../../../src/frontends/page/briefs.js";
import { buildPageData, LIMITS } from "../../../src/frontends/page/build.js";
import { itemsOf, lengthOf } from "../../../src/frontends/page/data.js";
import { embedded, sizeOf, Truncator } from "../../../src/frontends/page/size-budget.js";
import { batchEvents, msIn, USAGE } from "./support.js";

const pageOfBatch = (rows, options, limits = {}) =>
  buildPageData({ run: "batch", live: false, events: () => batchEvents(rows, options) }, { ...LIMITS, ...limits });

test("past the limit on subagents, the failed ones are kept and the totals count all", () => {
  const data = pageOfBatch(5000, { fails: (row) => row % 1000 === 0 }, { subagents: 50 });
  expect(data).toMatchObject({
    subagents: 5000,
    agentsLeftOut: 4950,
    calls: 5000,
    standings: { failed: 5, completed: 4995 },
    usage: { inputTokens: 450_000, outputTokens: 50_000 },
  });
  expect(data.agents).toHaveLength(50);
  expect(data.agents.filter(({ standing }) => standing === "failed").at(-1).id).toBe("worker-5000");
});

test.each(["plain text ", "<", "\u0001", "語"])(
  "long transcripts of %j stay within three times their budget",
  (piece) => {
    const transcriptBytes = 300_000;
    const data = pageOfBatch(
      100,
      { steps: 8, text: piece.repeat(3000), fails: (row) => row === 70 },
      { transcriptBytes },
    );
    const [usual, failed] = [data.agents[50], data.agents[69]];
    expect(sizeOf(data)).toBeLessThan(transcriptBytes * 3);
    expect(data.shortened).toBe(true);
    expect([lengthOf(usual.transcript), lengthOf(usual.passedCommands)]).toEqual([19, 8]);
    expect(usual.transcript.leftOut).toBeGreaterThan(0);
    expect([usual.transcript.head[0].kind, usual.transcript.tail.at(-1).title]).toEqual(["input", "Closed"]);
    expect(sizeOf(failed.transcript)).toBeGreaterThan(sizeOf(usual.transcript));
  },
);

test("every file is listed, and diffs are cut short once they have had their room", () => {
  const diff = `@@ -0,0 +1,100 @@\n${`+${"x".repeat(999)}\n`.repeat(100)}`;
  const changes = Array.from({ length: 100 }, (_, n) => ({ path: `${n}`, status: "added", turn: 0, diff }));
  const files = itemsOf(buildPageData({ run: "batch", live: false, events: () => [], changes }).files);
  expect([files.length, files[0].diff === diff, files[99].added]).toEqual([100, true, 100]);
  expect(files[99].diff).toMatch(/^.{0,1000}For all of it: retinue runs diff.{0,1000}$/s);
});

test("a lane with too many steps is merged, and its totals stay exact", () => {
  const [agent] = pageOfBatch(1, { steps: 1000 }, { spans: 100 }).agents;
  expect(agent.coarse).toBe(true);
  expect(agent.spans.length).toBeLessThanOrEqual(100);
  expect([agent.spans[0][1], agent.spans.at(-1)[2]]).toEqual([0, 40_002]);
  expect([msIn(agent, "model"), msIn(agent, "tools")]).toEqual([30_000, 10_000]);
});

test("events written after the first pass are left for the next page", () => {
  let passes = 0;
  const data = buildPageData({ run: "batch", live: true, events: () => batchEvents(++passes) });
  expect(data).toMatchObject({ subagents: 1, agents: [{ id: "worker-1" }] });
});

test("a batch with rows left is unfinished, and counts what its workers spent", () => {
  const counts = { rows: 9, succeeded: 2, failed: 0, left: 7, refused: 0, unsupported: 1 };
  const events = () => [...batchEvents(1), { type: "batch_progress", counts, usage: USAGE, at: 1_700_000_001_000 }];
  expect(buildPageData({ run: "batch", live: false, events })).toMatchObject({
    verdict: { text: "unfinished, 9 rows: 2 succeeded (1 unsupported), 0 failed, 7 left", tone: "warn" },
    usage: { inputTokens: 180 },
  });
});

test("an excerpt is the start and the end of its list, and counts the rest", () => {
  fc.assert(
    fc.property(fc.array(fc.string()), fc.nat(200), (items, bytes) => {
      const { head, leftOut, tail } = new Truncator().list(bytes, items).excerpt;
      expect(itemsOf({ head, leftOut, tail })).toEqual(items.toSpliced(head.length, leftOut));
      expect([...head, ...tail.slice(0, -1)].reduce((sum, item) => sum + sizeOf(item), 0)).toBeLessThanOrEqual(bytes);
    }),
  );
});

test("embedded data has no markup, and reads back the same", () => {
  const text = fc.string({ unit: fc.constantFrom("</script>", "<!--", "\\", '"', "\u2028", "\ud800", "\0", "a") });
  fc.assert(
    fc.property(text, (value) => {
      const json = Buffer.from(embedded(value)).toString();
      expect(json).not.toContain("<");
      expect(JSON.parse(json)).toBe(value);
    }),
  );
});

test("no text is cut inside a character", () => {
  const text = fc.string({ unit: fc.constantFrom("a", " ", "é", "語", "😀"), maxLength: 600, size: "max" });
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 400 }), (whole, limit) => {
      for (const cut of [new Truncator().text(whole, limit), oneLine(whole, limit)])
        expect(cut.isWellFormed() && !cut.includes("\ufffd")).toBe(true);
    }),
    { seed: 1 },
  );
});

test("rows from one template show what differs, and other tasks their start", () => {
  const rules = "Follow the style guide, keep the public interface as it is, and run the tests.";
  const other = "Find out why the nightly build has been slow since the compiler was upgraded.";
  const tasks = [`${rules} Port a.js to Deno. ${rules}`, `${rules} Port b.js to Bun. ${rules}`, other];
  const briefs = new Briefs(() => true);
  for (const [id, task] of tasks.entries()) briefs.add(`${id}`, "worker", task);
  expect(["0", "1", "2"].map((id) => briefs.of(id))).toEqual([
    "… Port a.js to Deno. Follow …",
    "… Port b.js to Bun. Follow …",
    other,
  ]);
});

test.each([
  ["请严格遵守项目的代码风格指南，保持公共接口不变。", ["北京", "上海"]],
  ["Read https://example.com/a/long/path/with/no/space/in/it/", ["101", "202"]],
  ["Do step 1 and then step 2, as the guide says, for item ", ["1", "2"]],
  ["😀".repeat(40), ["😁", "😂"]],
])("rows differ at once, whatever their template: %s", (template, values) => {
  const briefs = new Briefs(() => true);
  for (const value of values) briefs.add(value, "worker", template.repeat(9) + value + template);
  for (const value of values) {
    expect(briefs.of(value).slice(0, 20)).toContain(value);
    expect(briefs.of(value).isWellFormed()).toBe(true);
  }
});
