import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pathAccess, realPathOf } from "../../src/files/locate.js";
import { folder } from "../support/files.js";

function place() {
  const root = folder({ "src/deep/a.ts": "" });
  symlinkSync("src/deep", join(root, "short"));
  symlinkSync("short/not/yet", join(root, "dangling"));
  return { root, cwd: join(root, "src"), home: folder(), retinueHome: folder() };
}

test.each([
  ["deep/a.ts", "src/deep/a.ts"],
  ["", "src"],
  ["../short/a.ts", "src/deep/a.ts"],
  ["../short/new/b.ts", "src/deep/new/b.ts"],
  ["../short/../new.ts", "src/new.ts"],
  ["../dangling/c.ts", "src/deep/not/yet/c.ts"],
  ["missing/../../short/a.ts", "src/deep/a.ts"],
  ["~draft", "src/~draft"],
])("%j leads to %s", (written, real) => {
  const scope = place();
  expect(realPathOf(scope, written)).toBe(join(scope.root, real));
});

test("a tilde is the home folder", () => {
  const scope = place();
  expect([realPathOf(scope, "~"), realPathOf(scope, "~/a")]).toEqual([scope.home, join(scope.home, "a")]);
});

test("a path through a link in the workspace is judged under both names", () => {
  const scope = place();
  symlinkSync(scope.root, join(scope.home, "project"));
  const subjects = (path) => pathAccess("read", scope, path).map(({ subject }) => subject.replace(scope.root, ""));
  expect(subjects("deep/a.ts")).toEqual(["/src/deep/a.ts"]);
  expect(subjects("../short/a.ts")).toEqual(["/src/deep/a.ts", "/short/a.ts"]);
  expect(subjects("~/project/src")).toEqual(["/src"]);
});
