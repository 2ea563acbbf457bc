import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { installPackages, isShared } from "./packages.mjs";
import { npm, root, say } from "./run.mjs";

const name = Number.parseInt(process.versions.node, 10) >= 22 ? "isolated-vm" : "isolated-vm-node20";

function works() {
  const trial = `new (require("${name}").Isolate)().dispose()`;
  return spawnSync(process.execPath, ["--no-node-snapshot", "--eval", trial], { cwd: root }).status === 0;
}

/** Returns whether isolated-vm can be used. */
export function ensureIsolatedVm() {
  if (works()) return true;
  if (!isShared()) {
    // npm leaves out the version that does not fit the Node that it runs on, and that may have been another.
    if (!existsSync(join(root, "node_modules", name))) installPackages();
    if (works()) return true;
    say("compiling isolated-vm; this takes a few minutes, once");
    // Otherwise node-gyp downloads the headers.
    const prefix = join(process.execPath, "../..");
    if (existsSync(join(prefix, "include/node/node.h"))) process.env.npm_config_nodedir ??= prefix;
    if (npm("rebuild", name, "--ignore-scripts=false") && works()) return true;
  }
  say(`${name} does not load, so run_script is not offered and its tests are skipped.`);
  say("it needs python3, make and g++; then run: npm run setup:isolated-vm");
  return false;
}
