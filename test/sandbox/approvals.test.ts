import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { policyOf } from "../../src/policy/policy.js";
import { rulesOf } from "../../src/policy/rules.js";
import { repository } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read, sh } from "./rig.js";

const FILES = { "build.log": "built\n", "db/1.sql": "1", "lock.json": "1", ".env": "A=plum42\n" };
const under = (permission) => project(repository(FILES), { settings: { permission } });

describe.skipIf(!has("bwrap"))("where every edit is asked about", () => {
  test.each([
    { bash: "ask", edit: { "*": "ask", "db/**": "ask", "lock.json": "deny" } },
    { "*": "ask", edit: { "db/**": "ask", "lock.json": "deny" } },
  ])("an approved command can write, but not where a narrower rule or a default objects: %j", async (permission) => {
    const { root, sh } = await under(permission);
    expect(await sh("cat build.log && rm build.log")).toMatchObject({
      text: expect.stringMatching(/^built\n\[Exit code 0\]/),
      changed: ["build.log"],
    });
    const { text } = await sh("tee db/1.sql lock.json .git/config < .env; cat .env");
    expect(text).not.toContain("plum42");
    expect([read(root, "db/1.sql"), read(root, "lock.json")]).toEqual(["1", "1"]);
    expect(read(root, ".git/config")).toContain("[core]");
  });

  test("so can one that an earlier 'always' approved", async () => {
    const { lead } = await under({ bash: "ask", edit: "ask" });
    const always = { source: "the person", approves: true, rules: rulesOf({ bash: { "rm *": "allow" } }) };
    lead.scope.policy = policyOf([...lead.scope.policy.layers, always], lead.scope);
    expect((await sh(lead, "rm build.log")).changed).toEqual(["build.log"]);
  });

  test("a command that nobody was asked about cannot write, and is told why", async () => {
    const { root, sh } = await under({ edit: "ask" });
    expect((await sh("touch new")).refusal.reason).toContain("Edits need approval");
    expect(existsSync(join(root, "new"))).toBe(false);
  });

  test("an approval does not let a read-only agent write", async () => {
    const { agent } = await under({ bash: "ask", edit: "ask" });
    expect((await sh(agent({ readOnly: true }), "rm build.log")).refusal.reason).toContain("read-only");
  });
});
