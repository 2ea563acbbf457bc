import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { owner, shell, workspaceAt } from "../workspace/setup.js";

function withoutCommits(files) {
  const root = folder(files);
  git(root, "init", "--quiet");
  return root;
}

describe.each([
  ["a repository", repository],
  ["a repository with no commits", withoutCommits],
  ["a plain folder", folder],
])("in %s", (_, make) => {
  test("a command is credited with what it created, changed and deleted, and no more", async () => {
    const root = make({ ".gitignore": "node_modules/\n", same: "1", edit: "1", gone: "1", mode: "1", "old/a": "1" });
    const { changed, changedMeanwhile } = await workspaceAt(root)
      .agent()
      .run(
        `printf 2 > edit; rm gone; chmod +x mode; mv old new; ln -s edit link; printf 1 > same; printf x > 'é "q"'
         mkdir -p node_modules/p; touch node_modules/p/index.js`,
      );
    expect(changed).toEqual(["edit", "gone", "link", "mode", "new/a", "old/a", 'é "q"']);
    expect(changedMeanwhile).toEqual([]);
  });

  test("the person's changes before and between commands are left out, but a further change counts", async () => {
    const root = make({ a: "0", b: "0", c: "0" });
    const lead = workspaceAt(root).agent();
    writeFiles(root, { a: "1", b: "1", notes: "mine" });
    expect((await lead.run("printf 2 > b")).changed).toEqual(["b"]);
    writeFiles(root, { c: "1" });
    expect((await lead.run("printf 0 > a")).changed).toEqual(["a"]);
    expect((await lead.run("true")).changed).toEqual([]);
  });
});

test("only package and build folders are left out, and never one that holds a tracked file", async () => {
  const root = repository({ ".gitignore": "dist/\nout/\n*.log\n", "web/package.json": "", "rust/Cargo.toml": "" });
  writeFiles(root, { "dist/kept.js": "1", Makefile: "" });
  git(root, "add", "--force", "dist/kept.js");
  const folders = "web/dist web/node_modules rust/target target build out";
  const line = `echo 2 > dist/kept.js; touch a.log; for d in ${folders}; do mkdir $d; touch $d/x; done`;
  const { changed } = await workspaceAt(root).agent().run(line);
  expect(changed).toEqual(["a.log", "build/x", "dist/kept.js", "out/x", "target/x"]);
});

test("an ignored folder with a build's name is data, unless that build's file lies beside it", async () => {
  const root = repository({ ".gitignore": "data/\nobj/\ncoverage/\n", "package.json": "", "api/Api.csproj": "" });
  const data = ["data/build/notes.md", "data/coverage/chr1.bed", "data/dist/normal.csv", "obj/chair.obj"];
  const all = [...data, "coverage/lcov.info", "api/obj/project.assets.json"];
  writeFiles(root, Object.fromEntries(all.map((name) => [name, "1"])));
  const { changed } = await workspaceAt(root).agent().run("rm -r data obj coverage api/obj");
  expect(changed).toEqual(data);
});

test("a nested repository's files count, under its own ignore rules", async () => {
  const root = repository();
  writeFiles(root, { "lib/.gitignore": "dist/\n", "lib/a": "1", "lib/Makefile": "" });
  git(join(root, "lib"), "init", "--quiet");
  const { changed } = await workspaceAt(root).agent().run("cd lib; echo 2 > a; mkdir dist; touch dist/x; git add a");
  expect(changed).toEqual(["lib/a"]);
});

test("a change is shared only while two agents' commands could both have made it", async () => {
  const root = repository({ "api/a": "", "web/b": "" });
  const { agent } = workspaceAt(root);
  const wide = await agent("run/wide").begin();
  writeFiles(root, { "api/early": "" });
  const narrow = await agent("run/narrow").begin([join(root, "api")]);
  writeFiles(root, { "api/a": "both", "web/b": "wide" });
  expect(await narrow.end()).toMatchObject({ changed: [], changedMeanwhile: ["api/a"] });
  writeFiles(root, { "api/late": "" });
  expect(await wide.end()).toMatchObject({ changed: ["api/early", "api/late", "web/b"], changedMeanwhile: ["api/a"] });
});

test("an owner gets the credit in its folder, whatever others run meanwhile", async () => {
  const root = repository({ "api/a": "" });
  const { workspace, agent } = workspaceAt(root);
  workspace.ownership.tryClaim(owner("run/api"), [join(root, "api")]);
  const wide = await agent().begin();
  expect((await agent("run/api").run("echo 1 > api/a", [join(root, "api")])).changed).toEqual(["api/a"]);
  expect(await wide.end()).toMatchObject({ changed: [], changedMeanwhile: [] });
});

test("another's file tool is not blamed on a running command, and does not hide what the command did", async () => {
  const root = repository({ a: "0", b: "0" });
  const { agent } = workspaceAt(root);
  const command = await agent().begin();
  writeFiles(root, { b: "command", c: "command" });
  for (const path of ["a", "b", "c", "d"]) await agent("run/other").write(path, "tool");
  expect(await command.end()).toMatchObject({ changed: ["b", "c"], changedMeanwhile: [] });
});

test("sixteen owners that start and end together each get their own files", async () => {
  const names = Array.from({ length: 16 }, (_, index) => `part-${index}`);
  const root = repository(Object.fromEntries(names.map((name) => [`${name}/a`, ""])));
  const { agent } = workspaceAt(root);
  const results = await Promise.all(
    names.map((name) => agent(`run/${name}`).run(`echo 1 > ${name}/a`, [join(root, name)])),
  );
  expect(results).toMatchObject(names.map((name) => ({ changed: [`${name}/a`], changedMeanwhile: [] })));
});

test("the files of a folder that is locked and opened again are neither deleted nor new", async () => {
  const lead = workspaceAt(repository({ "web/a": "" })).agent();
  const results = [await lead.run("chmod 0 web"), await lead.run("chmod 755 web")];
  expect(results).toMatchObject([{ changed: [] }, { changed: [] }]);
});

test("a command that throws releases what it held", async () => {
  const root = repository();
  const { workspace, agent } = workspaceAt(root);
  await expect(agent().run("touch a; exit 1")).rejects.toThrow();
  expect(workspace.ownership.tryClaim(owner("run/next"), [root])).toBeDefined();
  expect((await agent("run/next").run("touch b")).changed).toEqual(["b"]);
});

test("watching a command does not write git's index, and runs nothing that git configures", async () => {
  const root = repository({ a: "1", ".gitattributes": "* filter=spy diff=spy\n" });
  const spy = `touch ${join(root, ".git/ran")}; cat`;
  for (const key of ["filter.spy.clean", "diff.spy.textconv", "core.fsmonitor"]) git(root, "config", key, spy);
  await shell(root, "touch a");
  const index = readFileSync(join(root, ".git/index"));
  const { agent } = workspaceAt(root);
  expect((await agent().run("printf 2 > a")).changed).toEqual(["a"]);
  expect(readFileSync(join(root, ".git/index"))).toEqual(index);
  expect(existsSync(join(root, ".git/ran"))).toBe(false);
});

test("the list of ignored folders follows folders and ignore files as they come and go", async () => {
  const root = repository({ ".gitignore": "out/\n", "src/a": "" });
  const { workspace, agent } = workspaceAt(root);
  const lead = agent();
  for (const [line, expected] of [
    ["mkdir out; touch out/a", ["out"]],
    ["mkdir src/new out/more; touch src/new/a", ["out"]],
    ["mkdir -p src/deep/out; touch src/deep/a src/deep/out/a", ["out", "src/deep/out"]],
    ["rm -r out", ["src/deep/out"]],
    ["echo new > src/.gitignore", ["src/deep/out", "src/new"]],
  ]) {
    await lead.run(line);
    expect(await workspace.ignoredFolders(lead.scope)).toEqual(expected.map((name) => `${root}/${name}`));
  }
});
