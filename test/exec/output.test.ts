import fc from "fast-check";
import { expect, test } from "vitest";
import { Output } from "../../src/exec/output.js";

const textOf = (chunks, room) => {
  const output = new Output(room);
  for (const chunk of chunks) output.add(Buffer.from(chunk));
  return output.text();
};

test("however a stream is split, the result is its start, its end and a true count of the rest", () => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "c"), maxLength: 60 }));
  fc.assert(
    fc.property(chunks, fc.integer({ min: 2, max: 100 }), (chunks, room) => {
      const [whole, text] = [chunks.join(""), textOf(chunks, room)];
      if (whole.length <= room) return void expect(text).toBe(whole);
      const [start, note, end] = text.split("\n");
      expect(whole.startsWith(start) && whole.endsWith(end)).toBe(true);
      expect(start.length + end.length).toBe(room);
      expect(note).toContain(` ${whole.length - room} bytes`);
    }),
  );
});

test("a cut falls between lines, so that no half of a value is shown", () => {
  expect(textOf(["one\nKEY=0123456789\nKEY=0123456789\ntwo\n"], 20)).toMatch(/^one\n\[… 30 bytes.*\]\ntwo\n$/);
});

test("a character that is split between chunks survives", () => {
  expect(textOf([[0xc3], [0xa9]], 2)).toBe("é");
});
