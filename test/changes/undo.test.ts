import { randomUUID } from "node:crypto";
import {
  copyFileSync,
  cpSync,
  existsSync,
  readdirSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { MOST_FILE_BYTES } from "../../src/changes/version-store.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { heartbeatAfter, picture, read, shell, workspaceAt } from "../workspace/setup.js";

function session(root) {
  const { workspace, agent, historyOf } = workspaceAt(root);
  return { workspace, agent, lead: agent(), history: historyOf() };
}

/** Files that git has held for a while are read from git and not copied. */
function letTimePass() {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 5000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

const FILES = {
  edit: "one\n",
  gone: "two\n",
  mode: "",
  binary: Buffer.from([0, 255, 1]),
  file: "f",
  "dir/deep/a": "a",
};
const EVERY_KIND = `echo 2 >> edit; rm gone; chmod 755 mode; printf '\\0\\1' > binary; ln -sf gone link
  rm file; mkdir -p file/sub; touch file/sub/x; rm -r dir; echo now > dir; touch empty/new`;

test.each([
  ["a repository", repository],
  ["a plain folder", folder],
])("undo takes back every kind of change by a command in %s", async (_, make) => {
  const root = make(FILES);
  await shell(root, "ln -s edit link; mkdir empty; echo uncommitted >> edit; chmod 600 gone");
  const before = picture(root);
  const { lead, history } = session(root);
  await lead.run(EVERY_KIND);
  await lead.write("made/by/tool", "x");
  await lead.write("made/too", "x");
  expect((await history.undo()).kept).toEqual([]);
  expect(picture(root)).toEqual(before);
});

test("clean files are restored from git without being copied, and converted line ends come back as they were", async () => {
  const root = repository({
    ".gitattributes": "*.bat text eol=crlf\n",
    clean: "clean\n",
    "a.bat": "a\r\nb\r\n",
    hidden: "1",
  });
  git(root, "update-index", "--assume-unchanged", "hidden");
  writeFiles(root, { hidden: "2" });
  letTimePass();
  const before = picture(root);
  const { workspace, lead, history } = session(root);
  await lead.run("rm clean a.bat hidden");
  expect(readdirSync(join(workspace.stateDir, "checkpoints/objects"))).toHaveLength(2);
  await history.undo();
  expect(picture(root)).toEqual(before);
});

test("in a tree so large that its files are not looked at one by one, all is undone, also after a kill", async () => {
  const names = Array.from({ length: 2000 }, (_, at) => `d${at % 100}/f${Math.floor(at / 100)}`);
  const root = repository(Object.fromEntries(names.map((name) => [name, name.slice(0, 2)])));
  await shell(root, "chmod 600 d3/f1; echo mine > d4/f1; echo mine > d5/loose; ln d6/f1 d7/twin");
  letTimePass();
  const before = picture(root);
  const { workspace, agent, historyOf, home } = workspaceAt(root);
  await agent().run("rm d3/f1 d3/f2 d4/f1 d5/loose; mv d1 swap; mv d2 d1; mv swap d2; rm -r d8");
  expect((await historyOf().undo()).restored).toHaveLength(64);
  await agent().begin();
  await shell(root, "rm d9/f1; echo new > d10/f1");
  // The next process finds the write-ahead log as a kill leaves it, without its lock.
  const { pending } = (await workspace.tracker()).checkpoints.storage;
  copyFileSync(join(pending, readdirSync(pending)[0]), join(pending, "killed"));
  expect(await workspaceAt(root, home).historyOf().undo()).toEqual({ restored: ["d10/f1", "d9/f1"], kept: [] });
  expect(picture(root)).toEqual(before);
});

test("a kill late in a long write leaves no draft behind", async () => {
  const root = repository({ a: "0" });
  const { workspace, agent, home } = workspaceAt(root);
  const { pending } = (await workspace.tracker()).checkpoints.storage;
  const [draft, asKilled] = [join(root, `.retinue-${randomUUID()}`), join(folder(), "killed")];
  await workspace.changes.write(agent(), join(root, "a"), async () => {
    const log = join(pending, readdirSync(pending)[0]);
    const begun = new Date(Date.now() - 60_000);
    utimesSync(log, begun, begun);
    writeFileSync(draft, "half");
    await heartbeatAfter(draft, workspace.stateDir);
    cpSync(log, asKilled, { preserveTimestamps: true });
  });
  cpSync(asKilled, join(pending, "killed"), { preserveTimestamps: true });
  await workspaceAt(root, home).historyOf().undo();
  expect(existsSync(draft)).toBe(false);
});

test("undo goes back one changing turn at a time, past turns that only read", async () => {
  const root = repository({ a: "0" });
  const { lead, history } = session(root);
  for (const content of ["1", "2"]) {
    history.startTurn();
    await lead.write("a", content);
    history.startTurn();
    await lead.run("cat a");
  }
  expect(await history.undo()).toEqual({ restored: ["a"], kept: [] });
  expect(read(root, "a")).toBe("1");
  await history.undo();
  expect(read(root, "a")).toBe("0");
  expect(await history.undo()).toEqual({ restored: [], kept: [] });
});

test("a file that the person changed since, or between two of the turn's changes, is kept", async () => {
  const root = repository({ since: "0", between: "0", plain: "0", deleted: "0" });
  const { lead, history } = session(root);
  await lead.run("echo 1 | tee since between plain created; rm deleted");
  writeFiles(root, { since: "mine", between: "mine", created: "mine", deleted: "mine" });
  await lead.run("echo ' and more' >> between");
  expect(await history.undo()).toEqual({ restored: ["plain"], kept: ["between", "created", "deleted", "since"] });
  expect(["since", "between", "created"].map((path) => read(root, path))).toEqual(["mine", "mine and more\n", "mine"]);
});

test("what undo replaces can be had again, in case the person saved it while a command ran", async () => {
  const root = repository({ a: "0" });
  const { lead, history } = session(root);
  const command = await lead.begin();
  writeFiles(root, { a: "typed meanwhile" });
  await command.end();
  expect((await history.plan()).files).toEqual([{ path: "a", action: "restore", duringCommand: true }]);
  await history.undo();
  expect(read(root, "a")).toBe("0");
  expect(await history.redo()).toEqual({ restored: ["a"], kept: [] });
  expect(read(root, "a")).toBe("typed meanwhile");
});

test("undo leaves git's history, index, stash and objects alone", async () => {
  const root = repository({ a: "0", b: "0" });
  await shell(root, "echo stashed > a; git stash -q; echo staged > b; git add b; echo later > b; echo K=v > .env");
  const gitData = () => picture(join(root, ".git"));
  const before = gitData();
  const { lead, history } = session(root);
  await lead.run("echo 1 | tee a b");
  await history.undo();
  expect(read(root, "b")).toBe("later\n");
  expect(gitData()).toEqual(before);
});

test("a file that a command only stopped ignoring is not taken for new", async () => {
  const root = repository({ ".gitignore": "notes/\n" });
  writeFiles(root, { "notes/plan": "mine" });
  const { lead, history } = session(root);
  await lead.run("rm .gitignore");
  expect(await history.undo()).toEqual({ restored: [".gitignore"], kept: [] });
  expect(read(root, "notes/plan")).toBe("mine");
});

test("a file tool's write to an ignored file is undone", async () => {
  const root = repository({ ".gitignore": "local/\n" });
  writeFiles(root, { "local/a": "mine" });
  const { lead, history } = session(root);
  await lead.run("true");
  await lead.write("local/a", "agent");
  await lead.write("local/b", "agent");
  await lead.run("true");
  expect((await history.undo()).restored).toEqual(["local/a", "local/b"]);
  expect(read(root, "local/a")).toBe("mine");
});

test("undo never writes through a link that has taken a folder's place", async () => {
  const [root, elsewhere] = [repository({ "src/a": "0" }), folder()];
  const { lead, history } = session(root);
  await lead.run("rm -r src");
  await shell(root, `ln -s ${elsewhere} src`);
  expect(await history.undo()).toEqual({ restored: [], kept: ["src/a"] });
  expect(readdirSync(elsewhere)).toEqual([]);
});

test("a moved file that was too large to save stays where it is", async () => {
  const root = folder({ big: "" });
  truncateSync(join(root, "big"), MOST_FILE_BYTES + 1);
  const { lead, history } = session(root);
  await lead.run("mv big moved");
  expect(await history.undo()).toEqual({ restored: [], kept: ["big", "moved"] });
});

test("a run undoes its own changes, not those that another run made or may have made", async () => {
  const root = repository();
  const { agent, lead, history } = session(root);
  await lead.write("mine", "");
  await agent("other/lead").write("theirs", "");
  const theirs = await agent("other/lead").begin();
  await lead.run("touch either");
  await theirs.end();
  expect(await history.undo()).toEqual({ restored: ["mine"], kept: ["either"] });
  expect(existsSync(join(root, "theirs"))).toBe(true);
});

test("an undo is not credited to a command that runs meanwhile", async () => {
  const { agent, lead, history } = session(repository({ a: "0" }));
  await lead.write("a", "1");
  const command = await agent("other/lead").begin();
  await history.undo();
  expect((await command.end()).changed).toEqual([]);
});

test("nothing is saved until something writes, and what is saved is private", async () => {
  const { workspace, lead } = session(folder({ a: "0" }));
  await lead.run("cat a", []);
  expect(existsSync(workspace.stateDir)).toBe(false);
  await lead.run("rm a");
  const objects = join(workspace.stateDir, "checkpoints/objects");
  expect([objects, join(objects, readdirSync(objects)[0])].map((path) => statSync(path).mode & 0o77)).toEqual([0, 0]);
});

const lines = (...changed) =>
  Array.from({ length: 9 }, (_, at) => `${changed.includes(at) ? "new" : "line"} ${at}\n`).join("");

test("one agent is undone, by tool or command, around a sibling's and the person's changes to the same file", async () => {
  const root = repository({ f: lines(), g: lines() });
  const { agent, history } = session(root);
  await agent("run/one").write("f", lines(0));
  await agent("run/two").write("f", lines(0, 4));
  await agent("run/one").run("sed -i s/'line 2'/'new 2'/ f g; mkdir made; touch made/x");
  writeFiles(root, { f: lines(0, 2, 4, 8) });
  const before = picture(root);
  expect(await history.diff("two")).toMatch(/^diff --git a\/f b\/f\n.*-line 4\n\+new 4\n[^+-]*$/s);
  expect(await history.undo({ agent: "one" })).toEqual({ restored: ["f", "g", "made/x"], kept: [] });
  expect([read(root, "f"), read(root, "g"), existsSync(join(root, "made"))]).toEqual([lines(4, 8), lines(), false]);
  await history.redo();
  expect(picture(root)).toEqual(before);
  await history.undo();
  expect(read(root, "f")).toBe(lines(8));
});

test("undoing one agent keeps and lists what changed during several agents' commands, and undoing the turn takes it", async () => {
  const root = repository();
  const { agent, history } = session(root);
  const other = await agent("run/two").begin();
  await agent("run/one").run("touch either");
  await other.end();
  await agent("run/one").run("touch own");
  expect(await history.undo({ agent: "one" })).toEqual({ restored: ["own"], kept: ["either"] });
  expect(await history.undo()).toEqual({ restored: ["either"], kept: [] });
});

test("a job takes no credit from a command, and what changes between turns while it runs is undone only by force", async () => {
  const root = repository({ notes: "0" });
  const { workspace, agent, lead, history } = session(root);
  const job = await agent("run/server").begin([root], { background: true });
  expect((await lead.run("touch own")).changed).toEqual(["own"]);
  history.state.isInTurn = false;
  writeFiles(root, { notes: "mine" });
  expect(workspace.ownership.tryClaim({ run: "run", agent: "next" }, [root])).toBeDefined();
  expect(await job.end()).toMatchObject({ changed: [], changedMeanwhile: ["notes"] });
  expect(await history.undo()).toEqual({ restored: ["own"], kept: ["notes"] });
  expect(await history.undo({ force: true })).toEqual({ restored: ["notes"], kept: [] });
});

test("ignored data, a nested repository, folders' modes and a name that is not UTF-8 all come back", async () => {
  const root = repository({ ".gitignore": "*.sqlite\ndata/\nlib/\n" });
  writeFiles(root, { "dev.sqlite": "db", "data/in/a.csv": "1", "lib/a": "1" });
  await shell(root, `cd lib; git init -q; git add a; cd ..; chmod 750 data/in; mkdir data/empty`);
  const odd = Buffer.concat([Buffer.from(`${root}/caf`), Buffer.of(0xe9)]);
  const before = [picture(root), picture(join(root, "lib/.git"))];
  writeFileSync(odd, "latin");
  const { lead, history } = session(root);
  const { changed } = await lead.run(`: > dev.sqlite; rm -rf lib caf*; mv data ${folder()}`);
  expect(changed).toEqual(["caf\udce9", "data/in/a.csv", "dev.sqlite", "lib/a"]);
  expect((await history.undo()).kept).toEqual([]);
  expect(statSync(odd).size).toBe(5);
  rmSync(odd);
  expect([picture(root), picture(join(root, "lib/.git"))]).toEqual(before);
});

test("a branch that the person switches to during a command is not the agent's", async () => {
  const root = repository({ a: "main", gone: "main" });
  await shell(root, "git switch -qc other; echo other > a; git rm -q gone; mkdir d; echo n > d/new; git add .");
  git(root, "commit", "-qm", "other");
  git(root, "switch", "-q", "-");
  const { lead, history } = session(root);
  const command = await lead.begin();
  git(root, "switch", "-q", "other");
  writeFiles(root, { own: "" });
  expect((await command.end()).changed).toEqual(["own"]);
  expect(await history.undo()).toEqual({ restored: ["own"], kept: [] });
  expect((await lead.run("git switch -q -")).changed).toEqual(["a", "d/new", "gone"]);
});

test("a set of edits is made whole or not at all, and is undone as one", async () => {
  const root = repository({ a: "1", "dir/x": "2", file: "3" });
  const { workspace, lead, history } = session(root);
  const before = picture(root);
  const content = (text) => (text === undefined ? undefined : { bytes: Buffer.from(text), mode: 0o100644 });
  const edit = (name, from, to) => ({ path: join(root, name), from: content(from), to: content(to) });
  const edits = [edit("dir/x", "2"), edit("dir", undefined, "4"), edit("file", "3"), edit("file/in/y", undefined, "5")];
  expect(await workspace.changes.apply(lead, [...edits, edit("a", "stale", "6")])).toEqual({
    conflicts: [join(root, "a")],
  });
  expect(picture(root)).toEqual(before);
  expect(await workspace.changes.apply(lead, edits)).toEqual({ conflicts: [] });
  expect([read(root, "dir"), read(root, "file/in/y")]).toEqual(["4", "5"]);
  await history.undo();
  expect(picture(root)).toEqual(before);
});

test("the diff holds the agents' changes of all turns and none of the person's, and git can reverse it", async () => {
  const root = repository({ a: "1\n2\n3\n", gone: "x\n", run: "", mine: "0\n", "with space": "no end" });
  writeFiles(root, { a: "1\n2\n3\nperson\n", mine: "person\n" });
  const before = picture(root);
  const { lead, history } = session(root);
  expect(await history.diff()).toBe("");
  await lead.write("a", "one\n2\n3\nperson\n");
  history.startTurn();
  await lead.run("rm gone; chmod +x run; echo new > new; touch blank; ln -s a link; printf more >> 'with space'");
  const diff = await history.diff();
  expect(diff).toContain("--- a/a\n+++ b/a\n@@ -1,4 +1,4 @@\n-1\n+one\n 2\n 3\n person\n");
  const patch = join(folder(), "patch");
  writeFileSync(patch, diff);
  git(root, "apply", "--reverse", patch);
  expect(picture(root)).toEqual(before);
});

test("the diff names a binary file, and forgets what was undone", async () => {
  const { lead, history } = session(repository());
  await lead.write("image", Buffer.from([0, 1]));
  history.startTurn();
  await lead.write("text", "x");
  await history.undo();
  expect(await history.diff()).toBe(
    "diff --git a/image b/image\nnew file mode 100644\nBinary files /dev/null and b/image differ\n",
  );
});

test("any series of turns is undone to the very files that each began with", async () => {
  const name = fc.constantFrom("a", "b", "d", "d/a", "d/e/a");
  const step = fc.oneof(
    fc.tuple(name, fc.nat(2)).map(([path, n]) => `mkdir -p $(dirname ${path}) && echo ${n} > ${path}`),
    fc.tuple(name, name).map(([from, to]) => `mv ${from} ${to}`),
    name.map((path) => `rm -r ${path}`),
    name.map((path) => `[ -f ${path} ] && chmod +x ${path}`),
  );
  const property = fc.asyncProperty(
    fc.array(fc.array(step, { minLength: 1, maxLength: 4 }), { maxLength: 3 }),
    async (turns) => {
      const root = folder({ a: "a", "d/a": "da" });
      const { lead, history } = session(root);
      const starts = [];
      for (const steps of turns) {
        const start = picture(root);
        history.startTurn();
        await lead.run(steps.map((line) => `${line} || true`).join("\n"));
        if (!isDeepStrictEqual(picture(root), start)) starts.push(start);
      }
      for (const start of starts.reverse()) {
        expect((await history.undo()).kept).toEqual([]);
        expect(picture(root)).toEqual(start);
      }
    },
  );
  await fc.assert(property, { numRuns: 10, seed: 13 });
});

test("many files are restored and removed together, also where a folder and a file swap places", async () => {
  const names = Array.from({ length: 150 }, (_, n) => n);
  const root = repository({ file: "a", ...Object.fromEntries(names.map((n) => [`old/${n % 7}/${n}`, `${n}`])) });
  const { agent, historyOf } = workspaceAt(root);
  const [before, history] = [picture(root), historyOf()];
  await agent().run("rm file; mv old file; echo b > old");
  const after = picture(root);
  expect((await history.undo()).kept).toEqual([]);
  expect(picture(root)).toEqual(before);
  expect((await history.redo()).kept).toEqual([]);
  expect(picture(root)).toEqual(after);
});
