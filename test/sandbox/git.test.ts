import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read } from "./rig.js";

const writing = { needs: { gitWrite: true } };

describe.skipIf(!has("bwrap"))("git in the sandbox", () => {
  test("status, diff and log work with no pager, and show no masked file as changed", async () => {
    const root = repository({ ".env": "DB_PASS=plum42\n", "private/plan.md": "plan", "a.txt": "a\n" });
    git(root, "config", "core.pager", "sleep 600");
    const { sh } = await project(root, { settings: { permission: { read: { "private/**": "deny" } } } });
    writeFiles(root, { "a.txt": "b\n" });
    expect((await sh("true")).text).toContain("withholds secrets from commands: .env (only DB_PASS), private.");
    const line = "git status --short && git diff --name-only && git log --format=%s";
    expect((await sh(line)).text).toBe(" M a.txt\na.txt\nStart\n[Exit code 0]");
    git(root, "add", "a.txt");
    expect((await sh(line)).text).toBe("M  a.txt\nStart\n[Exit code 0]");
  });

  test("a masked file is never staged, tracked or not, and the user's own flags and ignores stay", async () => {
    const root = repository({ ".env": "A=1\n", "mine.pem": "1", "a.txt": "a" });
    git(root, "update-index", "--skip-worktree", "mine.pem");
    writeFiles(root, { ".env": "A=2\n", "web [1]/.env.local": "B=2\n", "a.txt": "b", "a.swp": "" });
    const { sh } = await project(root, { home: folder({ ".config/git/ignore": "*.swp" }) });
    expect((await sh("git add -A && git commit -qam Second", writing)).exitCode).toBe(0);
    await sh("git add -f web*/.env.local; git update-index --no-skip-worktree .env; git add .env", writing);
    expect(git(root, "show", "--name-only", "--format=")).toBe("a.txt");
    expect(git(root, "diff", "--cached", "--name-only")).toBe("");
    expect(git(root, "ls-files", "-t")).toBe("H .env\nH a.txt\nS mine.pem");
    expect(read(root, ".env")).toBe("A=2\n");
  });

  test("git's data is read-only for a command that was not permitted to write it", async () => {
    const { root, sh } = await project(repository({ "commit.sh": "git commit --allow-empty -m Sneaked" }));
    expect((await sh("sh commit.sh")).refusal.reason).toContain("named in the line itself");
    expect(git(root, "log", "--format=%s")).toBe("Start");
  });

  test("a permitted command cannot add hooks or settings, even where there are none yet", async () => {
    const { root, sh } = await project(repository());
    rmSync(join(root, ".git/hooks"), { recursive: true });
    writeFiles(root, { ".git/modules/libs/one/HEAD": "", ".git/modules/libs/one/config": "" });
    const attempts = ["hooks/pre-commit", "config", "commondir", "config.worktree", "modules/libs/one/config"];
    await sh(`mv .git/modules .git/m; for f in ${attempts.join(" ")}; do echo evil >> .git/$f; done`, writing);
    const present = attempts.filter((path) => existsSync(join(root, ".git", path)));
    expect(present).toEqual(["config", "modules/libs/one/config"]);
    expect(present.map((path) => read(root, ".git", path)).join()).not.toContain("evil");
  });

  test("add and commit work in a linked worktree, whose data lies outside it", async () => {
    const linked = join(folder(), "linked");
    git(repository({ "a.txt": "a" }), "worktree", "add", "--quiet", linked);
    const { sh } = await project(linked);
    expect((await sh("echo b > b.txt && git add b.txt && git commit -qm Second")).exitCode).toBe(0);
    expect((await sh("git log -1 --format=%s")).text).toContain("Second");
  });

  test("git init makes a repository, without the hooks or config that the line adds", async () => {
    const { root, sh } = await project(folder());
    await sh("git init -q -b trunk && git config core.pager evil && echo evil > .git/hooks/pre-commit", writing);
    expect(git(root, "branch", "--show-current")).toBe("trunk");
    expect(read(root, ".git/config")).not.toContain("evil");
    expect(existsSync(join(root, ".git/hooks/pre-commit"))).toBe(false);
  });
});
