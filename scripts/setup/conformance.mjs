// The official MCP conformance suite and the ACP client acpx need Node 22. All are kept apart from the project's own packages.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fail, root, run, say } from "./run.mjs";

const VERSIONS = { "@modelcontextprotocol/conformance": "0.1.16", acpx: "0.19.1", node: "22.24.0" };
const folder = join(root, "node_modules/.cache", `conformance-${Object.values(VERSIONS).join("-")}`);

export const CONFORMANCE = {
  node: join(folder, "node_modules/node/bin/node"),
  acpx: join(folder, "node_modules/.bin/acpx"),
  suite: join(folder, "node_modules/@modelcontextprotocol/conformance/dist/index.js"),
};

export function ensureConformance() {
  const isThere = () => Object.values(CONFORMANCE).every((path) => existsSync(path));
  if (isThere()) return;
  say("installing the MCP conformance suite, acpx and Node 22");
  mkdirSync(folder, { recursive: true });
  // The node package fetches its platform's build in an install script.
  const manifest = { private: true, dependencies: VERSIONS, allowScripts: { node: true } };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  run("npm", [
    "install",
    `--prefix=${folder}`,
    "--ignore-scripts=false",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
  ]);
  if (!isThere()) fail("the MCP conformance suite could not be installed");
}
