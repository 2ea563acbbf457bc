import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { script, scriptTest } from "../scripts/support.js";
import { harness } from "../support/harness.js";
import { obliging, programs, runProgram, snippetsOf } from "./host.js";

test.each(programs)("$name runs", async ({ code, language }) => {
  const h = await harness({ "*": obliging });
  const { stdout, ...ending } = await runProgram(transformSync(code, { loader: language }).code, h);
  expect(ending).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/\S/);
  expect(stdout).not.toMatch(/undefined|Refused|Error/);
  h.model.assertScriptFinished();
});

scriptTest("the fan-out in docs/scripts.md runs", async () => {
  const { text } = await script(snippetsOf("docs/scripts.md")[0].code, {
    files: { "src/a.ts": "", "src/b.ts": "" },
    scripts: { explorer: ({ task }) => says(task.includes("a.ts") ? "NONE" : "Line 3.") },
  });
  expect(JSON.parse(text)).toEqual([{ file: "src/b.ts", failed: false, text: "Line 3." }]);
});
