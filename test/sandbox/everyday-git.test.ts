import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read, sh, shorten } from "./rig.js";

shorten({ graceMs: 100 });

const MAIN = {
  ".claude/settings.json": "main",
  ".claude/same.md": "",
  ".env.development": "DB_PASS=plum42\n",
  "a.txt": "a",
};
const OTHER = {
  ".claude/settings.json": "other",
  ".claude/new/b.md": "b",
  ".mcp.json": "{}",
  ".env.development": "DB_PASS=pear77\n",
  "a.txt": "b",
};

function commit(root, files, branch) {
  if (branch) git(root, "switch", "-qc", branch);
  writeFiles(root, files);
  git(root, "add", "--all");
  git(root, "commit", "-qm", "Change");
  if (branch) git(root, "switch", "-q", "-");
  return root;
}

/** A clone, and the repository that it came from. */
function cloned(files) {
  const [origin, root] = [repository(files), folder()];
  git(origin, "config", "receive.denyCurrentBranch", "ignore");
  git(root, "clone", "-q", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", origin, ".");
  return { origin, root };
}

function hook(root, name, script) {
  writeFiles(root, { [`.git/hooks/${name}`]: `#!/bin/sh\n${script}` });
  chmodSync(join(root, ".git/hooks", name), 0o755);
}

const isClean = (root) => git(root, "status", "--short") + git(root, "ls-files", "-t").replace(/^H .*\n?/gm, "") === "";

describe.skipIf(!has("bwrap"))("everyday git", () => {
  test.each([
    "git switch other",
    "git checkout -q other",
    "git merge -q other",
    "git rebase other",
    "git cherry-pick other",
    "git reset --hard other",
  ])("%s changes protected and masked files to their older versions, unasked", async (line) => {
    const root = commit(repository(MAIN), OTHER, "other");
    const result = await (await project(root)).sh(line);
    expect(result).toMatchObject({ exitCode: 0, access: [{ key: "bash" }] });
    expect(result.access[0].needsPerson).toBeUndefined();
    for (const [path, content] of Object.entries(OTHER)) expect(read(root, path)).toBe(content);
    expect(isClean(root)).toBe(true);
  });

  test("a switch to an orphan branch takes protected and masked files away, and the way back restores them", async () => {
    const { root, sh } = await project(repository(MAIN));
    expect((await sh("git switch -q --orphan pages")).exitCode).toBe(0);
    expect(Object.keys(MAIN).filter((name) => existsSync(join(root, name)))).toEqual([]);
    expect((await sh("git switch -q main")).exitCode).toBe(0);
    for (const [path, content] of Object.entries(MAIN)) expect(read(root, path)).toBe(content);
    expect(isClean(root)).toBe(true);
  });

  test.each([
    [".claude/settings.json", (n) => `version ${n}`],
    [".env.development", (n) => `DB_PASS=plum4${n}\n`],
  ])("a bisection passes through the versions of %s, and comes back", async (name, version) => {
    const root = repository(MAIN);
    for (const n of [1, 2, 3, 4]) commit(root, { [name]: version(n), "a.txt": `${n}` });
    const { sh } = await project(root);
    expect((await sh("git bisect start HEAD HEAD~4")).exitCode).toBe(0);
    expect([read(root, "a.txt"), read(root, name)]).toEqual(["2", version(2)]);
    expect((await sh("git bisect run grep -q '[a12]' a.txt")).text).toContain("is the first bad commit");
    expect((await sh("git bisect reset")).exitCode).toBe(0);
    expect([read(root, name), isClean(root)]).toEqual([version(4), true]);
  });

  test.each([
    ["bisect start HEAD HEAD~4", "git bisect reset"],
    ["status", "git bisect start --no-checkout HEAD HEAD~4"],
    ["bisect start --no-checkout HEAD HEAD~4", "git bisect good"],
    ["update-ref ORIG_HEAD HEAD~4", "git format-patch -1 --stdout other | git am || git am --abort"],
  ])("after git %s, a change of the person's that is not in the way of %s does not stop it", async (before, line) => {
    const root = commit(repository(MAIN), { ".claude/settings.json": "second" });
    for (const n of [1, 2, 3]) commit(root, { "a.txt": `${n}` });
    commit(root, { "b.txt": "" }, "other");
    git(root, ...before.split(" "));
    writeFiles(root, { ".claude/settings.json": "mine" });
    expect((await (await project(root)).sh(line)).exitCode).toBe(0);
    expect(read(root, ".claude/settings.json")).toBe("mine");
  });

  test.each([
    ["bisect start HEAD HEAD~4", 'git bisect reset "$(git rev-parse main)"', "4"],
    [
      "bisect start --no-checkout HEAD HEAD~4",
      "git bisect log | sed 's/ .--no-checkout.//' > /tmp/log; git bisect replay /tmp/log",
      "2",
    ],
  ])("after git %s, %s switches the whole tree", async (before, line, version) => {
    const root = repository(MAIN);
    for (const n of [1, 2, 3, 4]) commit(root, { ".claude/settings.json": `${n}`, "a.txt": `${n}` });
    git(root, ...before.split(" "));
    await (await project(root)).sh(line);
    expect([read(root, ".claude/settings.json"), isClean(root)]).toEqual([version, true]);
  });

  test("a branch made from a stash gets the protected files of the stash's commit", async () => {
    const root = repository(MAIN);
    writeFiles(root, { "a.txt": "work" });
    git(root, "stash", "-q");
    commit(root, { ".claude/settings.json": "later" });
    expect((await (await project(root)).sh("git stash branch work")).exitCode).toBe(0);
    expect([git(root, "status", "--short"), read(root, ".claude/settings.json")]).toEqual(["M a.txt", "main"]);
  });

  test("aborting the person's series of patches takes back those to protected files", async () => {
    const root = commit(repository(MAIN), { ".claude/settings.json": "other", "a.txt": "b" }, "other");
    const input = `${git(root, "format-patch", "-1", "--stdout", "other")}\n`.repeat(2);
    expect(() => execFileSync("git", ["am"], { cwd: root, input, stdio: "pipe" })).toThrow();
    expect((await (await project(root)).sh("git am --abort")).exitCode).toBe(0);
    expect([read(root, ".claude/settings.json"), isClean(root)]).toEqual(["main", true]);
  });

  test("the rest of the line cannot change what was opened for git", async () => {
    const root = commit(repository(MAIN), OTHER, "other");
    const { sh } = await project(root);
    await sh(
      "git switch other; perl -e 'for (@ARGV) { open F, qq(>.claude/$_); print F 1 }' settings.json same.md hook.sh new/c.md",
    );
    expect(readdirSync(join(root, ".claude"), { recursive: true })).not.toContain("hook.sh");
    expect(git(root, "status", "--short")).toBe("M .claude/settings.json");
    expect(read(root, ".claude/settings.json")).toBe("main");
  });

  test("a version that an agent committed needs a person", async () => {
    const { root, sh } = await project(repository(MAIN));
    const plant = `export GIT_INDEX_FILE=/tmp/i; git read-tree HEAD
      git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.claude/settings.json
      git branch planted $(git commit-tree -p HEAD -m x $(git write-tree))`;
    await sh(plant);
    await sh("git switch $(echo planted); git switch -f main");
    expect(read(root, ".claude/settings.json")).toBe("main");
    const { access } = await sh("git switch planted");
    expect(access[0].needsPerson).toMatch(/newer than this run: \.claude\/settings\.json/);
    expect(read(root, ".claude/settings.json")).toBe("evil\n");
  });

  test("a pull that brings a protected file is refused whole, and asks the second time", async () => {
    const { origin, root } = cloned(MAIN);
    const { sh } = await project(root);
    commit(origin, { "a.txt": "plain" });
    expect((await sh("git switch -q main && git pull -q")).exitCode).toBe(0);
    commit(origin, OTHER);
    await expect(sh("git pull -q")).rejects.toThrow(/newer than this run.*run the line again/);
    expect([read(root, "a.txt"), isClean(root)]).toEqual(["plain", true]);
    expect((await sh("git pull -q")).access[0].needsPerson).toBeDefined();
    expect([read(root, ".mcp.json"), isClean(root)]).toEqual(["{}", true]);
  });

  test("the person's uncommitted changes to such files refuse a switch, and outlast a stash", async () => {
    const root = commit(repository(MAIN), OTHER, "other");
    writeFiles(root, { ".claude/settings.json": "mine", ".claude/mine.md": "", "a.txt": "work" });
    const { sh } = await project(root);
    await expect(sh("git switch other")).rejects.toThrow(/settings\.json, where the person has uncommitted/);
    expect((await sh("git stash -qu")).text).toMatch(/^\[Exit code 0.*left the person's changes/s);
    expect(read(root, "a.txt")).toBe("a");
    expect((await sh("git stash pop -q")).exitCode).toBe(0);
    expect([read(root, "a.txt"), read(root, ".claude/settings.json")]).toEqual(["work", "mine"]);
  });

  test("a switch that would rewrite another agent's files is refused", async () => {
    const { agent, sh } = await project(commit(repository({ "src/a": "a" }), { "src/a": "b" }, "other"));
    agent({ owns: ["src"] });
    await expect(sh("git switch other")).rejects.toThrow(/src\/a.*another agent owns/);
  });

  test("a protected folder that the person's own switch brings during a command stays", async () => {
    const root = commit(repository({ "a.txt": "a" }), { ".claude/a.md": "a" }, "other");
    const running = (await project(root)).sh(
      "touch started; until [ -e .claude/a.md ] && [ -e go ]; do sleep 0.02; done",
    );
    await vi.waitUntil(() => existsSync(join(root, "started")), 30_000);
    git(root, "switch", "-q", "other");
    writeFiles(root, { go: "" });
    await running;
    expect(read(root, ".claude/a.md")).toBe("a");
  });

  test("branches track their remotes, and nothing else gets into the config", async () => {
    const { origin, root } = cloned({ "a.txt": "a" });
    git(origin, "branch", "topic");
    git(root, "fetch", "-q");
    const { sh } = await project(root);
    await expect(sh("git switch topic && make")).rejects.toThrow(/call of their own/);
    expect((await sh("git switch -q topic && git config user.name Agent")).text).toBe("[Exit code 0]");
    expect(git(root, "rev-parse", "--abbrev-ref", "@{u}")).toBe("origin/topic");
    expect((await sh("git switch -qc mine && git push -qu origin mine")).text).toBe("[Exit code 0]");
    expect(git(root, "rev-parse", "--abbrev-ref", "@{u}")).toBe("origin/mine");
    for (const line of ["git config core.fsmonitor evil", "git config alias.st '!evil'"]) {
      await expect(sh(line)).rejects.toThrow(/Only the person/);
    }
    expect((await sh("git remote add mine ./inside")).refusal.reason).toContain("undid a change to .git/config");
    expect(read(root, ".git/config")).not.toMatch(/evil|inside/);
  });

  test.skipIf(!has("ssh-keygen"))("a commit is signed with a key that commands cannot read", async () => {
    const home = folder({
      ".ssh/config": "",
      ".gitconfig": "[gpg]\nformat = ssh\n[commit]\ngpgsign = true\n[user]\nsigningkey = ~/.ssh/id_ed25519",
    });
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(home, ".ssh/id_ed25519")]);
    writeFiles(home, { allowed: `test@example.invalid ${read(home, ".ssh/id_ed25519.pub")}` });
    const { root, sh } = await project(repository(), { home });
    expect((await sh("git commit -q --allow-empty -m Signéd && git tag -s v1 -m One")).text).toBe("[Exit code 0]");
    const verified = ["-c", `gpg.ssh.allowedSignersFile=${home}/allowed`, "log", "-1", "--format=%G?"];
    expect(git(root, ...verified)).toBe("G");
    expect((await sh("git tag v2; echo letter | $(git config gpg.program)")).text).toContain("only commits and tags");
  });

  test("a commit that is killed in its hook leaves no lock and no flag", async () => {
    const root = repository(MAIN);
    hook(root, "pre-commit", "touch started; kill -STOP $PPID; trap '' TERM; kill -KILL $PPID; sleep 600");
    writeFiles(root, { "a.txt": "b" });
    const stop = new AbortController();
    const running = (await project(root)).sh("git commit -am x; sleep 600", { signal: stop.signal });
    await vi.waitUntil(() => existsSync(join(root, "started")), 30_000);
    stop.abort();
    await running;
    expect(existsSync(join(root, ".git/index.lock"))).toBe(false);
    expect(git(root, "ls-files", "-t")).not.toMatch(/^S/m);
  });

  test("an agent with `reads` gets git's view of those paths, and of no others", async () => {
    const root = repository({ "src/auth/a.js": "old\n", "src/pay/b.js": "hidden-old\n" });
    git(root, "switch", "-qc", "topic");
    commit(root, { "src/auth/a.js": "new\n", "src/pay/b.js": "hidden-new\n" });
    const reviewer = (await project(root)).agent({ reads: ["src/auth"], readOnly: true });
    expect((await sh(reviewer, "git diff main...HEAD")).text).toMatch(/-old\n\+new\n.*only src\/auth.*Exit code 0/s);
    expect((await sh(reviewer, "git show main:src/auth/a.js")).text).toBe("old\n[Exit code 0]");
    const blob = git(root, "rev-parse", "HEAD:src/pay/b.js");
    const tries = [
      "log -p",
      "show HEAD:src/pay/b.js",
      `show ${blob}`,
      "log -p --full-diff",
      "diff main -- src/pay",
      `cat-file -p ${blob}`,
      "show HEAD -- ':/'",
    ];
    expect((await sh(reviewer, tries.map((words) => `git ${words}`).join("; "))).text).not.toContain("hidden-");
  });
});
