import { readFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { obliging, runProgram, snippetsOf } from "../library/host.js";
import { script, scriptTest } from "../scripts/support.js";
import { harness } from "../support/harness.js";

const samples = snippetsOf("test/compatibility/samples-0.1.0.md").map(({ code }) => code);
const sampleWith = (text) => samples.find((code) => code.includes(text));

/** Resolves with what it printed. */
async function run(code, rig) {
  const { stdout, ...ending } = await runProgram(transformSync(code, { loader: "ts" }).code, rig);
  expect(ending).toEqual({ code: 0, stderr: "" });
  return stdout;
}

test.each([
  ["Where are tokens refreshed?", /^completed Done\. \{/],
  ["handle.events()", /^Done\.\ncompleted: 0 subagents, \d+ tokens written/],
  ["z.enum", /^low risk in a\.js/],
  ["defineTool", /^clerk-1 refunds 500 cents of order 1042/],
  ["supervisor.open", /^Done\./],
  ["InMemorySpanExporter", /chat scripted.*invoke_agent lead.*invoke_workflow retinue/s],
  // These two print nothing. The first has assertions of its own, and the second serves until its input ends.
  ["scriptedServer", /^$/],
  ["serveMcp", /^$/],
])("the sample of 0.1.0 with %s runs", async (text, printed) => {
  expect(await run(sampleWith(text), await harness({ "*": obliging }))).toMatch(printed);
});

test("the batch sample of 0.1.0 runs", async () => {
  const rig = await harness({ explorer: says('{"safe": true}') }, { files: { "files.csv": "path\na.js\n" } });

  expect(await run(sampleWith("runBatch"), rig)).toBe("0/1\n1/1\n");

  const written = JSON.parse(readFileSync(join(rig.root, "results.jsonl"), "utf8"));
  expect(written).toMatchObject({ path: "a.js", outcome: "completed", result: { safe: true } });
});

test("the undo sample of 0.1.0 runs", async () => {
  const rig = await harness({ lead: [calls("write_file", { path: "new.txt", content: "new\n" }), says("Done.")] });
  const program = `import { createSupervisor } from "retinue";
    const supervisor = createSupervisor();
    const run = await supervisor.open({ undo: true });
    await run.prompt("Go.");
    ${sampleWith("run.undo()")}
    console.log(JSON.stringify({ restored, kept, patch }));
    await supervisor.close();`;

  expect(JSON.parse(await run(program, rig))).toEqual({ restored: ["new.txt"], kept: [], patch: "" });
});

scriptTest("the script sample of 0.1.0 runs", async () => {
  const options = { files: { "src/a.ts": "" }, scripts: { explorer: says("Line 3.") } };
  const { text } = await script(sampleWith("tools.glob"), options);
  expect(JSON.parse(text)).toEqual([{ file: "src/a.ts", failed: false, text: "Line 3." }]);
});
