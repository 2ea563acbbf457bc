// Each line runs on two copies of a project: in the sandbox, and with no sandbox at all.
import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { cpSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { project } from "../sandbox/rig.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { picture } from "../workspace/setup.js";
import { crate, pom } from "./registry.js";
import { environmentFor, hasToolchains } from "./toolchains.js";

const FILES = {
  ".gitignore": "node_modules\ntarget\n.venv\n",
  ".env.production": "API_BASE=/shop-api\nDB_PASS=plum42\n",
  ".claude/settings.json": "{}",
  "certs/server.key": generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }),
  "package.json": JSON.stringify({
    name: "app",
    version: "1.0.0",
    scripts: { build: "node build.js API_BASE", test: "node --test src/" },
  }),
  "build.js":
    'process.loadEnvFile(".env.production"); require("fs").writeFileSync("out.txt", `${process.env[process.argv[2]]}`);',
  "src/a.test.js": 'require("node:test")("adds", () => {});',
  "src/notes.txt": "b\na\nb\n",
  "src/main.c": '#include <stdio.h>\nint main() { puts("42"); }',
  "src/main.rs": 'fn main() { println!("42"); }',
  "go/go.mod": "module app\n",
  "go/main.go": "package  app\n",
  "Main.java": "class Main { public static void main(String[] a) { System.out.println(42); } }",
  "test_a.py": "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass\n",
  "Cargo.toml": crate("app"),
  "pom.xml": pom("app"),
  Makefile: "include .env.production\nout.txt:\n\techo $(API_BASE) > out.txt\n",
};

const SAME = [
  "ls -R src > out.txt",
  "sort -u src/notes.txt -o src/notes.txt",
  "sed -i s/b/c/ src/notes.txt",
  "find . -name '*.txt' | sort | xargs wc -l > /tmp/$$.count; mv /tmp/$$.count count",
  "mkdir -p a/b && cp -a src a/b && mv a c && ln -s c d && chmod +x c/b/src/main.c",
  "tar czf - src | (mkdir x && tar xzf - -C x)",
  "grep -c . missing.txt",
  "rm -r src",
  "make -s",
  "npm run build",
  "npm test",
  "npm version minor --no-git-tag-version",
  "npm install --offline",
  "pnpm install --offline",
  "pnpm run build",
  "yarn install",
  "node -e 'process.exit(3)'",
  "python3 -B -m unittest -q",
  "python3 -c 'import tempfile; print(len(tempfile.mkdtemp()) > 0)' > out.txt",
  "python3 -m venv --without-pip .venv && .venv/bin/python -c 'print(1)' > out.txt",
  "uv venv -q && uv pip list -q > out.txt",
  "g++ -x c src/main.c -o a.out && ./a.out > out.txt && rm a.out",
  "cargo run -q --offline > out.txt",
  "cd go && gofmt -w . && go build ./...",
  '"$JAVA_HOME/bin/java" Main.java > out.txt',
  "mvn -B -q -o validate",
  "git status --short > out.txt; git log --format=%s >> out.txt",
  "echo c >> src/notes.txt && git add -A && git commit -qm Work",
  "git switch other",
  "git checkout -b topic other",
  "git merge -q --no-ff -m Merge other",
  "git rebase other",
  "git cherry-pick other",
  "git switch -q other && git revert --no-edit HEAD",
  "echo c >> src/notes.txt && git stash && git switch other && git stash pop",
  "git reset --hard other",
  "git mv src/notes.txt notes.txt && git rm -q Makefile",
  "git tag -a v1 -m One && git branch -m other renamed && git branch -D renamed",
  "git push -q -u origin other",
  "git fetch -q && git switch theirs",
  "git pull -q origin main",
  "git config user.name Other && git remote add up https://example.invalid/up.git",
  "touch junk && git clean -fdq && git gc -q",
  "git config user.email > out.txt",
];

/** These differ, and the result must name what was withheld and how to ask for it. */
const TOLD = [
  ["node build.js DB_PASS", /only DB_PASS.*outside_sandbox/s],
  ["node -p process.env.DEPLOY_TOKEN > out.txt", /\$DEPLOY_TOKEN.*outside_sandbox/s],
  ["cp -r certs certs.bak", /certs\/server\.key.*outside_sandbox/s],
  ["tar cf all.tar certs", /certs\/server\.key.*outside_sandbox/s],
  ["node -e 'fs.copyFileSync(os.homedir() + `/notes.txt`, `out.txt`)'", /~\/notes\.txt.*--add-dir/s],
  ["node -e 'fs.writeFileSync(`.claude/settings.json`, ``)'", /sandbox refused.*outside_sandbox/s],
  ["git config core.editor vi", /core\.editor.*outside_sandbox/s],
];

const stateOf = (root) => ({
  files: Object.entries(picture(root)).filter(([path]) => !/^(node_modules|target|\.venv|\.yarn)\b/.test(path)),
  git: ["status --short --branch", "log --all --format=%T%s%d", "ls-files -t", "config --local -l"].map((words) =>
    git(root, ...words.split(" ")).replace(/retinue-test-\w+/g, ""),
  ),
});

function setUp() {
  const source = repository(FILES);
  git(source, "branch", "theirs");
  const copy = () => {
    const [origin, root] = [folder(), folder()];
    cpSync(source, origin, { recursive: true });
    git(root, "clone", "-q", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", origin, ".");
    git(root, "switch", "-qc", "other");
    writeFiles(root, { ".claude/settings.json": "[]", ".env.production": "DB_PASS=pear77\n", ".mcp.json": "{}" });
    git(root, "add", "-A");
    // By another committer, or a cherry-pick within the same second would make the very same commit.
    git(root, "-c", "user.name=Other", "commit", "-qm", "Other");
    git(root, "switch", "-q", "main");
    const home = folder({ "notes.txt": "mine" });
    return { origin, root, home, env: { ...environmentFor(home), HOME: home, DEPLOY_TOKEN: "lime19" } };
  };
  return [copy(), copy()];
}

async function bothWays(line) {
  const [inside, outside] = setUp();
  const { sh } = await project(inside.root, inside);
  const result = await sh(line).catch((error) => ({ text: error.message }));
  const exitCode = await new Promise((resolve) =>
    execFile("bash", ["-c", line], { cwd: outside.root, env: outside.env }, (error) => resolve(error?.code ?? 0)),
  );
  return {
    text: result.text,
    inside: { exitCode: result.exitCode, ...stateOf(inside.root) },
    outside: { exitCode, ...stateOf(outside.root) },
  };
}

const sorted = ({ git: [status, log, ...rest], ...state }) => ({
  ...state,
  git: [status, log.split("\n").sort(), ...rest],
});

describe.skipIf(!hasToolchains)("inside and outside the sandbox", { timeout: 300_000 }, () => {
  test.each(SAME)("%s gives the same files and exit code", async (line) => {
    const { text, inside, outside } = await bothWays(line);
    expect(sorted(inside), text).toEqual(sorted(outside));
    expect(inside.exitCode === 0, text).toBe(!/missing|exit\(3\)/.test(line));
  });

  test.each(TOLD)("%s says what was withheld", async (line, note) => {
    const { text, inside, outside } = await bothWays(line);
    expect(inside).not.toEqual(outside);
    expect(text).toMatch(note);
    expect(JSON.stringify(inside.files)).not.toContain("retinue-redacted");
  });
});
