import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { script, scriptTest } from "../scripts/support.js";
import { harness } from "../support/harness.js";
import { hostProject, obliging, runProgram, snippetsOf } from "./host.js";

const programs = ["README.md", "docs/library.md"].flatMap(snippetsOf);

test.each(programs)("$name runs", async ({ code, language }) => {
  const h = await harness({ "*": obliging });
  const { stdout, ...ending } = await runProgram(transformSync(code, { loader: language }).code, h);
  expect(ending).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/\S/);
  expect(stdout).not.toMatch(/undefined|Refused|Error/);
  h.model.assertScriptFinished();
});

test("the snippets in TypeScript compile, and results and arguments have their schemas' types", () => {
  const typed = programs.filter(({ language }) => language === "ts");
  const compilerOptions = { noEmit: true, rootDir: "/", paths: { retinue: [resolve("src/index.ts")] } };
  const root = hostProject({
    ...Object.fromEntries(typed.map(({ code }, index) => [`snippet-${index}.ts`, code])),
    "inference.ts": readFileSync("test/library/inference.ts", "utf8"),
    "tsconfig.json": JSON.stringify({ extends: resolve("tsconfig.json"), compilerOptions, include: ["*.ts"] }),
  });
  const tsc = ["node_modules/typescript/bin/tsc", "--project", join(root, "tsconfig.json")];
  expect(spawnSync(process.execPath, tsc, { encoding: "utf8" })).toMatchObject({ stdout: "", status: 0 });
});

scriptTest("the fan-out in docs/scripts.md runs", async () => {
  const { text } = await script(snippetsOf("docs/scripts.md")[0].code, {
    files: { "src/a.ts": "", "src/b.ts": "" },
    scripts: { explorer: ({ task }) => says(task.includes("a.ts") ? "NONE" : "Line 3.") },
  });
  expect(JSON.parse(text)).toEqual([{ file: "src/b.ts", failed: false, text: "Line 3." }]);
});
