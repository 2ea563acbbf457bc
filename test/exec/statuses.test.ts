import { spawnSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { noteStatuses } from "../../src/exec/statuses.js";
import { folder } from "../support/files.js";

function bash(script, cwd) {
  const { status, stdout, stderr } = spawnSync("bash", ["--norc", "-c", script], { cwd, encoding: "utf8" });
  return { status, stdout, stderr };
}

function noted(line, cwd = folder()) {
  const file = join(cwd, ".statuses");
  const { script, parts } = noteStatuses(line, file) ?? { script: line, parts: () => [] };
  return { ...bash(script, cwd), parts: parts(file, false).map(({ command, exitCode }) => [command, exitCode]) };
}

const fail = (code) => `sh -c 'exit ${code}'`;

test.each([
  [
    `${fail(3)} 2>&1 | tail -1`,
    [
      [`${fail(3)} 2>&1`, 3],
      ["tail -1", 0],
    ],
  ],
  [
    `${fail(2)}; echo "exit $?"`,
    [
      [fail(2), 2],
      ['echo "exit $?"', undefined],
    ],
  ],
  [
    `${fail(1)} && ls || true`,
    [
      [fail(1), 1],
      ["true", undefined],
    ],
  ],
  [
    `set -e\n${fail(4)}\nls`,
    [
      ["set -e", undefined],
      [fail(4), 4],
    ],
  ],
  [
    `out=$(${fail(5)}); ! ls`,
    [
      [fail(5), 5],
      ["ls", 0],
    ],
  ],
  ['for n in 1 0; do sh -c "exit $n"; done', [['sh -c "exit $n"', 1]]],
  [
    `${fail(6)} & wait`,
    [
      [fail(6), undefined],
      ["wait", undefined],
    ],
  ],
])("each command of %j has its own status", (line, parts) => {
  expect(noted(line).parts).toEqual(parts);
});

test("a line does what it did without the notes: the same output, errors and exit code", () => {
  const simple = fc.constantFrom(
    fail(3),
    "expr 1 + 1",
    "X=1 printenv X",
    "no-such-program",
    'echo "$? ${PIPESTATUS[*]} $LINENO"',
    "echo $_",
    "expr a >/dev/null",
    "tr a b <<<a",
    "expr 界$(expr 2)`expr 3`",
    "cat <(expr 4)",
    "set -e",
    "set -o pipefail",
    "set -u",
    "set -C",
    "trap 'echo bye' EXIT",
    "trap 'echo err' ERR",
    "f",
  );
  // Stages that ignore their input would race with the ones before them.
  const stage = fc.constantFrom("cat", "tail -1", "grep 2", "sh -c 'cat; exit 2'");
  const { list } = fc.letrec((tie) => ({
    pipeline: fc
      .tuple(
        fc.constantFrom("", "", "! "),
        fc.oneof({ maxDepth: 2 }, simple, simple, tie("block")),
        fc.array(stage, { maxLength: 2 }),
      )
      .map(([not, first, stages]) => not + [first, ...stages].join(" | ")),
    block: fc.oneof(
      tie("list").map((inner) => `( ${inner} )`),
      tie("list").map((inner) => `if ${inner}; then expr 5; fi`),
      tie("list").map((inner) => `for n in 1 2; do ${inner}; done`),
    ),
    list: fc
      .tuple(
        tie("pipeline"),
        fc.array(fc.tuple(fc.constantFrom("; ", " && ", " || ", "\n"), tie("pipeline")), { maxLength: 2 }),
      )
      .map(([first, rest]) => first + rest.flat().join("")),
  }));
  const cwd = folder();
  fc.assert(
    fc.property(list, fc.constantFrom("", "\ncat <<E | tail -1 # end\n$(expr 6)\nE"), (body, heredoc) => {
      const line = `f() { ${fail(1)}; expr 7; }; true; ${body}${heredoc}`;
      expect(noted(line, cwd)).toMatchObject(bash(line, cwd));
    }),
    { numRuns: 30 },
  );
});

test.each([
  "sleep 9 >&- 2>&- & jobs -p | wc -l; kill $!",
  "echo 'set -e; f() { false; echo went on; }' > lib.sh; . ./lib.sh; f",
  "eval 'f() { false; echo went on; }'; set -e; f",
])("%j does what it did without the notes", (line) => {
  expect(noted(line)).toMatchObject(bash(line, folder()));
});

test("a line with a syntax error is left as it is", () => {
  expect(noted("ls | (tail")).toMatchObject(bash("ls | (tail"));
});
