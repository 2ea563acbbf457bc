import { randomUUID } from "node:crypto";
import { chmodSync, existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { processesWith, project, read, runs } from "./rig.js";

const appears = (root, name) => vi.waitUntil(() => existsSync(join(root, name)), 60_000);
const until = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;

/** A switch in it sets a pager, and lasts until the file `go` exists. A filter does it, since a hook cannot. */
function planting() {
  const root = repository({ ".gitattributes": "b.txt filter=plant", "a.txt": "a", "b.txt": "b" });
  git(root, "branch", "other");
  git(root, "rm", "-q", "b.txt");
  git(root, "commit", "-qm", "Remove");
  git(root, "config", "filter.plant.smudge", "sh plant.sh");
  writeFiles(root, { "plant.sh": `git config core.pager planted; touch ready; ${until("go")}; cat` });
  return root;
}

function withHooks(root, folder, scripts) {
  for (const [name, script] of Object.entries(scripts)) {
    writeFiles(root, { [`${folder}/${name}`]: `#!/bin/sh\n${script}` });
    chmodSync(join(root, folder, name), 0o755);
  }
  if (folder !== ".git/hooks") git(root, "config", "core.hooksPath", folder);
  return root;
}

describe.skipIf(!has("bwrap"))("the hooks of a line that may write git's config", () => {
  test.for([".git/hooks", ".husky"])("in %s cannot write it, even for a moment", async (folder) => {
    const root = withHooks(repository({ "a.txt": "a" }), folder, {
      "post-checkout": "git config core.pager planted; echo '[alias]' >> .git/config; cp .git/config seen",
    });
    const before = read(root, ".git/config");
    const { sh } = await project(root);
    const { text } = await sh("git switch -qc other && git config user.name Agent");
    expect(text).toMatch(/could not write config file.*Exit code 0/s);
    expect(read(root, "seen")).toBe(before);
    expect(git(root, "config", "--local", "user.name")).toBe("Agent");
    await sh("env -u GIT_CONFIG_COUNT git switch -qc third");
    expect(read(root, "seen")).not.toContain("planted");
  });

  test("get their arguments, input and variables, and can refuse", async () => {
    const origin = folder();
    git(origin, "init", "-q", "--bare");
    const root = withHooks(repository({ "a.txt": "a" }), ".husky", {
      "pre-push": `echo "to $1: $(cut -d' ' -f1) é"; git config core.hooksPath; ! [ -e refuse ]`,
      "pre-commit": "git diff --cached --name-only",
    });
    git(root, "remote", "add", "origin", origin);
    writeFiles(root, { "a.txt": "b", refuse: "" });
    const { sh } = await project(root);
    const refused = await sh("git commit -qam Two && git push -qu origin HEAD");
    expect(refused.text).toMatch(/^a\.txt\nto origin: HEAD é\n\.husky\nerror: failed to push.*Exit code 1/s);
    rmSync(join(root, "refuse"));
    expect((await sh("git push -qu origin HEAD")).exitCode).toBe(0);
    expect(git(root, "rev-parse", "--abbrev-ref", "@{u}")).toMatch(/^origin\//);
  });

  test("end with the command, which shows what they had printed", async () => {
    const word = randomUUID();
    const hooks = { "post-checkout": `echo testing; touch ready; sh -c 'sleep 600; :' ${word}` };
    const { root, sh } = await project(withHooks(repository(), ".husky", hooks));
    const stop = new AbortController();
    let printed = "";
    const running = sh("git switch -qc other", { signal: stop.signal, stream: (text) => (printed += text) });
    await appears(root, "ready");
    await vi.waitUntil(() => printed.includes("testing"), 30_000);
    stop.abort();
    expect((await running).text).toContain("testing");
    expect(processesWith(word)).toEqual([]);
  });
});

describe.skipIf(!has("bwrap"))("a setting that runs a program", () => {
  test("is not brought back by a command that began while it was there", async () => {
    const { root, sh } = await project(planting());
    const first = sh("git switch -q other");
    await appears(root, "ready");
    const second = sh(`git tag mark; touch begun; ${until("end")}`);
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
