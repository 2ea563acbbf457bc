import { randomUUID } from "node:crypto";
import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statfsSync,
  statSync,
  truncateSync,
  utimesSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { unsharePackages } from "../../src/sandbox/package-folders.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read, sh } from "./rig.js";

function link(from, ...path) {
  mkdirSync(dirname(join(...path)), { recursive: true });
  linkSync(from, join(...path));
}

function noticesOf(workspace) {
  const notices = [];
  workspace.runs.set("run", { turn: () => 1, isInTurn: () => true, notice: (text) => notices.push(text) });
  return notices;
}

const PNPM = { "node_modules/.modules.yaml": "" };

describe.skipIf(!has("bwrap"))("packages that are hard-linked to a store", () => {
  test.for([
    ["pnpm", PNPM, "node_modules/.pnpm/a@1/node_modules/a/index.js"],
    ["pnpm, hoisted in a monorepo,", PNPM, "packages/web/node_modules/a/index.js"],
    ["Bun", { "bun.lock": "" }, "web/node_modules/a/index.js"],
    ["uv", { "api/py312/pyvenv.cfg": "" }, "api/py312/lib/python3.12/site-packages/a/模块.py"],
    ["conda", { "env/conda-meta/history": "" }, "env/bin/tool"],
  ])("an edit to what %s installed changes the workspace alone", async ([, files, name]) => {
    const stored = join(folder({ file: "old" }), "file");
    const { root, sh, workspace } = await project(repository(files));
    const notices = noticesOf(workspace);
    link(stored, root, name);
    await sh(`cat ${name}`);
    expect(statSync(stored).nlink).toBe(2);
    await sh(`printf new > ${name}`);
    await sh("touch other");
    expect([read(stored), read(root, name)]).toEqual(["old", "new"]);
    expect(notices).toEqual([expect.stringContaining("its own copy of 1 file")]);
  });

  test("copies keep content, mode and time, for agents that start at once and after a later install", async () => {
    const store = folder({ tool: "small", large: "x".repeat(2 ** 20), later: "old" });
    chmodSync(join(store, "tool"), 0o4755);
    utimesSync(join(store, "tool"), 1e9, 1e9);
    const { root, agent, lead } = await project(folder(PNPM));
    for (const name of ["tool", "large"]) link(join(store, name), root, "node_modules/.pnpm/a@1", name);
    await Promise.all([1, 2, 3].map(() => sh(agent(), "printf y >> node_modules/.pnpm/a@1/large")));
    const copies = join(root, "node_modules/.pnpm/a@1");
    expect(readdirSync(copies)).toEqual(["large", "tool"]);
    expect(read(copies, "large")).toBe(`${read(store, "large")}yyy`);
    expect(statSync(join(copies, "tool"))).toMatchObject({ nlink: 1, mode: 0o104755, mtimeMs: 1e12 });

    link(join(store, "later"), root, "node_modules/.pnpm/b@1/later");
    await sh(lead, "printf new > node_modules/.pnpm/b@1/later");
    expect(read(store, "later")).toBe("old");
  });

  test("a command that is stopped does not wait for the copies, and the next one makes the rest", async () => {
    const store = folder({ file: "old" });
    const { root, sh, workspace } = await project(folder(PNPM));
    link(join(store, "file"), root, "node_modules/a/file");
    const stop = new AbortController();
    workspace.runs.set("run", { turn: () => 1, isInTurn: () => true, notice: () => stop.abort() });
    await sh("printf new > node_modules/a/file", { signal: stop.signal });
    expect([read(store, "file"), statSync(join(store, "file")).nlink]).toEqual(["old", 2]);
    await sh("printf new > node_modules/a/file");
    expect([read(store, "file"), read(root, "node_modules/a/file")]).toEqual(["old", "new"]);
  });

  test("a folder of the project's own that pnpm linked stays linked", async () => {
    const { root, sh } = await project(folder({ ...PNPM, "lib/index.js": "old" }));
    const name = "node_modules/.pnpm/lib@file+lib/node_modules/lib/index.js";
    link(join(root, "lib/index.js"), root, name);
    expect((await sh(`printf new > lib/index.js; cat ${name}`)).text).toMatch(/^new/);
  });

  test("links that never leave the folder stay, and what a killed run left half made goes", async () => {
    const { root, sh, workspace } = await project(folder({ ...PNPM, "node_modules/@esbuild/x64/esbuild": "binary" }));
    const notices = noticesOf(workspace);
    link(join(root, "node_modules/@esbuild/x64/esbuild"), root, "node_modules/esbuild/esbuild");
    writeFiles(root, { [`node_modules/esbuild/.retinue-copy-${randomUUID()}`]: "bin" });
    await sh("touch made");
    expect(readdirSync(join(root, "node_modules/esbuild"))).toEqual(["esbuild"]);
    expect([statSync(join(root, "node_modules/esbuild/esbuild")).nlink, notices]).toEqual([2, []]);
  });

  test("what the person's own install removes or replaces meanwhile is left as they made it", async () => {
    const store = folder({ gone: "old", replaced: "old", kept: "old", "b/gone": "old" });
    const { root, sh, workspace } = await project(folder(PNPM));
    const packages = join(root, "node_modules/a");
    for (const name of ["gone", "replaced", "kept", "b/gone"]) link(join(store, name), packages, name);
    const install = () => {
      for (const name of ["gone", "replaced", "b"]) rmSync(join(packages, name), { recursive: true, force: true });
      writeFiles(packages, { replaced: "theirs" });
    };
    workspace.runs.set("run", { turn: () => 1, isInTurn: () => true, notice: install });
    await sh("printf new > node_modules/a/kept");
    expect([read(packages, "kept"), read(packages, "replaced"), read(store, "kept")]).toEqual(["new", "theirs", "old"]);
  });

  test("a file that is saved anew while it is being copied keeps its new content", async () => {
    const store = folder({ large: "x".repeat(2 ** 20) });
    const { root, sh, workspace } = await project(folder(PNPM));
    const path = join(root, "node_modules/large");
    link(join(store, "large"), path);
    const save = () => {
      rmSync(path);
      writeFiles(root, { "node_modules/large": "theirs" });
    };
    // The first thing that is awaited after the notice is the copy.
    workspace.runs.set("run", { turn: () => 1, isInTurn: () => true, notice: () => queueMicrotask(save) });
    await sh("touch made");
    expect([read(path).slice(0, 9), readdirSync(dirname(path))]).toEqual(["theirs", [".modules.yaml", "large"]]);
  });

  test("stopping the command that began the copies does not close the folder to another's", async () => {
    const store = folder({ file: "old" });
    const { root, agent, workspace } = await project(folder(PNPM));
    link(join(store, "file"), root, "node_modules/a/file");
    const stop = new AbortController();
    workspace.runs.set("run", { turn: () => 1, isInTurn: () => true, notice: () => stop.abort() });
    const [stopped, other] = await Promise.all(
      [stop.signal, undefined].map((signal) => unsharePackages(agent(), [root], signal)),
    );
    expect([stopped, other, statSync(join(store, "file")).nlink]).toEqual([[join(root, "node_modules")], [], 1]);
  });

  test("with no room for copies the folder is read-only, and both the person and the agent are told", async () => {
    const store = folder({ file: "old", huge: "" });
    const { bavail, bsize } = statfsSync(store);
    // It is all one hole.
    truncateSync(join(store, "huge"), bavail * bsize);
    const { root, sh, workspace } = await project(folder(PNPM));
    const notices = noticesOf(workspace);
    for (const name of ["file", "huge"]) link(join(store, name), root, "node_modules/a", name);
    expect((await sh("touch made; printf new > node_modules/a/file")).text).toContain("could not be copied");
    expect([read(store, "file"), existsSync(join(root, "made"))]).toEqual(["old", true]);
    expect(notices).toEqual([expect.stringContaining("over half of the free space")]);

    rmSync(join(root, "node_modules/a/huge"));
    writeFiles(root, { "node_modules/.pnpm/lock.yaml": "" });
    await sh("printf new > node_modules/a/file");
    expect([read(store, "file"), read(root, "node_modules/a/file")]).toEqual(["old", "new"]);
  });
});
