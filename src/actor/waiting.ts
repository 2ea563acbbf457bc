import type { Jobs } from "../exec/jobs.js";

/** With these an agent looks at how a job is getting on. */
const POLLING = new Set(["shell_job", "run_shell_command", "read_file"]);

/** Whether a call waits for something, so that getting the same result again is no loop. Turns and time still run out. */
export const isWaiting = (tool: string, json: string, jobs: Jobs | undefined): boolean =>
  (POLLING.has(tool) && (jobs?.live.length ?? 0) > 0) ||
  (tool === "run_shell_command" && /(?:\b|\\n)sleep +[\d.]*[1-9]/.test(json));
