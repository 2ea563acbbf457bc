import fc from "fast-check";
import { expect, test } from "vitest";
import { Admission } from "../../src/team/admission.js";

const tick = () => new Promise(setImmediate);

test("runs take turns", async () => {
  const admission = new Admission(1);
  const lanes = { a: admission.share(9), b: admission.share(9) };
  const order = [];
  const enter = (name) =>
    lanes[name].enter(new AbortController().signal).then((release) => order.push(name) && release());
  await Promise.all([..."aaaabb"].map(enter));
  expect(order.join("")).toBe("aababa");
});

test("no limit is ever passed, no claim is held twice, and all who wait get in", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.record({ lane: fc.nat(2), claim: fc.nat(5), ticks: fc.nat(2), cancel: fc.boolean() })),
      async (jobs) => {
        const admission = new Admission(3);
        const lanes = [1, 2, 3].map((limit) => admission.share(limit));
        const held = new Set();
        const live = [0, 0, 0];
        const endings = await Promise.allSettled(
          jobs.map(async ({ lane, claim, ticks, cancel }) => {
            const controller = new AbortController();
            const entering = lanes[lane].enter(controller.signal, () =>
              held.has(claim) ? undefined : held.add(claim) && (() => held.delete(claim)),
            );
            if (cancel) controller.abort("cancelled");
            const release = await entering;
            const fits = held.size <= 3 && ++live[lane] <= lane + 1;
            for (let n = 0; n < ticks; n++) await tick();
            live[lane]--;
            release();
            return fits;
          }),
        );
        for (const [index, ending] of endings.entries())
          expect(ending.value ?? (jobs[index].cancel && ending.reason === "cancelled")).toBe(true);
        expect(held.size).toBe(0);
      },
    ),
  ));
