// What the scripted model says in the demo. Where a step depends on a tool, it reads the real result.
import { calls, callsAll, type Script, type ScriptedRequest, says } from "../../testing/index.js";

export const DEMO_PROMPT = "Review the login change with auth_reviewer and test_auditor in parallel. Change nothing.";

const TEST_COMMAND = "node --test";

const brief = (agent_name: string, task: string) =>
  ["delegate_to_agent", { agent_name, task, read_only: true, offline: true }] as const;

function testReport({ results }: ScriptedRequest) {
  const passed = /pass 3/.test(results.at(-1)?.text ?? "");
  return calls("submit_report", {
    status: passed ? "success" : "partial",
    conclusion: `${passed ? "All 3 tests pass" : "The tests could not be run"}. None refreshes a revoked or expired token.`,
    evidence: [
      { file: "tests/auth/login.test.js", line: 12, note: "refresh is only tried with a good token" },
      ...(passed ? [{ command: TEST_COMMAND, exit_code: 0 }] : []),
    ],
    suggestion: "Add a test that logs out and then refreshes.",
  });
}

function merged({ results }: ScriptedRequest) {
  const passed = results.some(({ text }) => text.includes("All 3 tests pass"));
  return says(`Both reviewers reported, and neither changed a file.

1. **High: logging out can be undone.** \`refresh\` (src/auth/tokens.js:19) checks neither \`revoked\` nor \`expires\`, so any token that was ever issued buys a new one. Use \`userOf(token)\` there. Found by reading, not by a test.
2. **Medium: no test would catch it.** tests/auth/login.test.js:12 refreshes only a good token. ${passed ? `\`${TEST_COMMAND}\` ran and passed.` : "The tests could not be run here; `retinue doctor` says why."}

Not checked: the settings in .env, which the policy refused to let auth_reviewer read.`);
}

export const DEMO_SCRIPTS: Record<string, Script> = {
  lead: [
    callsAll(
      brief("auth_reviewer", "Check login, refresh and logout in src/auth for ways around them. Cite files and lines."),
      brief("test_auditor", "Run the tests in tests/auth, and name the behaviour of src/auth that they miss."),
    ),
    merged,
  ],
  auth_reviewer: [
    calls("search_file_content", { pattern: "revoked" }),
    callsAll(["read_file", { path: "src/auth/tokens.js" }], ["read_file", { path: ".env" }]),
    calls("submit_report", {
      status: "success",
      conclusion: "refresh accepts revoked and expired tokens.",
      evidence: [{ file: "src/auth/tokens.js", line: 19, note: "only the record's presence is checked" }],
      impact: "A stolen token still works after its owner logs out.",
      suggestion: "Use userOf(token) in refresh.",
      unknowns: "Reading .env was refused, so the deployed settings are unchecked.",
    }),
  ],
  test_auditor: [
    calls("glob", { pattern: "tests/**/*.js" }),
    calls("read_file", { path: "tests/auth/login.test.js" }),
    calls("run_shell_command", { command: TEST_COMMAND }),
    testReport,
  ],
};
