import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

export function writeFiles(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

/** A folder that holds `files` and is removed when the test ends. */
export function folder(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "retinue-test-")));
  onTestFinished(() => {
    for (const path of [root, `${root}.retinue-worktrees`])
      rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  });
  writeFiles(root, files);
  return root;
}

export function git(cwd, ...args) {
  const env = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_SYSTEM: "/dev/null" };
  return execFileSync("git", args, { cwd, env, encoding: "utf8" }).trim();
}

/** A git repository with `files` committed on `main`. */
export function repository(files = {}) {
  const root = folder(files);
  git(root, "init", "--quiet", "--initial-branch=main");
  git(root, "config", "user.name", "Test");
  git(root, "config", "user.email", "test@example.invalid");
  git(root, "add", "--all");
  git(root, "commit", "--quiet", "--allow-empty", "--message=Start");
  return root;
}
