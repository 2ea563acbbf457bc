import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { settleWorktree } from "../../src/changes/worktrees.js";
import { applyWorktree, newWorktree } from "../changes/landing-rig.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { shell } from "../workspace/setup.js";
import { project, read, sh } from "./rig.js";

const FILES = {
  ".env": "A=1\n",
  ".gitignore": "node_modules/\nout/\n",
  "web/a.txt": "a\n",
  "api/b.txt": "b\n",
};

export function clone(...flags) {
  const [origin, root] = [repository(FILES), join(folder(), "clone")];
  git(origin, "config", "uploadpack.allowFilter", "true");
  git(origin, "commit", "--quiet", "--allow-empty", "--message=Second");
  git(
    origin,
    "clone",
    "--quiet",
    "-c",
    "user.name=Test",
    "-c",
    "user.email=t@example.invalid",
    ...flags,
    `file://${origin}`,
    root,
  );
  return root;
}

export function sparse(...flags) {
  const root = clone("--sparse", "--filter=blob:none");
  git(root, "sparse-checkout", "set", ...flags, "web");
  return root;
}

export function withSubmodule() {
  const [root, library] = [repository(FILES), repository(FILES)];
  git(root, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library, "libs/one");
  git(root, "commit", "--quiet", "--message=Library");
  return root;
}

export function oddlyNamed() {
  const root = join(folder(), "Mes données: [2] é");
  renameSync(repository(FILES), root);
  return root;
}

export async function anotherUsers() {
  const root = repository(FILES);
  if (process.getuid() === 0) await shell(root, "chown -R 1234 .");
  return root;
}

const env = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "safe.directory", GIT_CONFIG_VALUE_0: "*" };

/** Everyday work, in each of these kinds of checkout. */
export function testIn(kinds) {
  describe.skipIf(!has("bwrap")).each(kinds)("in %s", (_, make) => {
    test("a command's change is all that git shows and commits, and undo takes it back", async () => {
      const { root, sh, workspace } = await project(await make(), { env });
      const history = await workspace.history("run");
      expect(await sh("echo c > web/a.txt; git status --short")).toMatchObject({
        text: " M web/a.txt\n[Exit code 0]",
        changed: ["web/a.txt"],
      });
      const commit = "git add -A && git commit -qm Third && git show --name-only --format=";
      expect((await sh(commit, { needs: { gitWrite: true } })).text).toBe("web/a.txt\n[Exit code 0]");
      expect(await history.undo({})).toMatchObject({ restored: ["web/a.txt"], kept: [] });
      expect([read(root, "web/a.txt"), read(root, ".env")]).toEqual(["a\n", "A=1\n"]);
    });

    test("an idle worktree goes, and a busy one's work comes back", async () => {
      const { root, workspace, agent, lead } = await project(await make(), { env });
      writeFiles(root, { "web/notes é.txt": "mine\n" });
      expect((await settleWorktree(workspace, await newWorktree(workspace, "idle"))).kept).toBe(false);
      const worktree = await newWorktree(workspace, "busy");
      const { text } = await sh(agent({ worktree: worktree.path }), "echo c > web/a.txt; git status --short -uno");
      expect(text).toMatch(/^ M web\/a\.txt\n\[Exit code 0\]/);
      expect(await applyWorktree(lead, worktree, async () => {})).toEqual({ applied: ["web/a.txt"], conflicts: [] });
      expect([read(root, "web/a.txt"), existsSync(worktree.path)]).toEqual(["c\n", false]);
    });
  });
}
