import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { idOf } from "../../src/changes/versions.js";
import { CleanBlobs, idsIn } from "../../src/files/blobs.js";
import { Git } from "../../src/files/git.js";
import { git, repository, writeFiles } from "../support/files.js";

const place = fc.constantFrom("", "a/", "a/m/", "a.b/", "é\t日\n/");
const name = fc.constantFrom("b", "bb", "z", "x y", "ü", "\n", "😀", "\uffee");
const file = fc.tuple(place, name, fc.constantFrom("clean", "clean", "clean", "edited", "untracked", "unwatched"));

test("git's listing stands for a folder just when it holds the very bytes of all its files", async () => {
  const files = fc.uniqueArray(file, { minLength: 12, maxLength: 16, selector: ([folder, name]) => folder + name });
  const property = fc.asyncProperty(files, async (files) => {
    const of = (...kinds) => files.flatMap(([folder, name, kind]) => (kinds.includes(kind) ? folder + name : []));
    const root = repository(Object.fromEntries(of("clean", "edited", "unwatched").map((path) => [path, path])));
    git(root, "update-index", "--assume-unchanged", "--", ...of("unwatched"));
    writeFiles(root, Object.fromEntries(of("edited", "untracked", "unwatched").map((path) => [path, `new ${path}`])));
    const blobs = new CleanBlobs(root);
    await blobs.load(new Git(process.env));
    for (const folder of new Set(files.map(([folder]) => folder))) {
      const entries = readdirSync(join(root, folder), { withFileTypes: true });
      const names = entries.flatMap((entry) => (entry.isFile() ? entry.name : []));
      const ids = names.map((name) =>
        of("clean").includes(folder + name) ? idOf(Buffer.from(folder + name)) : undefined,
      );
      expect(names.map((name) => blobs.at(`${root}/${folder}${name}`)?.id)).toEqual(ids);
      const lines = blobs.linesOf(`${root}/${folder}`, names);
      expect(lines && [...idsIn(lines)]).toEqual(
        ids.every(Boolean) ? names.map((name, at) => [name, ids[at]]) : undefined,
      );
    }
  });
  await fc.assert(property, { numRuns: 6, seed: 13 });
});
