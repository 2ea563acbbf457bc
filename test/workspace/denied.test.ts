import { chmodSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { isInside } from "../../src/base/paths.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { shell, workspaceAt } from "./setup.js";

function finder(root, options = {}, home = undefined) {
  const { workspace, agent } = workspaceAt(root, home);
  const { scope } = agent("run/lead", options);
  return async () => {
    const { unreadable, unwritable } = await workspace.deniedPaths(scope);
    const shown = (paths) => paths.map((path) => relative(root, path));
    return { unreadable: shown(unreadable), unwritable: shown(unwritable) };
  };
}

test("secrets are unreadable, examples are not, and git's and the agents' folders are unwritable", async () => {
  const root = repository({
    ".env": "",
    ".env.example": "",
    "api/.env.local": "",
    ".claude/agents/a.md": "",
    "a.ts": "",
  });
  expect(await finder(root)()).toEqual({
    unreadable: [".env", "api/.env.local"],
    unwritable: [".claude", ".env", ".git", "api/.env.local"],
  });
});

test("a secret counts the moment that it is made, ignored or not, and stops counting once it is gone", async () => {
  const root = repository({ ".gitignore": "node_modules/\n", "src/a.ts": "", "node_modules/p/a.js": "" });
  const denied = finder(root);
  for (const path of ["src/.env", "node_modules/p/.env", "new/deep/id_rsa"]) {
    expect((await denied()).unreadable).toEqual([]);
    writeFiles(root, { [path]: "" });
    expect((await denied()).unreadable).toEqual([path]);
    rmSync(join(root, path));
  }
});

test("a folder stands for its files only if a new file in it would be denied too", async () => {
  const root = folder({
    "vault/a": "",
    "vault/deep/b": "",
    "only/.env": "",
    "mixed/a": "",
    "mixed/open": "",
    asked: "",
  });
  const read = { "vault/**": "deny", "mixed/**": "deny", "mixed/open": "allow", asked: "ask" };
  expect((await finder(root, { permission: { read } })()).unreadable).toEqual([
    "asked",
    "mixed/a",
    "only/.env",
    "vault",
  ]);
});

test("a folder that takes no new files but holds something writable is sealed, with that left open", async () => {
  const root = folder({ "docs/guide/a.md": "", "docs/index.html": "", "src/a.ts": "", "NOTES.md": "", top: "" });
  const edit = { "*": "deny", "docs/guide/**": "allow", "NOTES.md": "allow" };
  const { workspace, scope } = workspaceAt(root).agent("run/lead", { permission: { edit } });
  const at = (...paths) => paths.map((path) => join(root, path));
  expect(await workspace.deniedPaths(scope)).toEqual({
    unreadable: [],
    unwritable: at("docs/index.html", "src", "top"),
    sealed: at("", "docs"),
    open: at("NOTES.md", "docs/guide"),
  });
});

test("a folder that cannot be looked into is masked whole, since a command could open it again", async () => {
  const root = folder({ "web/deep/.env": "", "api/a": "" });
  const denied = finder(root);
  onTestFinished(() => chmodSync(join(root, "web"), 0o700));
  for (const mode of [0o300, 0o600, 0]) {
    chmodSync(join(root, "web"), mode);
    // Nothing is closed to root.
    expect((await denied()).unreadable).toEqual([process.getuid() === 0 ? "web/deep/.env" : "web"]);
  }
  chmodSync(join(root, "web"), 0o700);
  expect((await denied()).unreadable).toEqual(["web/deep/.env"]);
});

test("a secret that the user allows is not masked", async () => {
  const root = folder({ ".env": "", ".env.test": "" });
  expect((await finder(root, { permission: { read: { ".env.test": "allow" } } })()).unreadable).toEqual([".env"]);
});

test("a link with a secret's name masks its target, and a broken one nothing", async () => {
  const root = folder({ "config/production": "" });
  await shell(root, "ln -s config/production .env; ln -s nowhere .env.local; ln -s . loop");
  expect((await finder(root)()).unreadable).toEqual(["config/production"]);
});

test("what only follows from read-only, reads or owns is left to the sandbox's mounts", async () => {
  const root = folder({ "api/a": "", "api/.env": "", "web/b": "", "web/.env": "", top: "" });
  const api = [join(root, "api")];
  const both = ["api/.env", "web/.env"];
  expect(await finder(root, { sandbox: "read-only" })()).toEqual({ unreadable: both, unwritable: [] });
  expect(await finder(root, { owns: api })()).toEqual({ unreadable: both, unwritable: ["api/.env"] });
  expect((await finder(root, { reads: api })()).unreadable).toEqual(["api/.env"]);
});

test("in the home folder, credentials and Retinue's own folder are masked whole", async () => {
  const home = folder({ ".ssh/config": "", ".retinue/config.toml": "", "notes.txt": "" });
  expect((await finder(home, {}, home)()).unreadable).toEqual([".retinue", ".ssh"]);
});

test("a rule about the home folder holds where that lies deep in the workspace", async () => {
  const root = folder({ "one/me/.ssh/config": "", "one/me/.retinue/x": "", "one/me/private/x": "", "one/other/x": "" });
  const { workspace, scope } = workspaceAt(root, join(root, "one/me")).agent("run/lead", {
    permission: { read: { "~/**": "deny" } },
  });
  expect((await workspace.deniedPaths(scope)).unreadable).toEqual([join(root, "one/me")]);
});

test("the masks cover exactly the files that the policy does not allow", async () => {
  const folders = fc.array(fc.constantFrom("a", "b", "plain"), { maxLength: 3 });
  const file = fc
    .tuple(folders, fc.constantFrom("x.txt", "y.md", ".env", "z", "zz", "K.PEM", "w.txt"))
    .map(([parts, name]) => join(...parts, name));
  const pattern = fc.constantFrom(
    "*",
    "a/**",
    "a/b/**",
    "*.md",
    "b/x.txt",
    "a/a/*.txt",
    "?",
    "a/{z,w}*",
    "b",
    "**/b/**",
    "a/*/z",
  );
  const rules = fc.dictionary(pattern, fc.constantFrom("allow", "ask", "deny"), { maxKeys: 3 });
  const property = fc.asyncProperty(fc.array(file, { maxLength: 8 }), rules, async (files, read) => {
    const root = folder(Object.fromEntries(files.map((path) => [path, ""])));
    const { workspace, scope } = workspaceAt(root).agent("run/lead", { permission: { read } });
    const { unreadable } = await workspace.deniedPaths(scope);
    for (const path of files.map((name) => join(root, name))) {
      const isMasked = unreadable.some((mask) => isInside(mask, path));
      expect(isMasked).toBe(scope.policy.decide("read", path).action !== "allow");
    }
  });
  await fc.assert(property, { numRuns: 60 });
});
