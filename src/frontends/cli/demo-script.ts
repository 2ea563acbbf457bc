// What the scripted model says in the demo. Where a step depends on a tool, it reads the real result.
import { calls, callsAll, type Script, type ScriptedRequest, says } from "../../testing/index.js";

export const DEMO_PROMPT =
  "Review the login change with auth_reviewer and test_auditor in parallel, and have a worker mend what they find.";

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

const FINDING =
  "`refresh` (src/auth/tokens.js:19) checked neither `revoked` nor `expires`, so logging out could be undone.";
const NOT_CHECKED = "Not checked: the settings in .env, which the policy refused to let auth_reviewer read.";

function afterReviews({ results }: ScriptedRequest) {
  if (!results.some(({ text }) => text.includes("All 3 tests pass")))
    return says(
      `${FINDING} I left it, as the tests could not be run here; \`retinue doctor\` says why.\n\n${NOT_CHECKED}`,
    );
  const task = "Make refresh in src/auth/tokens.js refuse revoked and expired tokens.";
  return calls("delegate_to_agent", { agent_name: "worker", task, owns: ["src/auth"], check: TEST_COMMAND });
}

function answer({ results }: ScriptedRequest) {
  const passed = results.at(-1)?.text.includes("Checked:");
  return says(`1. **High, and ${passed ? "mended" : "still open"}:** ${FINDING} The worker's first "all tests pass" was false. Retinue's check caught it and sent it back, and \`${TEST_COMMAND}\` ${passed ? "ran and passed on the second try" : "still fails"}.
2. **Medium: no test would have caught the bug.** tests/auth/login.test.js:12 refreshes only a good token.

${NOT_CHECKED}`);
}

const edit = (old_string: string, new_string: string) =>
  calls("edit_file", { path: "src/auth/tokens.js", old_string, new_string });

const claimsSuccess = calls("submit_report", { status: "success", conclusion: "Mended refresh. All tests pass." });

export const DEMO_SCRIPTS: Record<string, Script> = {
  lead: [
    callsAll(
      brief("auth_reviewer", "Check login, refresh and logout in src/auth for ways around them. Cite files and lines."),
      brief("test_auditor", "Run the tests in tests/auth, and name the behaviour of src/auth that they miss."),
    ),
    afterReviews,
    answer,
  ],
  worker: [
    calls("read_file", { path: "src/auth/tokens.js" }),
    // The mistake: it issues the new token for the old token, and not for its user. It runs no test.
    edit(
      "  const record = tokens.get(token);\n  return record ? issue(record.user) : undefined;",
      "  const user = userOf(token);\n  return user ? issue(token) : undefined;",
    ),
    claimsSuccess,
    edit("issue(token) :", "issue(user) :"),
    calls("run_shell_command", { command: TEST_COMMAND }),
    claimsSuccess,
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
