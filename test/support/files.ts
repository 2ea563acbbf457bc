import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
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

function commitAll(root) {
  git(root, "add", "--all");
  git(root, "-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message=Start");
}

/** Gives a function that copies the `.git` in `root`, as it is now, to another folder. */
function copierOf(root) {
  const entries = ["", ...readdirSync(join(root, ".git"), { recursive: true })].map((name) => {
    const path = join(root, ".git", name);
    const stats = statSync(path);
    return { name, mode: stats.mode, content: stats.isFile() && readFileSync(path) };
  });
  return (target) => {
    for (const { name, mode, content } of entries) {
      if (content) writeFileSync(join(target, ".git", name), content, { mode });
      else mkdirSync(join(target, ".git", name), { recursive: true });
    }
  };
}

// Made once, since running git for each new repository takes a tenth of the suite's time.
let templates = null;

function makeTemplates() {
  const root = folder();
  git(root, "init", "--quiet", "--initial-branch=main");
  git(root, "config", "user.name", "Test");
  git(root, "config", "user.email", "test@example.invalid");
  const withoutCommit = copierOf(root);
  commitAll(root);
  return { withoutCommit, withEmptyCommit: copierOf(root) };
}

/** A git repository with `files` committed on `main`. */
export function repository(files = {}) {
  templates ??= makeTemplates();
  const root = folder(files);
  if (Object.keys(files).length === 0) templates.withEmptyCommit(root);
  else {
    templates.withoutCommit(root);
    commitAll(root);
  }
  return root;
}
