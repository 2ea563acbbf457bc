import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { loading, skill } from "./support.js";

test("with no skill there is neither a list nor a tool", async () => {
  const { system, isOffered } = await loading([], { files: { ".claude/skills/README.md": "Put skills here." } });
  expect([system.includes("Skills"), isOffered]).toEqual([false, false]);
});

test("skills are listed from each tool's folders, and their text comes only on demand", async () => {
  const project = [".retinue", ".agents", ".codex", ".claude", ".opencode", ".gemini", ".qwen", ".github", ".cursor"];
  const user = [".retinue", ".agents", ".codex", ".claude", ".config/opencode", ".copilot"];
  const shelves = (folders, mark) =>
    Object.assign({}, ...folders.map((each, at) => skill(`${each}/skills/${mark}${at}`)));
  const { listed, system, results, warnings } = await loading([{ name: "p3" }, { name: "u0" }], {
    files: { ...shelves(project, "p"), ...skill(".cursor/skills/group/nested") },
    homeFiles: shelves(user, "u"),
  });
  expect(listed.toSorted()).toEqual(["nested", ...project.map((_, at) => `p${at}`), ...user.map((_, at) => `u${at}`)]);
  expect(system).toContain("- p3: About p3");
  expect(system).not.toContain("Steps in");
  expect(results.map((text) => text.split("\n")[1])).toEqual([
    "Steps in .claude/skills/p3.",
    "Steps in .retinue/skills/u0.",
  ]);
  expect(warnings).toEqual([]);
});

test("the project's skill beats the user's, whose folders a host does not read unless it asks", async () => {
  const both = {
    files: skill(".claude/skills/pdf"),
    homeFiles: { ...skill(".retinue/skills/pdf"), ...skill(".claude/skills/mine") },
  };
  const { listed, results } = await loading([{ name: "PDF" }], both);
  expect([listed, results[0].split("\n")[1]]).toEqual([["pdf", "mine"], "Steps in .claude/skills/pdf."]);
  expect((await loading([], { ...both, userConfig: false })).listed).toEqual(["pdf"]);
});

test("files as people save them load like clean ones, and a broken one costs one warning", async () => {
  const files = {
    "windows/SKILL.md": "\ufeff---\r\nName: windows \r\nDescription: Café menus\r\n---\r\nOne.\r\nTwo.\r\n",
    "colon/skill.md": "---\nname: colon\ndescription: Use when: a test fails #1\n---\nSteps.",
    "bare/SKILL.md": "# Title\n\nThe first line.\n",
    "open/SKILL.md": "---\nname: open\nSteps.",
    "code/SKILL.md": "---js\n{ name: process.exit() }\n---\nSteps.",
    "wide/SKILL.md": Buffer.from("---\nname: wide\n---\nCaf\xe9.", "latin1"),
  };
  const { system, listed, results, warnings } = await loading([{ name: "windows" }], {
    files: Object.fromEntries(Object.entries(files).map(([path, text]) => [`.agents/skills/${path}`, text])),
  });
  expect(listed).toEqual(["bare", "colon", "windows"]);
  expect(system).toContain("- bare: The first line.\n- colon: Use when: a test fails #1\n- windows: Café menus");
  expect(results[0]).toMatch(/\]\nOne\.\nTwo\.$/);
  expect(warnings).toEqual([/only YAML/, /no closing/, /not UTF-8/].map((cause) => expect.stringMatching(cause)));
});

test("with a thousand skills the list stays small, and the rest can be searched", async () => {
  const many = Array.from({ length: 1000 }, (_, index) => skill(`.agents/skills/skill-${index}`));
  const homeFiles = Object.assign(skill(".agents/skills/zz-kafka-tuning"), ...many);
  const { system, results } = await loading([{ name: "tune kafka" }, { name: "zz-kafka-tuning" }], { homeFiles });
  expect(system.length).toBeLessThan(3500);
  expect(system).toMatch(/\d+ more are not listed/);
  expect(results).toEqual([expect.stringContaining("- zz-kafka-tuning: About"), expect.stringContaining("Steps in")]);
});

test("reloading the agents finds a new skill", async () => {
  const { open, root, model } = await harness({ lead: says("Done.") });
  const run = await open();
  await run.prompt("One.");
  writeFiles(root, skill(".claude/skills/pdf"));
  await run.reloadAgents();
  await run.prompt("Two.");
  expect(model.requests().map(({ tools }) => tools.includes("load_skill"))).toEqual([false, true]);
});
