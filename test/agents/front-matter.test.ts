import fc from "fast-check";
import { expect, test } from "vitest";
import { readFrontMatter } from "../../src/agents/front-matter.js";
import { SyntaxFault } from "../../src/config/files.js";
import { agentFile, load, markdown } from "./load.js";

const loadText = (text) => load({ ".claude/agents/sql.md": text });

test.each([
  ['Audits SQL. Example: user: "check it"', 'Audits SQL. Example: user: "check it"'],
  ["\n  Audits SQL and\n  explains plans.", "Audits SQL and explains plans."],
  ['\n  Audits SQL. Example:\n  user: "check it"', 'Audits SQL. Example: user: "check it"'],
  ["\n  Note: audits SQL", "Note: audits SQL"],
  ["Audits SQL.\nContext: a slow query\nuser: help", "Audits SQL. Context: a slow query user: help"],
  ["Audits: <example>\nmodel: none\nnote: x\n</example>", "Audits: <example> model: none note: x </example>"],
  ['"Audits SQL\nand more"', "Audits SQL and more"],
  ['"Strict" audits of SQL', '"Strict" audits of SQL'],
  ["'It's an auditor'", "It's an auditor"],
  ["[Beta] audits SQL", "[Beta] audits SQL"],
  ["Fixes issue #12 and the like", "Fixes issue #12 and the like"],
  ["\n  Fixes bugs\n  like issue #12", "Fixes bugs like issue #12"],
  ["Audits SQL  # a comment", "Audits SQL"],
  ["`EXPLAIN` expert", "`EXPLAIN` expert"],
])("the description %j is kept whole, and the fields after it apply", async (written, description) => {
  const { agent, warnings } = await loadText(markdown(`name: auditor\ndescription: ${written}\ntools: Grep\nmodel: m`));
  expect(agent).toMatchObject({ name: "auditor", description, tools: ["search_file_content"], model: "m" });
  expect(warnings).toEqual([]);
});

const CLEAN = markdown("name: révision\ndescription: Vérifie le code.\ntools:\n  - Grep\n  - Glob", "Un.\nDeux.");

test.each([
  ["a BOM", `\ufeff${CLEAN}`],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["CR", CLEAN.replaceAll("\n", "\r")],
  ["blank lines first", `\n \n${CLEAN}`],
  ["a title first", `# Reviewer\n\n${CLEAN}`],
  ["a comment first", `<!-- generated\nfile -->\n${CLEAN}`],
  ["spaces after the fences", CLEAN.replaceAll("---", "---  ")],
  ["a long closing fence", CLEAN.replace("\n---", "\n----------")],
  ["tabs", CLEAN.replaceAll("  - ", "\t- ")],
  ["no-break spaces", CLEAN.replaceAll("  - ", "\u00a0\u00a0-\u00a0")],
  ["capital letters", CLEAN.replace("name", "Name").replace("tools", "TOOLS")],
  ["a space before the colon", CLEAN.replace("tools:", "tools :")],
  ["a wide colon", CLEAN.replace("tools:", "tools：")],
  ["no space after the colon", CLEAN.replace("name: ", "name:")],
  ["a key indented by mistake", CLEAN.replace("tools:", "  tools:")],
])("a file with %s loads like a clean one", async (_, text) => {
  const { agent, warnings } = await loadText(text);
  expect(agent).toMatchObject({ name: "révision", description: "Vérifie le code.", prompt: "Un.\nDeux." });
  expect(agent.tools).toEqual(["search_file_content", "glob"]);
  expect(warnings).toEqual([]);
});

test.each([
  ["an open list", markdown("name: a\ndescription: b\ntools: [Read, Grep"), 4, /"tools" is not valid YAML/],
  ["an open quote", markdown('name: a\ndescription: "b'), 3, /"description" is not valid YAML/],
  ["a broken table", markdown("name: a\npermission:\n  edit: deny\n    bash: x"), 5, /"permission" is not valid/],
  ["no keys", markdown("{{{ ]"), 2, /key: value/],
  ["no closing fence", "---\nname: a\ndescription: b\nWork.", 1, /no closing/],
  ["no opening fence", "name: a\ndescription: b\n---\nWork.", 1, /between two "---" lines/],
  ["UTF-16 and no byte order mark", Buffer.from(CLEAN, "utf16le"), 1, /save it as UTF-8/],
  ["a list that holds itself", agentFile("a", "tools: &all [*all, *all]"), 1, /at most 2000/],
  ["too many bytes", agentFile("a") + "x".repeat(1_100_000), 1, /larger than 1 MB/],
])("a file with %s gets one warning with its line", async (_, text, line, reason) => {
  const { agents, warnings, root } = await loadText(text);
  expect(agents).toEqual([]);
  expect(warnings).toMatchObject([
    { path: `${root}/.claude/agents/sql.md`, line, message: expect.stringMatching(reason) },
  ]);
});

test("a byte order mark, or the encoding that the project names, is honoured", async () => {
  const path = ".claude/agents/sql.md";
  const wide = Buffer.from(`\ufeff${CLEAN}`, "utf16le");
  const [{ description, prompt }] = (await loadText(CLEAN)).agents;
  for (const files of [
    { [path]: wide },
    { [path]: Buffer.from(wide).swap16() },
    { [path]: Buffer.from(CLEAN, "latin1"), ".editorconfig": "[*.md]\ncharset = latin1" },
  ])
    expect(await load(files)).toMatchObject({ agents: [{ description, prompt }], warnings: [] });
});

test("accents in another encoding are reported", async () => {
  const { warnings } = await loadText(Buffer.from(CLEAN, "latin1"));
  expect(warnings).toMatchObject([{ line: 2, message: expect.stringContaining("UTF-8") }]);
});

test("front matter is never run", async () => {
  const { said } = await load({
    ".claude/agents/a.md": "---js\n{ name: (globalThis.ran = 'a'), description: 'b' }\n---\nWork.",
    ".claude/agents/b.md": markdown("name: b\ntools: !!js/function 'function () { globalThis.ran = 1 }'"),
  });
  expect(globalThis.ran).toBeUndefined();
  expect(said).toContain("only YAML is read");
});

test("documentation beside the agents yields no agent and no warning", async () => {
  const { agents, warnings } = await load({
    ".opencode/agent/README.md": agentFile("sample"),
    ".opencode/agent/guide.md": "# Guide\n\n---\n\nWrite agents.\n\n---\n",
    ".claude/agents/post.md": markdown("title: On agents\ndate: 2026-01-01"),
    ".claude/agents/empty.md": "",
  });
  expect([agents, warnings]).toEqual([[], []]);
});

test("no description can hide the tool list that follows it", () => {
  const pieces = ["a", ": ", " ", "\n", "\n  ", '"', "'", "#", "[", "]", "user:", "<example>", "</example>", "- ", "|"];
  const descriptions = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(""));
  fc.assert(
    fc.property(descriptions, (description) => {
      try {
        const { entries } = readFrontMatter(markdown(`name: a\ndescription: ${description}\ntools: Read`));
        expect(entries).toContainEqual(["tools", "Read"]);
      } catch (error) {
        if (!(error instanceof SyntaxFault)) throw error;
      }
    }),
    { numRuns: 600 },
  );
});

test.each([
  ["name: a", '"Quoted" words, then: more'],
  ["name: 1.10", "About it."],
  ["name: 007", "About it."],
])("%j and the description %j are kept as written", async (name, description) => {
  const { agent } = await load({ ".claude/agents/a.md": markdown(`${name}\ndescription: ${description}`) });
  expect([`name: ${agent.name}`, agent.description]).toEqual([name, description]);
});
