// Usage: summary.mjs STEP.json... [FAILED_STEP...], with Vitest's report of each step that runs tests.
// A test that did not run counts as failed.
import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";

const args = process.argv.slice(2);
const reports = args.filter((arg) => arg.endsWith(".json"));
const failedSteps = args.filter((arg) => !reports.includes(arg));

const suites = reports.map((report) => {
  const files = existsSync(report) ? JSON.parse(readFileSync(report, "utf8")).testResults : [];
  // A file that does not load, or whose own hook throws, has a message and may have no failed test.
  const faultOf = ({ name, message }) =>
    message ? { status: "failed", fullName: name, failureMessages: [message] } : [];
  const tests = files.flatMap((file) => file.assertionResults.concat(faultOf(file)));
  return { step: basename(report, ".json"), tests };
});
const tests = suites.flatMap((suite) => suite.tests);
const passed = tests.filter(({ status }) => status === "passed");
const explained = suites
  .filter((suite) => suite.tests.some(({ status }) => status === "failed"))
  .map(({ step }) => step);

// The end of the output may be all that is kept, so it has each failure's cause too.
const described = ({ status, fullName, failureMessages }) =>
  [`${status}: ${fullName}`, ...(failureMessages ?? []).map((message) => message.slice(0, 2000))].join("\n");

const failures = [
  ...tests.filter(({ status }) => status !== "passed").map(described),
  ...failedSteps.filter((step) => !explained.includes(step)).map((step) => `failed step: ${step}`),
  ...suites.filter((suite) => suite.tests.length === 0).map(({ step }) => `no test ran: ${step}`),
];
console.log(["", ...failures, `${passed.length} passed, ${failures.length} failed`].join("\n"));
process.exitCode = failures.length > 0 ? 1 : 0;
