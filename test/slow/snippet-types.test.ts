import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { hostProject, programs } from "../library/host.js";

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
