import { chmodSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { git, repository, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { project, read, runs } from "./rig.js";

const appears = (root, name) => vi.waitUntil(() => existsSync(join(root, name)), 60_000);
const until = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;

/** A switch in it sets a pager, and lasts until the file `go` exists. */
function planting() {
  const root = repository({ "a.txt": "a" });
  git(root, "branch", "other");
  writeFiles(root, {
    ".git/hooks/post-checkout": `#!/bin/sh\ngit config core.pager planted; touch ready; ${until("go")}`,
  });
  chmodSync(join(root, ".git/hooks/post-checkout"), 0o755);
  return root;
}

describe.skipIf(!has("bwrap"))("a setting that runs a program", () => {
  test("is not brought back by a command that began while it was there", async () => {
    const { root, sh } = await project(planting());
    const first = sh("git switch -q other");
    await appears(root, "ready");
    const second = sh(`git add a.txt; touch begun; ${until("end")}`);
    await appears(root, "begun");
    writeFiles(root, { go: "" });
    await first;
    writeFiles(root, { end: "" });
    await second;
    expect(read(root, ".git/config")).not.toContain("planted");
  });

  test("is taken back when Retinue is killed, with no later run", async () => {
    const root = planting();
    const path = join(root, ".git/config");
    const before = [read(path), statSync(path).mode];
    const { child } = (await harness({ lead: runs("git switch -q other") }, { root })).start(["run", "Go."]);
    await appears(root, "ready");
    expect(read(path)).toContain("planted");
    child.kill("SIGKILL");
    await vi.waitFor(() => expect([read(path), statSync(path).mode]).toEqual(before), 30_000);
  });

  test("is never written by `git config` itself, however the line is put", async () => {
    const { sh } = await project(repository());
    for (const line of ["git -C . config core.pager planted", "cd . && git config $(echo core.pager) planted"]) {
      const { text } = await sh(`${line}; cat .git/config`);
      expect(text).toContain("[core]");
      expect(text).not.toContain("pager = planted");
    }
  });
});
