// The official MCP conformance suite and the ACP client acpx, kept apart from the project's own packages.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fail, root, run, say } from "./run.mjs";
import { TOOLCHAINS } from "./toolchains.mjs";

const VERSIONS = { "@modelcontextprotocol/conformance": "0.1.16", acpx: "0.19.1" };
const folder = join(root, "node_modules/.cache", `conformance-${Object.values(VERSIONS).join("-")}`);

/** Both need Node 22 or later. */
export const NEWER_NODE =
  Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : join(TOOLCHAINS, "bin/node");

export const CONFORMANCE = {
  acpx: join(folder, "node_modules/.bin/acpx"),
  suite: join(folder, "node_modules/@modelcontextprotocol/conformance/dist/index.js"),
};

export function ensureConformance() {
  const isThere = () => Object.values(CONFORMANCE).every((path) => existsSync(path));
  if (isThere()) return;
  say("installing the MCP conformance suite and acpx");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, dependencies: VERSIONS }));
  run("npm", ["install", `--prefix=${folder}`, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
  if (!isThere()) fail("the MCP conformance suite could not be installed");
}
