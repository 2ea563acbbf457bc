import { join } from "node:path";
import { expect, test } from "vitest";
import { policyOf } from "../../src/policy/policy.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { puppets } from "../tools/puppets.js";
import { faultOf, setting } from "./support.js";

const LIST = "# ours\nprivate/\n*.log\n!kept.log\n/top.txt\n";
const PATHS = ["private", "private/a", "deep/private/b", "x.log", "kept.log", "top.txt", "deep/top.txt", "f/private"];

async function denied(project, options = {}) {
  const files = Object.fromEntries(PATHS.slice(1).map((path) => [path, ""]));
  const { load, place } = setting({ project: { ...files, ...project } });
  const policy = policyOf((await load(options)).config.layers, place);
  return PATHS.filter((path) => policy.decide("read_file", path).action === "deny");
}

test.each([
  ...".cursorignore .geminiignore .qwenignore .codelyignore .aiignore .agentignore .aiexclude"
    .split(" ")
    .map((name) => ({ [name]: LIST })),
  { ".cursorignore": `\ufeff${LIST.replaceAll("\n", " \r\n\r\n  ")}` },
  { ".cursorignore": Buffer.from(`\ufeff${LIST}`, "utf16le") },
  { ".gemini/settings.json": '{"context": {"fileFiltering": {"customIgnoreFilePaths": ["list"]}}}', list: LIST },
])("an ignore file has gitignore's syntax, and needs no trust: %#", async (files) => {
  expect(await denied(files)).toEqual(["private", "private/a", "deep/private/b", "x.log", "top.txt"]);
});

test("one file's exception does not lift another's entry, and imports = false lifts both", async () => {
  const files = { ".cursorignore": "x.log", ".geminiignore": "!x.log" };
  expect(await denied(files)).toEqual(["x.log"]);
  expect(await denied(files, { settings: { imports: false } })).toEqual([]);
});

test("an ignore file that cannot be read stops the start", async () => {
  const { load } = setting({ project: { ".qwenignore": Buffer.from([0xc3, 0xdc, 0xd4, 0xbf]) } });
  expect((await faultOf(load())).message).toMatch(/\.qwenignore: not UTF-8.*would be open to agents/);
});

test("file tools leave out what is listed and say so, while commands use it", async () => {
  const files = { ".cursorignore": "dist/\n*.csv", "dist/run.sh": "echo built-x", "pay.csv": "x\n", "a.txt": "x\n" };
  const { call, text, everythingSent } = await puppets(files);
  for (const [tool, args] of [
    ["read_file", { path: "pay.csv" }],
    ["read_many_files", { paths: ["pay.csv"] }],
    ["list_directory", { path: "dist" }],
    ["search_file_content", { pattern: "x", path: "pay.csv" }],
    ["edit_file", { path: "pay.csv", old_string: "y", new_string: "z" }],
    ["apply_patch", { input: "*** Begin Patch\n*** Update File: pay.csv\n-y\n+z\n*** End Patch" }],
  ])
    expect(await call(tool, args)).toMatchObject({ error: "refused", text: expect.stringContaining(".cursorignore") });
  expect(await text("search_file_content", { pattern: "x" })).toBe("a.txt:1:x");
  expect(await text("glob", { pattern: "*" })).toBe(".cursorignore\na.txt");
  expect(await text("list_directory", {})).toBe(".cursorignore\na.txt");
  expect(await text("read_many_files", { paths: ["a.txt", "pay.csv"] })).toMatch(/x\n==> pay.csv <==\n\[Not read/);
  expect((await everythingSent()).match(/leave out what is listed in \.cursorignore/g)).toHaveLength(1);
  expect(await text("run_shell_command", { command: "sh dist/run.sh && cat pay.csv" })).toMatch(/^built-x\nx\n/);
});

test("it holds in a worktree and for a mention, and is in the status", async () => {
  const { run, delegate, model, supervisor, root } = await harness(
    { lead: [says("Done.")], worker: [calls("read_many_files", { paths: ["*"] }), says("Done.")] },
    { files: { ".geminiignore": "pay.csv", "pay.csv": "salaries", "a.txt": "harmless" } },
  );
  await run("See @pay.csv");
  await delegate({ agent: "worker", worktree: true });
  const sent = JSON.stringify(model.requests().map(({ body }) => body));
  expect([sent.includes("harmless"), sent.includes("salaries")]).toEqual([true, false]);
  expect((await (await supervisor.project()).status()).entries).toEqual([
    {
      kind: "restriction",
      name: ".geminiignore",
      path: join(root, ".geminiignore"),
      detail: expect.stringContaining("commands can"),
    },
  ]);
});
