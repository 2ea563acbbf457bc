import { existsSync, mkdirSync, realpathSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
import { CheckoutCopy } from "../../src/changes/checkout-copy.js";
import { recordOf, setStart, workOf } from "../../src/changes/worktree-state.js";
import { sweepWorktrees } from "../../src/changes/worktree-sweep.js";
import {
  createWorktree,
  removeIfEmpty,
  removeWorktree,
  settleWorktree,
  worktreePatch,
} from "../../src/changes/worktrees.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { owner, picture, read, shell, workspaceAt } from "../workspace/setup.js";
import { applyWorktree, newWorktree } from "./landing-rig.js";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n";

async function start(root) {
  const { workspace, agent, home } = workspaceAt(root);
  const worktree = await newWorktree(workspace, "worker-1", home);
  const apply = (permit = async () => {}) => applyWorktree(agent(), worktree, permit);
  return { workspace, agent, home, worktree, path: worktree.path, apply };
}

const leftovers = (root) =>
  [git(root, "branch", "--list", "retinue/*"), ...git(root, "worktree", "list").split("\n").slice(1)].join("");

test("several worktrees start at once from the current branch, and leave nothing behind when unchanged", async () => {
  const root = repository({ a: "main" });
  await shell(root, "git checkout -qb feature; echo feature > a; git commit -qam Feature");
  const { workspace } = workspaceAt(root);
  const worktrees = await Promise.all(Array.from({ length: 4 }, () => newWorktree(workspace, "same name/..")));
  for (const { path } of worktrees) {
    expect(git(path, "rev-parse", "HEAD")).toBe(git(root, "rev-parse", "feature"));
    expect(read(path, "a")).toBe("feature\n");
  }
  const settled = await Promise.all(worktrees.map((worktree) => settleWorktree(workspace, worktree)));
  expect(settled).toEqual(Array(4).fill({ kept: false, filesChanged: [] }));
  expect(leftovers(root)).toBe("");
  expect(existsSync(`${root}.retinue-worktrees`)).toBe(false);
});

test("a worktree has the person's uncommitted work and no secrets, and adds no object to the repository", async () => {
  const root = repository({ edit: "0", gone: "0", staged: "0", "swap/a": "0", ".env": "A=1", ".env.example": "A=" });
  await shell(
    root,
    `echo 1 > edit; rm gone; echo 1 > staged; git add staged; rm -r swap; echo file > swap; mkdir new; echo 1 > new/a
     chmod +x new/a; ln -s edit link; echo B=2 > new/.env.local; echo A=2 > .env`,
  );
  const objects = picture(join(root, ".git/objects"));
  const { workspace, worktree, path } = await start(root);
  const { ".env": _, "new/.env.local": __, ...expected } = picture(root);
  expect(picture(path)).toEqual(expected);
  expect(git(path, "status", "--short")).not.toContain(".env");
  expect(picture(join(root, ".git/objects"))).toEqual(objects);
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: false, filesChanged: [] });
});

test("a change that git has been told not to look for is in the worktree too", async () => {
  const root = repository({ a: "0", b: "0" });
  await shell(root, "git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 1 | tee a b");
  const { workspace, worktree, path } = await start(root);
  expect([read(path, "a"), read(path, "b")]).toEqual(["1\n", "1\n"]);
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: false, filesChanged: [] });
});

test("a worktree's work is remembered only until something in it changes", async () => {
  const root = repository({ ".gitignore": "node_modules/", "sub/a": "0" });
  const { workspace, worktree, path } = await start(root);
  await shell(path, "mkdir -p empty/inner node_modules; touch node_modules/b");
  const work = () => workOf(workspace.git, worktree);
  for (const [line, names] of [
    ["cp -p sub/a ../a; printf 1 > sub/a; touch -r ../a sub/a; rm ../a; chmod +x sub/a", ["sub/a"]],
    ["touch empty/inner/c", ["empty/inner/c", "sub/a"]],
    ["git add -f node_modules/b", ["empty/inner/c", "node_modules/b", "sub/a"]],
    ["rm -r empty", ["node_modules/b", "sub/a"]],
  ]) {
    await expect.poll(async () => new Set([await work(), await work()]).size, { timeout: 20_000 }).toBe(1);
    await shell(path, line);
    expect((await work()).files.map(({ name }) => name)).toEqual(names);
  }
});

test("an edit that keeps a file's size and time is work, whatever git is set to overlook", async () => {
  const root = repository({ a: "0", b: "0" });
  await shell(
    root,
    "git config core.ignoreStat true; git config core.trustctime false; git config core.checkStat minimal",
  );
  const { workspace, home } = workspaceAt(root);
  const setUp = (path) => shell(path, "touch -t 202001010000 a");
  const { worktree } = await createWorktree(workspace, { name: "worker", run: "run", home, setUp });
  // Git compares whole seconds.
  const nextSecond = Math.ceil(statSync(join(worktree.path, "a")).ctimeMs / 1000) * 1000;
  await expect.poll(Date.now, { timeout: 20_000 }).toBeGreaterThan(nextSecond + 20);
  await shell(worktree.path, "printf 1 | tee a b; touch -t 202001010000 a");
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: true, filesChanged: ["a", "b"] });
});

test("in a sparse checkout, a file that is written outside the chosen folders is work", async () => {
  const root = repository({ "in/a": "0", "out/b": "0", "out/c": "0" });
  git(root, "sparse-checkout", "set", "in");
  const { workspace, worktree, path } = await start(root);
  writeFiles(path, { "out/b": "1", "out/new": "1" });
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: true, filesChanged: ["out/b", "out/new"] });
});

test.each([
  "printf 1 > a; chmod +x sub/b; echo x | tee new a.log sub/new; git add -f .",
  "git update-index --assume-unchanged a; echo 1 > a; rm -r sub; ln -s .. sub",
  "git checkout -qb other; echo 1 > a; git -c user.name=A -c user.email=a@example.com commit -qam Other",
  "git init -q nested; mkdir -p locked/in; touch locked/in/c; chmod 500 locked/in; chmod 0 locked",
  "echo 1 > sub/b; chmod 500 sub",
])("nothing is left in a copy of the checkout of a check that ran: %s", async (line) => {
  const root = repository({ ".gitignore": "*.log", a: "0", "sub/b": "0" });
  const { workspace, home } = workspaceAt(root);
  const checkout = new CheckoutCopy(workspace, { name: "check", run: "run", home });
  await shell((await checkout.refresh()).path, line);
  const { path } = await checkout.refresh();
  expect(picture(path)).toEqual(picture(root));
  await checkout.remove();
  expect(existsSync(dirname(path))).toBe(false);
});

test("a copy of the checkout knows which files have changed since, and a refresh brings them", async () => {
  const root = repository({ ".gitignore": "*.log", clean: "0", dirty: "0", gone: "0", back: "0", same: "0" });
  await shell(root, "echo 1 | tee dirty same mine a.log; rm back");
  const { workspace, home } = workspaceAt(root);
  const checkout = new CheckoutCopy(workspace, { name: "check", run: "run", home });
  const copy = await checkout.refresh();
  expect(await copy.outdated()).toEqual([]);
  await shell(root, "echo 22 | tee clean new a.log .env; git checkout dirty back; rm gone mine");
  expect((await copy.outdated()).sort()).toEqual(["a.log", "back", "clean", "dirty", "gone", "mine", "new"]);
  const { ".env": _, ...expected } = picture(root);
  expect([(await checkout.refresh()).path, picture(copy.path)]).toEqual([copy.path, expected]);
  await checkout.remove();
  expect(leftovers(root)).toBe("");
});

test("a large worktree leaves git at once and the disk soon, and a sweep deletes what a kill left of one", async () => {
  const root = repository();
  const { workspace, worktree, path, home } = await start(root);
  writeFileSync(recordOf(path, "index"), Buffer.alloc(2 ** 21));
  await removeWorktree(workspace, worktree);
  expect([existsSync(path), leftovers(root)]).toEqual([false, ""]);
  await expect.poll(() => existsSync(dirname(path)), { timeout: 20_000 }).toBe(false);

  writeFiles(`${path}.removed`, { "sub/a": "" });
  await shell(`${path}.removed`, "chmod 500 sub");
  const sweep = () => sweepWorktrees(workspace, home, { live: () => [], has: () => true });
  await sweep();
  expect(existsSync(dirname(path))).toBe(false);

  writeFiles(dirname(path), { ".gitignore": "*\n" });
  await sweep();
  expect(existsSync(dirname(path))).toBe(false);
});

test("a sweep deletes nothing behind a link in the place of the worktrees' folder", async () => {
  const [root, logs] = [repository(), folder({ ".gitignore": "*.log\n" })];
  const { workspace, home } = workspaceAt(root);
  symlinkSync(logs, `${root}.retinue-worktrees`);
  onTestFinished(() => rmSync(`${root}.retinue-worktrees`, { force: true }));
  await sweepWorktrees(workspace, home, { live: () => [], has: () => true });
  expect(read(logs, ".gitignore")).toBe("*.log\n");
});

test("a folder that another run starts to use as it is being cleared stays ignored", async () => {
  const [path, turns] = [join(repository(), "worktrees"), new Int32Array(new SharedArrayBuffer(8))];
  // It does what `reserve` does, and spins so as to start at the same moment.
  const reserving = `
    const { existsSync, mkdirSync, writeFileSync } = require("node:fs");
    const { path, turns } = require("node:worker_threads").workerData;
    for (let round = 1; ; round++) {
      while (Atomics.load(turns, 0) < round);
      mkdirSync(path + "/a.record", { recursive: true });
      if (!existsSync(path + "/.gitignore")) writeFileSync(path + "/.gitignore", "*\\n");
      Atomics.store(turns, 1, round);
      Atomics.notify(turns, 1);
    }`;
  const other = new Worker(reserving, { eval: true, workerData: { path, turns } });
  onTestFinished(async () => void (await other.terminate()));
  for (let round = 1; round <= 300; round++) {
    rmSync(path, { recursive: true, force: true });
    mkdirSync(path);
    writeFileSync(join(path, ".gitignore"), "*\n");
    Atomics.store(turns, 0, round);
    removeIfEmpty(path);
    expect(Atomics.wait(turns, 1, round - 1, 20_000)).not.toBe("timed-out");
    expect(existsSync(join(path, ".gitignore"))).toBe(true);
  }
});

test("a broken link that the person has changed or removed is so in the worktree", async () => {
  const root = repository();
  await shell(root, "ln -s nowhere a; ln -s nowhere b; git add .; git commit -qm Links; ln -sf elsewhere a; rm b");
  expect(picture((await start(root)).path)).toEqual(picture(root));
});

test("a worktree uses the installed packages, with its own copy of a monorepo's, and removing it spares them", async () => {
  const root = repository({ ".gitignore": "node_modules/\n", "packages/own/index.js": "module.exports = 'old'" });
  writeFiles(root, { "node_modules/left-pad/index.js": "module.exports = 'pad'" });
  await shell(root, "mkdir node_modules/@app; ln -s ../../packages/own node_modules/@app/own");
  const installed = picture(root);
  const { workspace, worktree, path } = await start(root);
  expect(git(path, "status", "--short")).toBe("");
  writeFiles(path, { "packages/own/index.js": "module.exports = 'new'" });
  expect(await shell(path, `'${process.execPath}' -p "require('left-pad') + require('@app/own')"`)).toBe("padnew\n");
  await removeWorktree(workspace, worktree);
  expect(picture(root)).toEqual(installed);
});

test.each([
  ["an untracked file", "touch new", ["new"]],
  ["an edit of the same size within a second", "printf 1 > a", ["a"]],
  ["an edit that git is told to overlook", "git update-index --assume-unchanged a; echo 1 > a", ["a"]],
  ["a commit and a clean tree", "echo 1 > a; git commit -qam Work", ["a"]],
  ["a commit that the files no longer show", "echo 1 > a; git commit -qam Work; git checkout -q HEAD~", []],
  ["a damaged index", 'echo junk > "$(git rev-parse --git-dir)/index"', []],
  ["a missing .git", "rm .git", []],
])("a worktree with %s is kept", async (_, line, filesChanged) => {
  const root = repository({ a: "0" });
  const { workspace, worktree, path } = await start(root);
  await shell(path, line);
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: true, filesChanged });
  expect(existsSync(path)).toBe(true);
  expect(git(root, "branch", "--list", worktree.branch)).toContain(worktree.branch);
});

test("an ignored file is work, unless a command wrote it among packages", async () => {
  const root = repository({ ".gitignore": "out/\ndist/\nnode_modules/\n" });
  const { workspace, agent, worktree, path } = await start(root);
  const worker = agent("run/worker-1", { at: path, checkout: root });
  await worker.run("mkdir -p out dist node_modules/p; touch out/report.csv dist/built node_modules/p/index.js");
  await worker.write("dist/notes", "findings");
  const filesChanged = ["dist/built", "dist/notes", "out/report.csv"];
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: true, filesChanged, onlyIgnored: true });
});

test.each([
  ["is work where there is no other", "touch dist/report.csv", ["dist/report.csv"]],
  ["is work also as a report of coverage", "mkdir coverage; touch coverage/lcov.info", ["coverage/lcov.info"]],
  ["is left out beside other work", "touch a dist/a.js", ["a"]],
  ["is work where no build tool's file lies beside it", "touch a dist/a.js src/build/b", ["a", "src/build/b"]],
  [
    "is work under any such name there",
    "mkdir src/build/coverage; touch src/build/coverage/b",
    ["src/build/coverage/b"],
  ],
])("what a command writes in an ignored build folder %s", async (_, line, files) => {
  const { workspace, worktree, path, apply } = await start(
    repository({ ".gitignore": "dist/\nbuild/\ncoverage/\n", "package.json": "{}" }),
  );
  await shell(path, `sleep 0.02; mkdir -p dist src/build; ${line}`);
  expect(await settleWorktree(workspace, worktree)).toMatchObject({ kept: true, filesChanged: files });
  expect((await apply()).applied).toEqual(files);
});

test("new files in an ignored folder land, and the person's ignored data is not replaced", async () => {
  const root = repository({ ".gitignore": "lib/\n*.sqlite\n*.log\n" });
  writeFiles(root, { "dev.sqlite": "\0mine", "src/lib/old.ts": "old" });
  const { path, apply } = await start(root);
  expect(read(path, "src/lib/old.ts")).toBe("old");
  writeFiles(path, { "src/main.ts": "main", "src/lib/util.ts": "util", "dev.sqlite": "\0test", "a.log": "agent" });
  writeFiles(root, { "a.log": "person" });
  expect((await apply()).applied).toEqual(["src/lib/util.ts", "src/main.ts"]);
  expect([read(root, "dev.sqlite"), read(root, "a.log")]).toEqual(["\0mine", "person"]);
  expect([read(path, "dev.sqlite"), read(path, "a.log")]).toEqual(["\0test", "agent"]);
});

test.each([
  ["a repository of its own", "git init -q new; echo 1 > new/a"],
  ["a name that is not UTF-8", `touch "$(printf 'caf\\351')"`],
  ["a very large ignored file", "truncate -s 70M big.log"],
])("a worktree with %s outlasts its landing", async (_, line) => {
  const { workspace, worktree, path, apply } = await start(repository({ ".gitignore": "*.log\n" }));
  await shell(path, line);
  const { kept, onlyIgnored = false } = await settleWorktree(workspace, worktree);
  expect([kept, onlyIgnored]).toEqual([true, line.endsWith(".log")]);
  await apply();
  expect(existsSync(path)).toBe(true);
});

function withSubmodule() {
  const root = repository();
  git(
    root,
    "-c",
    "protocol.file.allow=always",
    "submodule",
    "--quiet",
    "add",
    repository({ "lib.c": "code", gone: "" }),
    "lib",
  );
  git(root, "commit", "--quiet", "--message=Add a submodule");
  return root;
}

test("submodules are copied and packages that nobody ignored are linked, and neither is a change", async () => {
  const root = withSubmodule();
  writeFiles(root, { "web/node_modules/p/index.js": "package" });
  const { workspace, worktree, path } = await start(root);
  expect(read(path, "lib/lib.c")).toBe("code");
  expect(realpathSync(join(path, "web/node_modules/p/index.js"))).toBe(join(root, "web/node_modules/p/index.js"));
  expect((await settleWorktree(workspace, worktree)).kept).toBe(false);
  expect(read(root, "lib/lib.c")).toBe("code");
});

test("work in a submodule is kept, and lands in it", async () => {
  const root = withSubmodule();
  const { workspace, worktree, path, apply } = await start(root);
  await shell(path, "sed -i s/code/mended/ lib/lib.c; echo new > lib/new.c; rm lib/gone");
  const filesChanged = ["lib/gone", "lib/lib.c", "lib/new.c"];
  expect(await settleWorktree(workspace, worktree)).toEqual({ kept: true, filesChanged });
  await apply();
  expect(git(join(root, "lib"), "status", "--short")).toBe("D gone\n M lib.c\n?? new.c");
});

test("so does work in a submodule that 0.1.0 filled with links, unless the person has changed the same file", async () => {
  const root = withSubmodule();
  writeFiles(root, { "lib/both.c": "code" });
  const { workspace, worktree, path, apply } = await start(root);
  const asReleased = `rm lib/* ${path}.record/origin.json; ln -s ${root}/lib/* lib; cp "$(git rev-parse --git-path index)" ${path}.record/index`;
  await shell(path, asReleased);
  setStart(worktree, { head: git(path, "rev-parse", "HEAD"), tree: git(path, "rev-parse", "HEAD^{tree}") });
  await shell(path, "sed -i s/code/mended/ lib/lib.c lib/both.c; echo new > lib/new.c");
  writeFiles(root, { "lib/both.c": "mine" });
  expect((await settleWorktree(workspace, worktree)).filesChanged).toEqual(["lib/both.c", "lib/lib.c", "lib/new.c"]);
  expect((await apply()).conflicts).toEqual(["lib/both.c"]);
  writeFiles(path, { "lib/both.c": "mine" });
  await apply();
  expect(git(join(root, "lib"), "status", "--short")).toBe("M lib.c\n?? both.c\n?? new.c");
  expect(read(root, "lib/lib.c")).toBe("mended");
  expect(existsSync(path)).toBe(false);
});

test("a worktree lies beside the checkout or, if that is below a dot folder, in the home folder", async () => {
  const root = repository();
  expect(dirname((await start(root)).path)).toBe(`${root}.retinue-worktrees`);
  const hidden = join(folder(), ".hidden/project");
  git(root, "clone", "--quiet", root, hidden);
  const { path, home } = await start(hidden);
  expect([path.startsWith(home), path.includes("/.")]).toEqual([true, false]);
});

test("a change to an ignored file that the person has staged is work", async () => {
  const root = repository({ ".gitignore": "*.log\n" });
  await shell(root, "echo 0 > a.log; git add --force a.log");
  const { path, apply } = await start(root);
  await shell(path, "echo 1 > a.log");
  expect((await apply()).applied).toEqual(["a.log"]);
});

test("applying does not remove a branch whose commits the agent's files do not show", async () => {
  const root = repository({ a: "0" });
  const { worktree, path, apply } = await start(root);
  await shell(path, "echo 1 > a; git commit -qam Work; git checkout -q HEAD~");
  await apply();
  expect(git(root, "show", `${worktree.branch}:a`)).toBe("1");
});

test("where Retinue's own folder lies in the repository, it is not copied into worktrees", async () => {
  const root = repository({ a: "0" });
  const { workspace } = workspaceAt(root, root);
  await newWorktree(workspace, "first");
  expect(Object.keys(picture((await newWorktree(workspace, "second")).path))).toEqual(["a"]);
});

test("the patch is the agent's work alone, byte for byte, also after a restart", async () => {
  const root = repository({ a: "0\n", mine: "0\n", old: Buffer.from("caf\xe9\n", "latin1") });
  writeFiles(root, { mine: "person\n" });
  const { home, worktree, path } = await start(root);
  await shell(path, "echo 1 > a; git commit -qm Work a; printf '\\0\\377' > image; printf '\\351' >> old");
  const patch = join(folder(), "patch");
  writeFileSync(patch, await worktreePatch(workspaceAt(root, home).workspace, JSON.parse(JSON.stringify(worktree))));
  git(root, "apply", patch);
  expect(picture(root)).toEqual(picture(path));
});

test("applying merges with what the person did meanwhile, spares the index, and can be undone", async () => {
  const root = repository({ both: LINES, gone: "x", run: "", file: "f", "dir/a": "a" });
  const { workspace, path, apply } = await start(root);
  const history = await workspace.history("run");
  await shell(path, "sed -i s/1/agent/ both; git commit -qam Work; chmod +x run; printf '\\0' > bin; ln -s both link");
  await shell(path, "rm -r gone file dir; mkdir file; echo x > file/x; echo d > dir");
  await shell(root, "sed -i s/8/person/ both; git add both");
  const [before, staged] = [picture(root), git(root, "ls-files", "--stage")];
  const expected = { ...picture(path), both: expect.stringContaining("agent\n2\n3\n4\n5\n6\n7\nperson\n") };
  const permitted = [];
  const applied = ["bin", "both", "dir", "dir/a", "file", "file/x", "gone", "link", "run"];
  expect(await apply(async (file) => void permitted.push(file))).toEqual({ applied, conflicts: [] });
  expect(permitted).toEqual(applied.map((name) => join(root, name)));
  expect(picture(root)).toEqual(expected);
  expect(git(root, "ls-files", "--stage")).toBe(staged);
  expect(leftovers(root)).toBe("");
  expect((await history.undo({})).kept).toEqual([]);
  expect(picture(root)).toEqual(before);
});

test("applying keeps the CRLF of a file that git holds with LF", async () => {
  const root = repository({ ".gitattributes": "* text=auto\n", a: LINES });
  writeFiles(root, { a: LINES.replaceAll("\n", "\r\n") });
  await shell(root, "touch -t 202001010000 a; git add a");
  const { path, apply } = await start(root);
  await shell(path, "sed -i s/1/one/ a");
  expect((await apply()).applied).toEqual(["a"]);
  expect(read(root, "a")).toBe(LINES.replace("1", "one").replaceAll("\n", "\r\n"));
});

test("with any conflict nothing is applied, and the worktree stays", async () => {
  const root = repository({ line: LINES, deleted: "0", edited: "0", fine: "0", "dir/a": "" });
  const { path, apply } = await start(root);
  const elsewhere = folder();
  await shell(path, "sed -i s/1/agent/ line; echo 1 | tee deleted fine added dir/new; rm edited");
  await shell(root, `sed -i s/1/person/ line; rm -r deleted dir; echo 2 | tee edited added; ln -s ${elsewhere} dir`);
  const before = picture(root);
  expect(await apply()).toEqual({ applied: [], conflicts: ["added", "deleted", "dir/new", "edited", "line"] });
  expect([picture(root), picture(elsewhere)]).toEqual([before, {}]);
  expect(existsSync(path)).toBe(true);
});

test("one path that is not permitted, or that another owns, stops all of it", async () => {
  const root = repository();
  const { workspace, path, apply } = await start(root);
  writeFiles(path, { a: "", z: "" });
  const denyLast = async (file) => (file.endsWith("z") ? Promise.reject(new Error("denied")) : undefined);
  await expect(apply(denyLast)).rejects.toThrow("denied");
  workspace.ownership.tryClaim(owner("run/other"), [join(root, "z")]);
  await expect(apply()).rejects.toMatchObject({ code: "refused" });
  expect(picture(root)).toEqual({});
});

test("no hook, filter or driver of the repository runs", async () => {
  const root = repository({ a: LINES, ".gitattributes": "* filter=spy diff=spy merge=spy\n" });
  const spy = `touch ${join(root, ".git/ran")}; cat`;
  const keys = ["filter.spy.clean", "filter.spy.smudge", "diff.spy.textconv", "diff.external", "merge.spy.driver"];
  for (const key of [...keys, "core.fsmonitor"]) git(root, "config", key, spy);
  git(root, "config", "filter.spy.required", "true");
  for (const hook of ["post-checkout", "reference-transaction", "post-index-change"]) {
    writeFileSync(join(root, ".git/hooks", hook), `#!/bin/sh\n${spy}`, { mode: 0o755 });
  }
  const { workspace, worktree, path, apply } = await start(root);
  await shell(path, "sed -i s/1/agent/ a");
  await shell(root, "sed -i s/8/person/ a");
  expect(await worktreePatch(workspace, worktree)).toContain("+agent");
  expect((await apply()).applied).toEqual(["a"]);
  expect(existsSync(join(root, ".git/ran"))).toBe(false);
});

test("a checkout that is itself a linked worktree can have worktrees", async () => {
  const linked = join(realpathSync(folder()), "linked");
  git(repository({ a: "0" }), "worktree", "add", "--quiet", "--detach", linked);
  const { path, apply } = await start(linked);
  writeFiles(path, { a: "agent" });
  await apply();
  expect(read(linked, "a")).toBe("agent");
});

test("without a repository or a commit, the refusal says what to do instead", async () => {
  const root = folder();
  await expect(start(root)).rejects.toThrow(/needs a git repository.*`owns`/);
  git(root, "init", "--quiet");
  await expect(start(root)).rejects.toThrow(/needs a commit.*`owns`/);
});

test("only the workspace's own worktrees can be discarded", async () => {
  const root = repository({ a: "0" });
  const { workspace } = await start(root);
  await expect(removeWorktree(workspace, { path: root, branch: "retinue/x" })).rejects.toThrow("left alone");
  expect(read(root, "a")).toBe("0");
});
