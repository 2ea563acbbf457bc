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

function clone(...flags) {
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

function sparse(...flags) {
  const root = clone("--sparse", "--filter=blob:none");
  git(root, "sparse-checkout", "set", ...flags, "web");
  return root;
}

function withSubmodule() {
  const [root, library] = [repository(FILES), repository(FILES)];
  git(root, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library, "libs/one");
  git(root, "commit", "--quiet", "--message=Library");
  return root;
}

function oddlyNamed() {
  const root = join(folder(), "Mes données: [2] é");
  renameSync(repository(FILES), root);
  return root;
}

async function anotherUsers() {
  const root = repository(FILES);
  if (process.getuid() === 0) await shell(root, "chown -R 1234 .");
  return root;
}

const env = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "safe.directory", GIT_CONFIG_VALUE_0: "*" };

describe.skipIf(!has("bwrap")).each([
  ["a shallow clone", () => clone("--depth=1")],
  ["a sparse, partial clone", () => sparse()],
  ["a clone with a sparse index", () => sparse("--sparse-index")],
  ["a repository with a submodule", withSubmodule],
  ["a folder with an odd name", oddlyNamed],
  ["another user's repository", anotherUsers],
])("in %s", (_, make) => {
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
