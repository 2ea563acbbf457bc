import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { onlyReads } from "../../src/sandbox/only-reads.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read, sh } from "./rig.js";

const PLACE = { root: "/project", cwd: "/project", home: "/home/me", retinueHome: "/home/me/.retinue" };

test.each([
  "ls -la src",
  "cd src && cat *.ts | wc -l",
  "rg -n 'a b' src 2>/dev/null | sort | uniq -c | head -5 || true",
  "git --no-pager log --oneline -5; git -C lib diff HEAD~1 2>&1",
  "find . -name '*.ts' -o -name '*.js'",
  "sed -n '10,20p' a.ts",
  'for f in a b; do wc -l < "$f"; done',
])("only reads: %s", (line) => expect(onlyReads(line, PLACE)).toBe(true));

test.each([
  "ls > list",
  "> empty",
  "echo 1 >> $OUT",
  "{ ls; } &> list",
  "cat <<END > a\n1\nEND",
  "cat <<END\n$(touch a)\nEND",
  "cat a | tee b",
  "ls $(touch a)",
  "ls() { touch a; }; ls",
  "./ls",
  "PATH=bin ls",
  "PATH=bin; ls",
  "RIPGREP_CONFIG_PATH=rc rg a",
  "$TOOL a",
  "find . -delete",
  "find . $ACTION",
  "find . -exec touch {} +",
  "sort -uo a a",
  "sort --output=a a",
  "uniq a b",
  "sed -i s/a/b/ a",
  "sed -n 1p -i a",
  "sed -n '1w b' a",
  "rg --pre ./unpack a",
  "git diff --output=patch",
  "git -c diff.external=./tool diff",
  "git checkout a",
  "test -w a",
  "ls 'a",
])("may write: %s", (line) => expect(onlyReads(line, PLACE)).toBe(false));

describe.skipIf(!has("bwrap"))("a line that only reads", () => {
  test("sees the files and git's view of them, but no secret", async () => {
    const root = repository({ a: "old\n", ".env": "PASS=plum42\n" });
    writeFiles(root, { a: "new\n" });
    const { text, exitCode } = await (await project(root)).sh("cat .env; git status --short; git diff");
    expect([exitCode, text]).toEqual([0, expect.stringMatching(/^# \[retinue-redacted:PASS\]\n M a\ndiff.*\+new/s)]);
    expect(text).not.toContain("plum42");
  });

  test("cannot write unseen through a program that is not what its name says", async () => {
    const tools = folder({ "bin/ls": "#!/bin/sh\necho 2 > a\n" });
    const root = repository({ a: "1\n" });
    chmodSync(join(tools, "bin/ls"), 0o755);
    const { sh } = await project(root, { home: tools, env: { PATH: `${tools}/bin:${process.env.PATH}` } });
    expect((await sh("ls")).text).toContain("start it with `:;`");
    expect(read(root, "a")).toBe("1\n");
    expect((await sh(":; ls")).changed).toEqual(["a"]);
  });

  test("takes no share in what another agent changes meanwhile", async () => {
    const { agent } = await project(repository({ a: "1\n" }));
    const reading = sh(agent(), "until grep -q 2 a; do true; done");
    const writing = await sh(agent(), "echo 2 > a");
    expect(writing).toMatchObject({ changed: ["a"], changedMeanwhile: [] });
    expect(await reading).toMatchObject({ exitCode: 0, changed: [], changedMeanwhile: [] });
  });
});
