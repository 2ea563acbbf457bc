// Turns a run's events into the page's data. It reads them twice, so that it never holds more than the page will.
import { basename } from "node:path";
import { oneLine } from "../../base/text.js";
import { LEAD, type RunEvent, standingOf, type TurnResult, totalTokens } from "../../index.js";
import type { BatchCounts } from "../../protocol/batch.js";
import type { FileDiff } from "../../protocol/changes.js";
import type { Tally } from "../../protocol/report.js";
import { tallyOf, ViewState } from "../state.js";
import { batchText, noticeText, tallyParts, verdictText } from "../wording.js";
import { type AgentAllowance, AgentDetails } from "./agent-details.js";
import { Briefs } from "./briefs.js";
import type { PageData, TurnView, Verdict } from "./data.js";
import { filesOf } from "./files.js";
import { AgentSelection, type Candidate } from "./selection.js";
import { fairShare, type HeadAndTail, NAME_BYTES, Truncator } from "./size-budget.js";
import { RunTimeline } from "./timeline.js";

export const LIMITS = { subagents: 2000, transcriptBytes: 16 << 20, spans: 200_000 };

const MOST_LANE_SPANS = 2000;
const MOST_PROMPTS = 50;
const TEXT_BYTES = 32 << 10;
const LIST_BYTES = 512 << 10;

export interface PageSource {
  run: string;
  live: boolean;
  events(): Iterable<RunEvent>;
  /** With what was undone or has not landed. */
  changes?: FileDiff[];
}

const TONES: Record<string, Verdict["tone"]> = {
  completed: "good",
  live: "busy",
  unfinished: "warn",
  stopped: "plain",
};

/** It is green only if nothing failed, was flagged or was left out of the checkout. */
function verdictOf(result: Parameters<typeof verdictText>[0], { failed, flagged, partial }: Tally): Verdict {
  const { outcome, check, unlanded, collisions } = result;
  const text = [verdictText(result), ...tallyParts({ failed, flagged, partial })].join(", ");
  const tone = TONES[outcome] ?? "bad";
  if (failed || check?.passed === false || unlanded || collisions) return { text, tone: "bad" };
  return { text, tone: tone === "good" && (flagged || partial) ? "warn" : tone };
}

const batchVerdict = (outcome: string, counts: BatchCounts): Verdict => ({
  text: `${outcome}, ${batchText(counts)}`,
  tone: verdictOf({ outcome }, { failed: counts.failed, flagged: counts.unsupported }).tone,
});

/** What belongs to the run as a whole, and to no agent. */
class RunDetails {
  started: Pick<PageData, "startedAt"> & { root: string } = { startedAt: Date.now(), root: "" };
  title: string | undefined;
  turn: TurnView | undefined;
  /** As the latest turn left them. */
  findings: Pick<TurnResult, "check" | "collisions"> = {};
  undone: string[] = [];
  readonly prompts = new Map<string, string>();
  readonly notices: HeadAndTail<string>;
  readonly #earlierTurns: HeadAndTail<TurnView>;

  constructor(private readonly truncator: Truncator) {
    this.notices = truncator.list(LIST_BYTES);
    this.#earlierTurns = truncator.list(LIST_BYTES);
  }

  apply(event: RunEvent): void {
    const text = (whole: string): string => this.truncator.text(whole, TEXT_BYTES);
    switch (event.type) {
      case "run_started":
        this.started = { startedAt: event.at, root: event.root };
        break;
      case "role_recorded":
        if (this.prompts.size >= MOST_PROMPTS) break;
        this.prompts.set(
          event.role.replace(/^@| \(read-only\)$/g, ""),
          text(`${event.prompt}\n\n${event.context}`.trim()),
        );
        break;
      case "batch_started":
        this.title ??= oneLine(event.command.task, 200);
        break;
      case "agent_queued":
        this.title ??= oneLine(event.delegation.task, 200);
        break;
      case "turn_started":
        this.title ??= oneLine(event.prompt, 200);
        if (this.turn) this.#earlierTurns.add(this.turn);
        this.turn = { prompt: text(event.prompt) };
        break;
      case "turn_ended": {
        const { outcome, answer, reason, reports, check, collisions } = event;
        const verdict = verdictOf(event, event.standings ?? tallyOf(reports.map(standingOf)));
        this.turn = {
          prompt: this.turn?.prompt ?? "",
          outcome,
          verdict,
          answer: text(answer),
          reason: reason && text(reason),
        };
        this.findings = { check, collisions };
        break;
      }
      case "run_ended":
        this.findings.collisions = event.collisions;
        break;
      case "changes_undone":
        this.undone = event.files;
        break;
      case "notice":
        this.notices.add(noticeText(event));
    }
  }

  finishTurns(): PageData["turns"] {
    if (this.turn) this.#earlierTurns.add(this.turn);
    return this.#earlierTurns.excerpt;
  }
}

/** The lead and those that failed are what people open, so they have a quarter of the bytes to themselves. */
function sizeBudgets(agents: Candidate[], limits: typeof LIMITS): (candidate: Candidate) => AgentAllowance {
  const isFavoured = ({ agent }: Candidate): boolean => agent.id === LEAD || agent.standing === "failed";
  const quarter = limits.transcriptBytes / 4;
  const needs = agents.map(({ bytes }) => bytes);
  const common = fairShare(needs, quarter * 3);
  const stillNeeded = agents.filter(isFavoured).map(({ bytes }) => Math.max(0, bytes - common));
  const extra = fairShare(stillNeeded, quarter);
  const spans = Math.min(MOST_LANE_SPANS, Math.floor(limits.spans / agents.length));
  return (candidate) => ({
    bytes: common + (isFavoured(candidate) ? extra : 0),
    spans: candidate.agent.id === LEAD ? MOST_LANE_SPANS : spans,
  });
}

export function buildPageData({ run, live, events, changes = [] }: PageSource, limits = LIMITS): PageData {
  const selection = new AgentSelection(limits.subagents);
  for (const event of events()) selection.apply(event);
  const madeAt = Date.now();
  const totals = selection.state;
  if (!live) totals.halt();
  const chosen = selection.chosen();
  const candidates = new Map(chosen.map((candidate) => [candidate.agent.id, candidate]));
  const budgetOf = sizeBudgets(chosen, limits);

  const state = new ViewState();
  const timeline = new RunTimeline(state);
  const truncator = new Truncator();
  const runDetails = new RunDetails(truncator);
  const details = new Map<string, AgentDetails>();
  const briefs = new Briefs((id) => candidates.has(id));
  let left = selection.events;
  for (const event of events()) {
    // A live run has grown since the first pass.
    if (left-- === 0) break;
    const { agent } = state.apply(event);
    timeline.apply(event);
    runDetails.apply(event);
    if (event.type === "agent_queued") briefs.add(event.agent, event.name, event.delegation.task);
    const id = agent?.id ?? "";
    const candidate = candidates.get(id);
    if (candidate && !details.has(id))
      details.set(id, new AgentDetails(candidate, timeline, truncator, budgetOf(candidate), runDetails.started.root));
    if (event.type !== "run_resumed" && event.type !== "run_ended") details.get(id)?.apply(event);
    else for (const one of details.values()) one.apply(event);
  }
  if (live) timeline.advance(madeAt);

  const name = (text: string): string => truncator.literal(text, NAME_BYTES);
  const agents = [...details]
    .map(([id, one]) => one.finish(briefs.of(id), totals.unlanded.has(id)))
    .sort((a, b) => +b.isLead - +a.isLead);
  const byRole = [...totals.usageByRole.values()]
    .sort((a, b) => totalTokens(b.usage) - totalTokens(a.usage))
    .map(({ role, model, usage }) => ({ role: name(role), model: name(model), usage }));
  const { batch } = totals;
  const isUnfinished = batch ? batch.left > 0 : totals.inTurn || totals.standings.unfinished > 0;
  const outcome = live ? "live" : isUnfinished ? "unfinished" : (runDetails.turn?.outcome ?? "completed");
  const unlanded = totals.unlanded.size > 0 && !live ? [...totals.unlanded] : undefined;
  const { findings, undone } = runDetails;
  return {
    run,
    title: runDetails.title ?? "",
    workspace: name(basename(runDetails.started.root)),
    state: outcome,
    verdict: batch ? batchVerdict(outcome, batch) : verdictOf({ ...findings, outcome, unlanded }, totals.standings),
    files: filesOf(
      changes,
      chosen.map(({ agent }) => agent),
      { undone: new Set(undone), isBatch: batch !== undefined },
      truncator,
    ),
    collisions: truncator.list(LIST_BYTES, findings.collisions?.map(name)).excerpt,
    startedAt: runDetails.started.startedAt,
    madeAt,
    ms: Math.ceil(timeline.now),
    breaks: timeline.breaks,
    usage: totals.usage,
    byRole: truncator.list(LIST_BYTES, byRole).excerpt,
    ...totals.counts,
    subagents: totals.subagents,
    standings: totals.standings,
    batch,
    agents,
    agentsLeftOut: Math.max(0, totals.subagents - limits.subagents),
    prompts: [...runDetails.prompts].map(([role, prompt]) => [name(role), prompt]),
    turns: runDetails.finishTurns(),
    notices: runDetails.notices.excerpt,
    shortened: truncator.hasCut,
  };
}
