// How the end of a command is put into words and facts, for a call's result and for a job alike.
import type { Job, JobEnding, Stopper } from "../exec/job.js";
import { LOCALHOST } from "../protocol/jobs.js";
import type { CommandResult } from "../sandbox/shell.js";
import { holdsRedaction } from "../secrets/mark.js";
import { type Caller, ToolError } from "./tool.js";

export const SHELL_TOOL = "run_shell_command";

export function refuseMarkIn(text: string, what: "command" | "input"): void {
  if (!holdsRedaction(text)) return;
  throw new ToolError(
    "refused",
    `The ${what} holds a redaction mark, which is not the secret and would replace it in a file. Use edit_file on the ` +
      "text around it, and leave that value alone.",
  );
}

/** Room in a result for the exit code and the notes, so that the broker has no need to cut it again. */
const NOTES_BYTES = 1500;

const STOPPED: Record<Stopper, string> = {
  agent: "Stopped before it finished",
  person: "The person stopped it before it finished",
  rights: "Stopped, because the person narrowed the rights that it started with",
  secret: "Stopped, because a secret file was saved after it began",
  end: "Stopped, because its agent ended",
};

const LEAST_OUTPUT_BYTES = 200;

/** A call may ask for less than the limit. Models write 0 for an argument that they do not mean. */
export function outputBytesOf({ config: { tools } }: Caller, asked?: number): number {
  const most = Math.floor(Math.max(tools.max_result_bytes - NOTES_BYTES, tools.max_result_bytes / 2));
  return asked ? Math.min(most, Math.max(LEAST_OUTPUT_BYTES, asked)) : most;
}

function wordsFor({ cutShort, exitCode }: CommandResult, job: Job, timeoutMs: number): string {
  if (cutShort === "stopped") return STOPPED[job.stoppedBy ?? "agent"];
  if (!cutShort) return exitCode === null ? "Killed by a signal" : `Exit code ${exitCode}`;
  const otherWay = job.startsInBackground ? "" : ", and a server needs background: true";
  return `Timed out after ${Math.round(timeoutMs / 100) / 10} s and killed; timeout_seconds sets the limit${otherWay}`;
}

export function endingOf(result: CommandResult, job: Job, timeoutMs: number, unsandboxed: boolean): JobEnding {
  const { exitCode, parts, changed, changedMeanwhile, notes } = result;
  const { command } = job.spec;
  const refusal = notes.find(({ isRefusal }) => isRefusal);
  return {
    words:
      wordsFor(result, job, timeoutMs) +
      (unsandboxed ? "; unsandboxed" : "") +
      (result.warning ? `. ${result.warning}` : ""),
    notes: notes.map(({ note }) => note),
    facts: {
      command: { command, exitCode, ...(parts && { parts }), ...(unsandboxed && { unsandboxed }) },
      changed,
      changedMeanwhile,
      ...(refusal && { refusal: { tool: SHELL_TOOL, subject: command, reason: refusal.note } }),
    },
  };
}

const SEEKS_PROCESS = /(?:^|[\s;&|(])(?:p?kill|killall|pgrep|ps|lsof|fuser)\s/;

/** What a command could not see, where its line suggests that it looked. */
export function hintsFor(
  { exitCode, output }: CommandResult,
  job: Job,
  caller: Caller,
  unsandboxed: boolean,
): string[] {
  const { temp } = caller.scope;
  const { command } = job.spec;
  const live = caller.jobs?.live ?? [];
  const namesTmp = temp?.replacesTmp && /(?:^|[\s'"=<>])\/tmp\//.test(command);
  const hints: string[] = [];
  if (!unsandboxed && live.length > 0 && SEEKS_PROCESS.test(command)) {
    hints.push(`A command cannot see the processes of ${live.map(({ id }) => id).join(", ")}. Use shell_job.`);
  }
  if (namesTmp && unsandboxed) hints.push("Outside the sandbox, /tmp is the machine's and not your own.");
  else if (namesTmp && exitCode !== 0 && /\/tmp\/.*No such file|No such file.*\/tmp\//i.test(output)) {
    hints.push("/tmp is your own. A file in the machine's can be read with read_file, which asks the person.");
  }
  const hasOtherLocalhost = !job.spec.sharesLocalhost && new RegExp(LOCALHOST).test(command + output);
  for (const { id, ports } of hasOtherLocalhost ? live.filter(({ spec }) => spec.sharesLocalhost) : []) {
    for (const { port, url } of ports)
      hints.push(`This command had the machine's localhost, where port ${port} of ${id} is ${url}`);
  }
  return hints;
}
