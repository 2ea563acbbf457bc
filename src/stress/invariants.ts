// What must hold after any run, whatever the faults. Each check returns its breaches.
import { availableParallelism } from "node:os";
import type { Outcome } from "../index.js";
import type { JournalEvidence, Recorded } from "./audit.js";
import type { ServerEvidence } from "./model.js";
import { FAULTS, type Plan, type Role, taskOf } from "./plan.js";

export interface Evidence {
  plan: Plan;
  roles: Role[];
  /** The subagents had a real model, so how they end is not known beforehand. */
  isLive: boolean;
  /** How the lead ended, and whether that was asked for, by an interrupt or a budget. */
  lead: { outcome: Outcome; reason?: string; cutShort: boolean };
  server: ServerEvidence;
  journal: JournalEvidence;
  /** The subagents in the run's result. */
  returned: string[];
  peakThreads: number;
  /** Commands that were still there when their end was reported. */
  outlived: string[];
  leftovers: string[];
}

export interface Verdict {
  name: string;
  held: boolean;
  breaches: number;
  examples: string[];
}

const unless = (holds: boolean, breach: string): string[] => (holds ? [] : [breach]);

export function tally<Key>(keys: Iterable<Key>): Map<Key, number> {
  const counts = new Map<Key, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

function oneReportEach({ plan, lead, server, journal, returned }: Evidence): string[] {
  const queued = tally([...journal.subagents.values()].map(({ index }) => index));
  const inResult = tally(returned);
  const isOnce = (count: number, mayLack: boolean): boolean => count === 1 || (count === 0 && mayLack);
  return [
    ...unless(lead.outcome === "completed" || lead.cutShort, `the lead ended as ${lead.outcome}: ${lead.reason}`),
    ...Array.from({ length: plan.subagents }, (_, index) => queued.get(index) ?? 0).flatMap((count, index) =>
      unless(isOnce(count, lead.cutShort), `task ${index} was queued ${count} times`),
    ),
    ...[...journal.subagents].flatMap(([id, { reports }]) => {
      const [heard, given] = [server.heard.get(id) ?? 0, inResult.get(id) ?? 0];
      const holds = reports === 1 && given === 1 && isOnce(heard, lead.cutShort);
      return unless(holds, `${id} has ${reports} in the journal, ${given} in the result and ${heard} at the lead`);
    }),
  ];
}

/** The most completed subagents that the server saw between their first request and their last. */
export function peakAtServer({ server, journal }: Evidence): number {
  const changes = [...journal.subagents.values()]
    .filter(({ index, outcome }) => outcome === "completed" && server.lastRequest[index])
    .flatMap(({ index }) => [
      { at: server.firstRequest[index] ?? 0, by: 1 },
      { at: server.lastRequest[index] ?? 0, by: -1 },
    ]);
  let [open, peak] = [0, 0];
  for (const { by } of changes.sort((a, b) => a.at - b.at)) {
    open += by;
    peak = Math.max(peak, open);
  }
  return peak;
}

/** The lead's, and those that the pool was still starting when another came free. */
const SPARE_THREADS = 1 + availableParallelism();

function threadLimit(evidence: Evidence): string[] {
  const { plan, journal, peakThreads } = evidence;
  const atServer = peakAtServer(evidence);
  return [
    ...unless(journal.peakLive <= plan.threads, `the journal shows ${journal.peakLive} subagents at work at once`),
    ...unless(atServer <= plan.threads, `the server saw ${atServer} subagents at work at once`),
    ...unless(peakThreads <= plan.threads + SPARE_THREADS, `${peakThreads} worker threads were alive at once`),
  ];
}

/** The end of a time limit is kept for a last turn. */
const WORKING_SHARE = 0.8;

function rightEndings({ plan, roles, isLive, lead, server, journal }: Evidence): string[] {
  const wrongly = (id: string, { index, outcome, reason, hasOwnAnswer, workedMs = 0, replies }: Recorded): string[] => {
    const { role, fault, timeoutSeconds = role.timeoutSeconds } = taskOf(plan, roles, index);
    const atALimit =
      (outcome === "timed_out" && workedMs >= 1000 * WORKING_SHARE * Math.min(timeoutSeconds, role.timeoutSeconds)) ||
      (outcome === "turn_limit" && replies >= role.maxTurns) ||
      (lead.cutShort && (outcome === "stopped" || outcome === "over_budget"));
    if (atALimit) return [];
    const due = isLive ? outcome !== "crashed" : outcome === (fault ? FAULTS[fault] : "completed");
    if (!due) return [`${id} (fault: ${fault ?? "none"}) ended as ${outcome}${reason ? `: ${reason}` : ""}`];
    return unless(isLive || outcome !== "completed" || hasOwnAnswer === true, `${id} reported another's answer`);
  };
  return [
    ...[...journal.subagents].flatMap(([id, recorded]) => wrongly(id, recorded)),
    ...server.misled.map((index) => `task ${index} was not given the file that it read`),
  ];
}

const INVARIANTS: Record<string, (evidence: Evidence) => string[]> = {
  "one report for each delegation": oneReportEach,
  "the thread limit is never passed": threadLimit,
  "a fault harms only its own subagent": rightEndings,
  "no work is done twice or goes uncounted": ({ journal: { repeated, repliedTokens, reportedTokens } }) => [
    ...repeated,
    ...unless(repliedTokens === reportedTokens, `replies used ${repliedTokens} tokens, reports say ${reportedTokens}`),
  ],
  "nothing is left running": ({ outlived, leftovers }) => [
    ...outlived.map((command) => `${command} was running after its end was reported`),
    ...leftovers,
  ],
};

export const judge = (evidence: Evidence): Verdict[] =>
  Object.entries(INVARIANTS).map(([name, check]) => {
    const breaches = check(evidence);
    return { name, held: breaches.length === 0, breaches: breaches.length, examples: breaches.slice(0, 5) };
  });
