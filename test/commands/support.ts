import { calls, says } from "../../src/testing/index.js";

const answer = (value) => says(JSON.stringify(value));
const byClaim = (task) => answer({ verdict: task.includes("A real") ? "confirmed" : "refuted", reason: "I looked." });

/** The script of a review's subagents: each reads a.js. A reviewer then finds `faults`, and a checker does as `check` says. */
export const reviewing =
  (faults = ["A false fault.", "A real fault."], check = byClaim) =>
  ({ task, turn }) => {
    if (turn === 0 && !/^Confirm.*unread/s.test(task)) return calls("read_file", { path: "a.js" });
    if (task.startsWith("Confirm")) return check(task);
    return answer({ findings: faults.map((fault) => ({ file: "a.js", line: 1, severity: "high", fault })) });
  };
