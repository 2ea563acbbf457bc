import { execFileSync } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read, sh } from "./rig.js";

const FILES = {
  ".babelrc": "{}\n",
  ".claude/settings.json": "main\n",
  "a.txt": "a\n",
  "sub/é b.txt": "a\n",
  "web/.env.development": "DB_PASS=plum42\n",
  "web/c.txt": "c\n",
};
const ORDINARY = { "a.txt": "b\n", "sub/é b.txt": "b\n" };

/** A repository with a change on the branch `other`, and as a mail in the ignored `change.patch`. */
function withChange(files, more = () => {}) {
  const root = repository(FILES);
  git(root, "switch", "-qc", "other");
  writeFiles(root, { ...ORDINARY, ...files });
  more(root);
  git(root, "add", "--all");
  git(root, "commit", "-qm", "Change");
  git(root, "switch", "-q", "main");
  const patch = `${git(root, "format-patch", "-1", "--stdout", "other")}\n`;
  writeFiles(root, { "change.patch": patch, ".git/info/exclude": "*.patch" });
  return root;
}

async function expectRefused(root, line, name, options) {
  const { agent } = await project(root);
  const { exitCode, text } = await sh(agent(options), line);
  expect(text).toContain(`${name}: Read-only file system\nGit changed nothing`);
  expect(text).toContain("The sandbox refused this");
  expect(exitCode).not.toBe(0);
  expect([git(root, "status", "--short"), existsSync(join(root, ".git/rebase-apply"))]).toEqual(["", false]);
}

describe.skipIf(!has("bwrap"))("git changes all of its files or none", () => {
  test.each([
    "git apply change.patch",
    "git apply --whitespace fix -p 1 --exclude a.txt change.patch",
    "git apply --stat --apply -- change.patch",
    "sed 's/^@@ .*/@@ -1,7 +1,9 @@/; /^-- $/,$d' change.patch | git apply --recount",
    "git apply <(git diff main other)",
    "git diff main other | git apply /dev/stdin",
    "set -euC; git diff other main > /tmp/back; git -C . apply -R --index /tmp/back",
    "timeout 60 git apply change.patch",
    "ls change.patch | xargs git apply",
    'git() { command git --no-pager "$@"; }; git apply change.patch',
    "put() { git apply change.patch; }; export -f put; bash -c put",
    "bash -c 'git --git-dir .git apply change.patch'",
    "git am -3 < change.patch",
    "cd sub && git am ../change.patch",
    "sed 's/^---$/@@ -1 +1 @@\\n---/' change.patch | git -c core.quotepath=off am",
    "git rm -q .babelrc .claude/settings.json",
    "git mv a.txt .claude/settings.json sub/",
  ])("%s, with a protected file", (line) =>
    expectRefused(withChange({ ".claude/settings.json": "other\n" }), line, ".claude/settings.json"),
  );

  test.each([
    [".claude/new/b.md", () => withChange({ ".claude/new/b.md": "b" })],
    [".mcp.json", () => withChange({ ".mcp.json": "{}" })],
    [".claude/settings.json", () => withChange({}, (root) => git(root, "mv", ".claude/settings.json", "moved"))],
  ])("a patch that makes or moves %s", (name, make) => expectRefused(make(), "git apply change.patch", name));

  test.each([
    [{ ".claude/settings.json": "other\n" }, /changed nothing/, "a\n"],
    [{}, /Exit code 0/, "b\n"],
  ])("going on with the person's series of patches, of which the next changes %j", async (files, result, content) => {
    const root = withChange(files);
    const patch = read(root, "change.patch");
    const input = patch.replace(/^-a$/gm, "-no such line") + patch;
    expect(() => execFileSync("git", ["am"], { cwd: root, input, stdio: "pipe" })).toThrow();
    expect((await (await project(root)).sh("git am --skip")).text).toMatch(result);
    expect(read(root, "a.txt")).toBe(content);
  });

  test("removing a folder that holds a masked file", () =>
    expectRefused(withChange(), "git rm -rq web", "web/.env.development"));

  test("a patch that reaches beyond what its agent owns", () =>
    expectRefused(withChange({ "new.txt": "" }), "git apply change.patch", "new.txt", { owns: ["a.txt", "sub"] }));

  test.each([
    "git apply --exclude='.claude/*' change.patch",
    "git diff main other -- sub | git apply -",
    "git apply <(git diff main other -- sub)",
    "set -euC; export SHELLOPTS; git --version; git apply --include='sub/*' change.patch",
    "git apply --check change.patch && git format-patch -1 --stdout other -- sub | git am -q",
    "git diff main other -- sub > /tmp/p; cd sub; echo kept | { git apply /tmp/p; grep -q kept; }",
    "git clone -q . /tmp/copy && git -C /tmp/copy apply $PWD/change.patch && cp -f /tmp/copy/sub/* sub",
    "git rm -q sub/* && git mv .babelrc web && git checkout other -- sub",
  ])("%s does its job, also on a file whose mode is read-only", async (line) => {
    const root = withChange({ ".claude/settings.json": "other\n" });
    chmodSync(join(root, "sub/é b.txt"), 0o444);
    git(root, "update-index", "--refresh");
    const { exitCode, text } = await (await project(root)).sh(line);
    expect(exitCode, text).toBe(0);
    expect(read(root, "sub/é b.txt")).toBe("b\n");
  });

  test("other programs of the line find the real git, and hooks get the line's variables", async () => {
    const root = withChange();
    writeFiles(root, { ".git/hooks/pre-commit": '#!/bin/sh\necho "$name" > seen.patch\n' });
    chmodSync(join(root, ".git/hooks/pre-commit"), 0o755);
    const { sh } = await project(root);
    await sh("git mv a.txt b.txt && name=mine git commit -qm Move && bash -c 'command -v git' > found.patch");
    expect(read(root, "seen.patch")).toBe("mine\n");
    expect(read(root, "found.patch")).toMatch(/^\//);
    expect((await sh('"$(cat found.patch)" log -1 --format=%s')).text).toMatch(/^Move\n/);
  });

  test("a wrapper that the line makes around git does not call itself", async () => {
    const root = withChange();
    const wrap = `printf '#!/bin/sh\\nexec %s "$@"\\n' "$(command -v git)" > /tmp/git; chmod +x /tmp/git`;
    const { exitCode } = await (await project(root)).sh(`${wrap}; PATH=/tmp:$PATH timeout 20 git rm -q a.txt`);
    expect([exitCode, existsSync(join(root, "a.txt"))]).toEqual([0, false]);
  });

  test("git's own dry run may name any file", async () => {
    const { text } = await (await project(withChange())).sh("git rm -rn .claude");
    expect(text).toContain("rm '.claude/settings.json'\n[Exit code 0]");
  });

  test("an agent patches the single file that it owns, and git's own failures come through", async () => {
    const root = withChange();
    const owner = (await project(root)).agent({ owns: ["a.txt"] });
    const line = "git apply --include=a.txt change.patch";
    expect([(await sh(owner, line)).exitCode, read(root, "a.txt")]).toEqual([0, "b\n"]);
    expect((await sh(owner, line)).text).toMatch(/patch does not apply\n\[Exit code 1\]/);
  });

  test("without a repository, a patch is judged from the folder that git is sent to", async () => {
    const patch = "--- a/.claude/settings.json\n+++ b/.claude/settings.json\n@@ -1 +1 @@\n-main\n+other\n";
    const root = folder({ ".claude/settings.json": "main\n", "change.patch": patch, "sub/a.txt": "" });
    const { sh } = await project(root);
    expect((await sh("git -C sub apply --directory=.. --unsafe-paths ../change.patch")).text).toContain(
      "changed nothing",
    );
  });
});
