import { existsSync, mkdirSync, readdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { MOST_FILE_BYTES } from "../../src/changes/versions.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { picture, read, shell, workspaceAt } from "../workspace/setup.js";

function session(root) {
  const { workspace, agent } = workspaceAt(root);
  return { workspace, agent, lead: agent(), history: workspace.history("run") };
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
  const [store] = readdirSync(join(workspace.stateDir, "undo"));
  expect(readdirSync(join(workspace.stateDir, "undo", store))).toHaveLength(2);
  await history.undo();
  expect(picture(root)).toEqual(before);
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
  const { workspace, lead, history } = session(root);
  const command = await lead.begin();
  writeFiles(root, { a: "typed meanwhile" });
  await command.end();
  await history.undo();
  const [rescue] = readdirSync(join(workspace.stateDir, "undone"));
  expect(read(join(workspace.stateDir, "undone", rescue), "a")).toBe("typed meanwhile");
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

test("nothing is saved until something writes, and closing removes it and what a dead process left", async () => {
  const { workspace, lead, history } = session(folder({ a: "0" }));
  history.startTurn();
  await lead.run("cat a", []);
  expect(existsSync(workspace.stateDir)).toBe(false);
  mkdirSync(join(workspace.stateDir, "undo", `${(await shell("/", "echo $$")).trim()}-left`), { recursive: true });
  await lead.write("a", "1");
  history.close();
  expect(readdirSync(join(workspace.stateDir, "undo"))).toEqual([]);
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
  const files = (root) => Object.entries(picture(root)).filter(([, kind]) => kind !== "folder");
  const property = fc.asyncProperty(
    fc.array(fc.array(step, { minLength: 1, maxLength: 4 }), { maxLength: 3 }),
    async (turns) => {
      const root = folder({ a: "a", "d/a": "da" });
      const { lead, history } = session(root);
      const starts = [];
      for (const steps of turns) {
        const start = files(root);
        history.startTurn();
        if ((await lead.run(steps.map((line) => `${line} || true`).join("\n"))).changed.length > 0) starts.push(start);
      }
      for (const start of starts.reverse()) {
        expect((await history.undo()).kept).toEqual([]);
        expect(files(root)).toEqual(start);
      }
    },
  );
  await fc.assert(property, { numRuns: 40 });
});
