// A stress run's figures, as data for --json and as text for a person.
import type { Histogram } from "node:perf_hooks";
import { oneLine, plural } from "../base/text.js";
import { seconds } from "../frontends/wording.js";
import { judge, peakAtServer, tally } from "./invariants.js";
import { seesProcesses } from "./leftovers.js";
import { taskOf } from "./plan.js";
import type { Measured } from "./run.js";

const round = (value: number): number => Math.round(value * 10) / 10;

function percentiles(histogram: Histogram) {
  const at = (percentile: number): number => round(histogram.percentile(percentile) / 1000);
  return { count: histogram.count, p50: at(50), p90: at(90), p99: at(99), max: round(histogram.max / 1000) };
}

export function summarise({ evidence, latencies, wallMs, cpuMs, peakBytes, longestStallMs, cost }: Measured) {
  const { plan, roles, lead, server, journal, peakThreads } = evidence;
  const subagents = [...journal.subagents.values()];
  const struck = subagents.flatMap(({ index }) => (server.struck[index] && taskOf(plan, roles, index).fault) || []);
  const invariants = judge(evidence);
  const perSecond = (count: number): number => round((1000 * count) / wallMs);
  return {
    ok: lead.outcome === "completed" && invariants.every(({ held }) => held),
    plan: { ...plan, agents: roles.map(({ name }) => name), live: evidence.isLive },
    cutShort: lead.cutShort ? lead.reason : undefined,
    wallMs: round(wallMs),
    cpuMs: round(cpuMs),
    perSecond: {
      subagents: perSecond(subagents.length),
      replies: perSecond(latencies.request.count),
      toolCalls: perSecond(journal.toolCalls),
    },
    latencyMs: Object.fromEntries(Object.entries(latencies).map(([name, each]) => [name, percentiles(each)])),
    peak: {
      memoryMiB: round(peakBytes / 2 ** 20),
      subagents: Math.max(journal.peakLive, peakAtServer(evidence)),
      threads: peakThreads,
      stallMs: round(longestStallMs),
    },
    outcomes: Object.fromEntries(tally(subagents.map(({ outcome }) => outcome ?? "unreported"))),
    faults: Object.fromEntries(tally(struck)),
    restarts: journal.restarts,
    tokens: journal.reportedTokens,
    cost,
    notes: [
      journal.unsandboxed && "The hung commands ran without a sandbox.",
      !seesProcesses && "This system has no /proc, so processes that lost their parent could not be looked for.",
      evidence.isLive && subagents.find(({ outcome }) => outcome === "model_error")?.reason,
    ].filter((note) => typeof note === "string"),
    invariants,
  };
}

export function summaryLines(summary: ReturnType<typeof summarise>): string[] {
  const { perSecond, peak, cost, cutShort } = summary;
  const counts = (all: Record<string, number>): string =>
    Object.entries(all)
      .sort(([, a], [, b]) => b - a)
      .map(([name, count]) => `${name.replace("_", " ")}: ${count}`)
      .join(", ") || "none";
  const row = (label: string, text: string): string => label.padEnd(14) + text;
  const columns = (...cells: (string | number)[]): string => cells.map((cell) => `${cell}`.padStart(9)).join("");
  return [
    row("Time", `${seconds(summary.wallMs)} (CPU: ${seconds(summary.cpuMs)}; longest stall: ${peak.stallMs} ms)`),
    row(
      "A second",
      `${perSecond.subagents} subagents, ${perSecond.replies} replies, ${perSecond.toolCalls} tool calls`,
    ),
    row("Peak", `${peak.memoryMiB} MiB, ${plural(peak.subagents, "subagent")}, ${plural(peak.threads, "thread")}`),
    row("Faults", counts(summary.faults)),
    row("Outcomes", `${counts(summary.outcomes)} (${plural(summary.restarts, "restart")})`),
    ...(summary.plan.live ? [row("Spent", `${summary.tokens} tokens${cost ? `, cost ${cost.toFixed(4)}` : ""}`)] : []),
    "",
    row("Latency, ms", columns("p50", "p90", "p99", "max")),
    ...Object.entries(summary.latencyMs)
      .filter(([, { count }]) => count > 0)
      .map(([name, { p50, p90, p99, max }]) => row(`  ${name}`, columns(p50, p90, p99, max))),
    "",
    ...summary.invariants.flatMap(({ name, held, breaches, examples }) => [
      held ? `held    ${name}` : `BROKEN  ${name} (${plural(breaches, "time")})`,
      ...examples.map((example) => `          ${oneLine(example, 300)}`),
    ]),
    ...[...summary.notes, ...(cutShort ? [`Cut short: ${cutShort}`] : [])].map((note) => oneLine(note, 500)),
  ];
}
