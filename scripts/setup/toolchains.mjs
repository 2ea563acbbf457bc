// The package managers that the slow tests run, and a newer Node, from conda-forge, in a folder of the project's own.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathOf } from "./programs.mjs";
import { root, run, say } from "./run.mjs";

const PACKAGES = {
  node: "nodejs>=22",
  go: "go-nocgo",
  uv: "uv",
  pnpm: "pnpm",
  yarn: "yarn",
  mvn: "maven",
  gradle: "gradle",
};

export const TOOLCHAINS = process.env.RETINUE_TOOLCHAINS ?? join(root, ".toolchains");

export function ensureToolchains() {
  if (Object.keys(PACKAGES).every((program) => existsSync(join(TOOLCHAINS, "bin", program)))) return;
  const installer = ["micromamba", "mamba", "conda"].find(pathOf);
  if (!installer)
    return say(
      "install micromamba to get the package managers and Node 22. Until then, the tests that need them are skipped.",
    );
  run(installer, [
    "create",
    "-y",
    "-q",
    "-p",
    TOOLCHAINS,
    "--override-channels",
    "-c",
    "conda-forge",
    ...Object.values(PACKAGES),
  ]);
  // Yarn is a CommonJS script, and would otherwise fall under this project's "type": "module".
  if (existsSync(TOOLCHAINS)) writeFileSync(join(TOOLCHAINS, "package.json"), "{}\n");
}
