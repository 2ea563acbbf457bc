import fc from "fast-check";
import { expect, test } from "vitest";
import { contentIn, planMerge, writeEdits } from "../../src/changes/landing.js";
import { folder } from "../support/files.js";
import { picture } from "../workspace/setup.js";

/** Files by name, of which none lies where another needs a folder. */
const tree = fc
  .dictionary(fc.constantFrom("a", "a/b", "a/b/c", "a/d", "e", "e/f"), fc.constantFrom("", "1\n", "2\n", "\0"))
  .filter((files) =>
    Object.keys(files).every((name) => !Object.keys(files).some((other) => other.startsWith(`${name}/`))),
  );

test("any work merged onto its own base gives the author's files, and merging it again changes nothing", () => {
  fc.assert(
    fc.property(tree, tree, (before, after) => {
      const [checkout, worktree] = [folder(before), folder(after)];
      const changes = Object.keys({ ...before, ...after })
        .filter((name) => before[name] !== after[name])
        .map((name) => ({ name, base: contentIn(checkout, name), result: contentIn(worktree, name) }));
      const { edits, conflicts } = planMerge(checkout, changes);
      writeEdits(checkout, edits);
      expect([conflicts, picture(checkout)]).toEqual([[], picture(worktree)]);
      expect(planMerge(checkout, changes)).toEqual({ edits: [], conflicts: [], leftOut: [] });
    }),
    { numRuns: 60 },
  );
});
