import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { trustAll } from "../config/support.js";
import { claudeAgent, codexRole, making } from "../mcp/support.js";
import { harness } from "../support/harness.js";
import { loading, skill } from "./support.js";

const SKILLS = { ...skill(".agents/skills/deploy"), ...skill(".claude/skills/deploy"), ...skill(".agents/skills/pdf") };
const switches = (...entries) => codexRole("a", entries.map((entry) => `[[skills.config]]\n${entry}`).join("\n"));

test.each([
  ["its name", switches('name = "deploy"\nenabled = false')],
  ["its folder", switches('path = "../../.agents/skills/deploy"\nenabled = false')],
  ["the file of a copy", switches('path = "../../.claude/skills/deploy/SKILL.md"\nenabled = false')],
  ["a path from another machine", switches('path = "/Users/me/skills/deploy/SKILL.md"\nenabled = false')],
  ["a wildcard", switches('name = "*"\nenabled = false', 'name = "pdf"\nenabled = true')],
  ["a rule", claudeAgent("a", "disallowedTools: Skill(deploy)")],
])("a file turns a skill off by %s", async (_, role) => {
  const { listed, results } = await loading([{ name: "deploy" }, { name: "pdf" }], {
    agent: "a",
    files: { ...SKILLS, ...role },
  });
  expect(listed).toEqual(["pdf"]);
  expect(results).toEqual([expect.stringContaining('no skill named "deploy"'), expect.stringContaining("Steps in")]);
});

test("one role's switches leave the others alone, and a path brings in a skill for it alone", async () => {
  const role = switches('name = "deploy"\nenabled = false', 'path = "../../tools/lint"\nenabled = true');
  const { open, model } = await harness(
    { a: says("Done."), lead: says("Done.") },
    { files: { ...SKILLS, ...skill("tools/lint"), ...role } },
  );
  const run = await open();
  await run.delegate({ agent: "a", task: "Go." });
  await run.prompt("Go.");
  expect(["a", "lead"].map((name) => model.requests(name)[0].system.match(/(?<=About )\w+/g))).toEqual([
    ["pdf", "lint"],
    ["deploy", "pdf"],
  ]);
});

test("a project's path to a skill outside it waits for trust", async () => {
  const options = { agent: "a", files: switches('path = "~/far"\nenabled = true'), homeFiles: skill("far") };
  expect((await loading([], options)).listed).toEqual([]);
  expect((await loading([], { ...options, prepare: ({ supervisor }) => trustAll(supervisor) })).listed).toEqual([
    "far",
  ]);
});

test("a link that appears after the agent's file was read is not followed out of the project", async () => {
  const { open, root, home, model } = await harness(
    { a: making(["load_skill", { name: "far" }]) },
    { files: switches('path = "../../later"\nenabled = true'), homeFiles: skill("far") },
  );
  const run = await open();
  symlinkSync(join(home, "far"), join(root, "later"));
  await run.delegate({ agent: "a", task: "Go." });
  expect(JSON.stringify(model.requests().at(-1).body)).not.toMatch(/About far|Steps in/);
});

test("Claude's skills are preloaded, even without the tool, and a missing one is reported", async () => {
  const files = (more) => ({ ...SKILLS, ...claudeAgent("a", `skills: [pdf, gone]\n${more}`) });
  const open = await loading([], { agent: "a", files: files("") });
  expect([open.system.includes("Steps in .agents/skills/pdf."), open.listed]).toEqual([true, ["deploy"]]);
  expect(open.warnings).toEqual([expect.stringContaining('"gone" is not preloaded')]);
  const closed = await loading([], { agent: "a", files: files("tools: Read") });
  expect([closed.system.includes("Steps in"), closed.listed, closed.isOffered]).toEqual([true, [], false]);
});

test.each([
  ["Claude Code", skill(".agents/skills/release", "disable-model-invocation: true")],
  [
    "Codex",
    {
      ...skill(".agents/skills/release"),
      ".agents/skills/release/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
    },
  ],
])("a skill that %s keeps for explicit use is not listed, and asks", async (_, files) => {
  const { listed, results } = await loading([{ name: "release" }], { files });
  expect([listed, results]).toEqual([[], [expect.stringMatching(/^Refused.*only when a person asks/)]]);
  expect((await loading([{ name: "release" }], { files, yes: true })).results[0]).toContain("Steps in");
});
