import { execFile, execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { CONFORMANCE, NEWER_NODE } from "../../scripts/setup/conformance.mjs";

const { suite } = CONFORMANCE;
const hasNode = existsSync(NEWER_NODE);
const listed = hasNode ? execFileSync(NEWER_NODE, [suite, "list", "--client"], { encoding: "utf8" }) : "";
const scenarios = [...listed.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);

test.skipIf(!hasNode)("the suite has its scenarios for clients", () => expect(scenarios).toHaveLength(26));

test.each(scenarios)("the client passes %s", async (scenario) => {
  const command = `${process.execPath} test/slow/mcp-conformance-client.mjs`;
  const args = [suite, "client", "--command", command, "--scenario", scenario, "--timeout", "50000"];
  const { stdout, stderr } = await promisify(execFile)(NEWER_NODE, args).catch((error) => error);
  expect(stdout + stderr).toMatch(/Passed: [1-9]\d*\/\d+, 0 failed, 0 warnings[\s\S]*OVERALL: PASSED/);
});
