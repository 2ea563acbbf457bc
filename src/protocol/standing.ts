// How a subagent stands, in the one word that every view uses.
import type { Report, Standing, Tally } from "./report.js";

export function standingOf({ failed, interrupted, outcome, status, check, reason, unsupported }: Report): Standing {
  if (interrupted) return "unfinished";
  if (failed) return "failed";
  // A retry clears `failed`, and leaves the rest of the report as it was.
  const hadFailed = outcome === "completed" ? status === "failed" || reason !== undefined : outcome !== "stopped";
  if (hadFailed || check?.passed === false) return "retried";
  if (unsupported.length > 0) return "flagged";
  return outcome === "stopped" ? "stopped" : status === "partial" ? "partial" : "completed";
}

/** Adds to `tally`. */
export function tallyOf(standings: Iterable<Standing>, tally: Tally = {}): Tally {
  for (const standing of standings) tally[standing] = (tally[standing] ?? 0) + 1;
  return tally;
}

/** Whether its worktree holds work that has been neither landed, kept nor discarded. */
export const awaitsLanding = ({
  worktree,
  fate,
  onlyIgnored,
}: Pick<Report, "worktree" | "fate" | "onlyIgnored">): boolean => worktree !== undefined && !fate && !onlyIgnored;
