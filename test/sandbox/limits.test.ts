import { existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { listening, project, read, sh } from "./rig.js";

describe.skipIf(!has("bwrap"))("an agent's limits", () => {
  test("an owner writes its folders and the ignored build folders, and others cannot write what it owns", async () => {
    const root = repository({ "api/a": "", "web/w": "", Makefile: "", ".gitignore": "dist\n.claude\nvendor\n" });
    writeFiles(root, { "dist/old": "", ".claude/settings.json": "{}", "vendor/lib": "" });
    const { agent, lead } = await project(root, { settings: { permission: { edit: { "vendor/**": "deny" } } } });
    const owner = agent({ owns: ["api", "docs/new"] });
    const everywhere = "for d in api docs/new web dist .claude vendor .; do echo x > $d/$name; done";
    const written = (name) => readdirSync(root, { recursive: true }).filter((path) => path.endsWith(name));

    const byLead = await sh(lead, `name=by-lead; mkdir -p docs/new; ${everywhere}`);
    expect(written("by-lead").sort()).toEqual(["by-lead", "dist/by-lead", "web/by-lead"]);
    expect(byLead.refusal.reason).toContain("Other agents own api");
    expect(existsSync(join(root, "docs"))).toBe(false);

    const byOwner = await sh(owner, `name=by-owner; ${everywhere}`);
    expect(written("by-owner").sort()).toEqual(["api/by-owner", "dist/by-owner", "docs/new/by-owner"]);
    expect(byOwner.changed).toEqual(["api/by-owner", "docs/new/by-owner"]);
  });

  test("an agent that may read only some paths sees only those, with their secrets masked", async () => {
    const root = repository({ "src/api/a.ts": "seen", "src/api/.env": "plum", "src/b.ts": "plum", "c.md": "too" });
    const { agent } = await project(root);
    const reader = agent({ reads: ["src/api", "c.md"] });
    const { text, refusal } = await sh(reader, "grep -r . .; git log -p; echo x > src/new.ts");
    expect(text).toMatch(/seen/);
    expect(text).toMatch(/c\.md:too/);
    expect(text).not.toContain("plum");
    expect(refusal).toBeDefined();
  });

  test("a worktree's agent uses the checkout's dependencies and commits, and cannot touch the checkout", async () => {
    const root = repository({ "a.txt": "a", ".gitignore": "node_modules\n.env\n" });
    writeFiles(root, { "node_modules/dep/index.js": "console.log('dep')", ".env": "plum" });
    const { agent, workspace } = await project(root);
    const worktree = join(workspace.stateDir, "worktrees/one");
    git(root, "worktree", "add", "--quiet", "-b", "one", worktree);
    symlinkSync(join(root, "node_modules"), join(worktree, "node_modules"));
    const { text } = await sh(
      agent({ worktree }),
      `node node_modules/dep; echo b > a.txt; git add a.txt && git commit -qm Second
       cat ${root}/.env; echo x > ${root}/a.txt; echo x > ${root}/.git/HEAD; echo x > .git`,
      { needs: { gitWrite: true } },
    );
    expect(text).toMatch(/^dep\n/);
    expect(text).not.toContain("plum");
    expect(git(worktree, "log", "-1", "--format=%s")).toBe("Second");
    expect([read(root, "a.txt"), git(root, "branch", "--show-current")]).toEqual(["a", "main"]);
  });

  test.each([{ readOnly: true }, { offline: true }])("%o holds whatever is granted or chosen", async (limit) => {
    const { port } = (await listening(createServer(), 0, "127.0.0.1")).address();
    const { agent } = await project(repository(), { settings: { sandbox: "danger-full-access" } });
    const limited = agent(limit);
    const needs = { network: true, gitWrite: true };
    expect((await sh(limited, `echo > /dev/tcp/127.0.0.1/${port}`, { needs })).exitCode).toBe(1);
    expect((await sh(limited, "git tag v1", { needs })).exitCode === 0).toBe(!limit.readOnly);
    for (const more of [{ network: true }, { outside_sandbox: true }]) {
      await expect(sh(limited, "true", more)).rejects.toMatchObject({ code: "refused" });
    }
  });
});

describe.each([
  ["fails in words of its own", "echo 'bwrap: nope' >&2; exit 1", /nope.*user namespaces/],
  ["does not confine", `shift 2; PATH=${process.env.PATH} exec bwrap --args 4 --bind "$2" "$2" "$@"`, /not confined/],
  ["is missing", undefined, /not on the PATH.*apt install bubblewrap/],
])("where bwrap %s", (_, script, message) => {
  test("a command needs a person and is marked, and a limited agent's is refused", async () => {
    const programs = folder();
    symlinkSync("/bin/bash", join(programs, "bash"));
    if (script) writeFileSync(join(programs, "bwrap"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    const { agent, lead } = await project(folder(), { env: { PATH: programs } });
    const result = await sh(lead, "echo hi");
    expect(result.access).toEqual([{ key: "bash", subject: "echo hi", needsPerson: expect.stringMatching(message) }]);
    expect(result.command).toEqual({ command: "echo hi", exitCode: 0, unsandboxed: true });
    for (const limit of [{ readOnly: true }, { offline: true }, { reads: ["a"] }, { owns: ["a"] }]) {
      await expect(sh(agent(limit), "true")).rejects.toThrow(message);
    }
  });
});
