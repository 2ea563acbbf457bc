import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.js";

const node = (cwd, script, ...args) =>
  spawnSync(process.execPath, [resolve(script), ...args], { cwd, encoding: "utf8" });

test("the lockfile names no registry, and pins the content of every package", () => {
  const { "": _, ...packages } = JSON.parse(readFileSync("package-lock.json", "utf8")).packages;
  expect(Object.entries(packages).filter(([, { resolved, integrity }]) => resolved || !integrity)).toEqual([]);
});

test("the import check names each import that points the wrong way", () => {
  const root = folder({
    "src/policy/up.ts": 'import type {\n  A,\n} from "../config/a.js";\nimport "../base/b.js";',
    "src/config/lazy.ts": 'await import("../tools/a.js");',
    "src/frontends/fine.ts": 'import type { A } from "../broker/a.js";\nimport { b } from "../index.js";',
    "src/frontends/deep.ts": 'export { a } from "../broker/a.js";',
    "workers/loop.ts": 'import { a } from "../src/base/a.js";\nimport { b } from "../src/protocol/b.js";',
  });
  const { status, stderr } = node(root, "scripts/check-imports.mjs");
  const named = stderr.match(/^\S+/gm).sort();
  expect([status, named]).toEqual([
    1,
    ["src/config/lazy.ts", "src/frontends/deep.ts", "src/policy/up.ts", "workers/loop.ts"],
  ]);
});

test("the import check names each cycle between files, of types and of lazy imports too", () => {
  const root = folder({
    "src/base/a.ts": 'import { b } from "./b.js";',
    "src/base/b.ts": 'export { c } from "./deep/c.js";',
    "src/base/deep/c.tsx": 'import type {\n  A,\n} from "../a.js";',
    "src/config/eager.ts": 'const lazy = () => import("./lazy.js");',
    "src/config/lazy.ts": 'type Eager = typeof import("./eager.js");',
    "workers/top.ts": 'import "./left.js";\nimport "./right.js";',
    "workers/left.ts": 'import "./right.js";',
    "workers/right.ts": 'import "./leaf.js";',
    "workers/leaf.ts": "",
  });
  const { status, stderr } = node(root, "scripts/check-imports.mjs");
  expect([status, stderr.match(/^[^:\n]+/gm)]).toEqual([
    1,
    [
      "src/base/a.ts -> src/base/b.ts -> src/base/deep/c.tsx -> src/base/a.ts",
      "src/config/eager.ts -> src/config/lazy.ts -> src/config/eager.ts",
    ],
  ]);
});

test.each([
  [["passed", "passed"], [], 0, "2 passed, 0 failed"],
  [["passed", "skipped"], [], 1, "1 passed, 1 failed"],
  [["passed", "failed"], ["types", "tests"], 1, "1 passed, 2 failed"],
  [["passed"], ["tests"], 1, "1 passed, 1 failed"],
  [[], [], 1, "0 passed, 1 failed"],
])("CI sums up the tests %j and the failed steps %j", (statuses, steps, code, line) => {
  const testResults = [{ assertionResults: statuses.map((status) => ({ status, fullName: "a test" })) }];
  const root = folder({ "tests.json": JSON.stringify({ testResults }) });
  const { status, stdout } = node(root, ".ci/summary.mjs", "tests.json", ...steps);
  expect([status, stdout.trim().split("\n").at(-1)]).toEqual([code, line]);
});

test.each([
  [["passed"], [], "1 passed, 1 failed"],
  [["skipped"], ["tests"], "0 passed, 2 failed"],
  [["failed"], ["tests", "slow-tests"], "0 passed, 2 failed"],
  [["passed"], ["tests", "slow-tests"], "1 passed, 2 failed"],
  [[], ["tests"], "0 passed, 2 failed"],
])("beside a failed test, CI counts the slow tests %j and the failed steps %j", (statuses, steps, line) => {
  const reportOf = (all) => JSON.stringify({ testResults: [{ assertionResults: all.map((status) => ({ status })) }] });
  const root = folder({ "tests.json": reportOf(["failed"]), "slow-tests.json": reportOf(statuses) });
  const { status, stdout } = node(root, ".ci/summary.mjs", "tests.json", "slow-tests.json", ...steps);
  expect([status, stdout.trim().split("\n").at(-1)]).toEqual([1, line]);
});

test("CI names a test file that did not load, and the cause", () => {
  const testResults = [{ name: "a.test.ts", message: "Cannot find b.js", assertionResults: [] }];
  const root = folder({ "tests.json": JSON.stringify({ testResults }) });
  const { status, stdout } = node(root, ".ci/summary.mjs", "tests.json", "tests");
  expect([status, stdout]).toEqual([1, "\nfailed: a.test.ts\nCannot find b.js\n0 passed, 1 failed\n"]);
});
