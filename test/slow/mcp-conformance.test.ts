import { execFile, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { CONFORMANCE } from "../../scripts/setup/conformance.mjs";

const { node, suite } = CONFORMANCE;
const listed = execFileSync(node, [suite, "list", "--client"], { encoding: "utf8" });
const scenarios = [...listed.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);

test("the suite has its scenarios for clients", () => expect(scenarios).toHaveLength(26));

test.each(scenarios)("the client passes %s", async (scenario) => {
  const command = `${process.execPath} test/slow/mcp-conformance-client.mjs`;
  const args = [suite, "client", "--command", command, "--scenario", scenario, "--timeout", "50000"];
  const { stdout, stderr } = await promisify(execFile)(node, args).catch((error) => error);
  expect(stdout + stderr).toMatch(/Passed: [1-9]\d*\/\d+, 0 failed, 0 warnings[\s\S]*OVERALL: PASSED/);
});
