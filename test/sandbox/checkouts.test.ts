import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { newWorktree } from "../changes/landing-rig.js";
import { git, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { anotherUsers, oddlyNamed, testIn, withSubmodule } from "./checkouts.js";
import { project, sh } from "./rig.js";

testIn([
  ["a folder with an odd name", oddlyNamed],
  ["another user's repository", anotherUsers],
]);

describe.skipIf(!has("bwrap"))("in a submodule", () => {
  test("a masked file is neither shown as changed nor committed", async () => {
    const { root, sh } = await project(withSubmodule());
    const line =
      "cd libs/one; echo c > web/a.txt; git add -A && git -c user.name=T -c user.email=t@t.invalid commit -qm C";
    expect((await sh(line, { needs: { gitWrite: true } })).text).toBe("[Exit code 0]");
    expect(git(join(root, "libs/one"), "show", "--name-only", "--format=")).toBe("web/a.txt");
    expect(git(join(root, "libs/one"), "ls-files", "-t", ".env")).toBe("H .env");
  });

  test("an owner's commands may write its ignored build folders", async () => {
    const { root, agent } = await project(withSubmodule());
    writeFiles(root, { "libs/one/out/old.js": "" });
    expect((await sh(agent({ owns: ["libs/one/web"] }), "touch libs/one/out/new.js")).exitCode).toBe(0);
  });

  test("a worktree can read its files, but not its secrets", async () => {
    const { root, workspace, agent } = await project(withSubmodule());
    writeFiles(root, { "libs/one/.env": "DB_PASS=plum42\n" });
    const { path } = await newWorktree(workspace, "reader");
    const { text } = await sh(agent({ worktree: path }), "cat libs/one/web/a.txt; cat libs/one/.env");
    expect(text).toMatch(/^a\n/);
    expect(text).not.toContain("DB_PASS=plum42");
  });
});
