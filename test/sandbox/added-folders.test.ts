import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { calls } from "../../src/testing/index.js";
import { folder, git, repository } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { project, read, runs, sh } from "./rig.js";

describe.skipIf(!has("bwrap"))("added folders", () => {
  test("each --add-dir opens a folder to the shell and the file tools, and keeps its secrets", async () => {
    const [one, two] = [folder({ ".env": "DB_PASSWORD=plum42pear\n" }), folder()];
    const lead = [
      calls("write_file", { path: join(two, "b.txt"), content: "b" }),
      ...runs(`cd ${one} && grep -r . .; echo a > a.txt`),
    ];
    const { cli, root, model } = await harness({ lead });
    const { code } = await cli(["run", "--add-dir", relative(root, one), "--add-dir", two, "Go."]);
    expect([code, read(one, "a.txt"), read(two, "b.txt")]).toEqual([0, "a\n", "b"]);
    const seen = model.toolResults("lead").join("\n");
    expect(seen).toContain("[retinue-redacted:DB_PASSWORD]");
    expect(seen).not.toContain("plum42");
  });

  test("a supervisor's addDirs and a run's add up, each from its own folder", async () => {
    const [root, one, two] = [repository({ "sub/a.txt": "a" }), folder(), folder()];
    const lead = runs(`touch ${one}/a ${two}/b`);
    const { run } = await harness({ lead }, { root, addDirs: [relative(root, one)] });
    const cwd = join(root, "sub");
    await run("Go.", { cwd, addDirs: [relative(cwd, two)] });
    expect([existsSync(join(one, "a")), existsSync(join(two, "b"))]).toEqual([true, true]);
  });

  test("a mask that is copied into or out of one does not pass for the real file", async () => {
    const text = "PORT=1\nDB_PASSWORD=plum42pear\n";
    for (const isInward of [true, false]) {
      const [from, to] = [folder({ "prod.env": text }), folder()];
      const { sh } = await project(isInward ? from : to, { settings: { add_dirs: [isInward ? to : from] } });
      expect((await sh(`cp ${from}/prod.env ${to}/copy.txt`)).text).toContain("lacks its secret values");
      expect(read(to, "copy.txt")).toBe("PORT=1\n");
    }
  });

  test("one that holds the checkout does not open it to an agent in a worktree", async () => {
    const parent = folder();
    const [root, worktree] = [join(parent, "app"), join(folder(), "tree")];
    git(parent, "clone", "-q", repository({ "a.txt": "a" }), root);
    git(root, "worktree", "add", "-q", "--detach", worktree);
    const { agent } = await project(root, { settings: { add_dirs: [parent] } });
    await sh(agent({ worktree }), `echo b | tee ${root}/a.txt`);
    expect(read(root, "a.txt")).toBe("a");
  });
});
