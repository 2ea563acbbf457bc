// Turns a run's events into the page's data. It reads them twice, so that it never holds more than the page will.
import { basename } from "node:path";
import { oneLine } from "../../base/text.js";
import { LEAD, type RunEvent, standingOf, type TurnResult, totalTokens } from "../../index.js";
import type { BatchCounts } from "../../protocol/batch.js";
import type { FileDiff } from "../../protocol/changes.js";
import type { Tally } from "../../protocol/report.js";
import { type AgentSummary, tallyOf, ViewState } from "../state.js";
import { batchText, noticeText, tallyParts, verdictText } from "../wording.js";
import { type AgentAllowance, AgentDetails } from "./agent-details.js";
import { Briefs } from "./briefs.js";
import type { PageData, TurnView, Verdict } from "./data.js";
import { filesOf } from "./files.js";
import { AgentSelection } from "./selection.js";
import { type HeadAndTail, NAME_BYTES, Truncator } from "./size-budget.js";
import { RunTimeline } from "./timeline.js";

export const LIMITS = { subagents: 2000, transcriptBytes: 12 << 20, spans: 200_000 };

/** So many of the most urgent agents are what people open, and stay long however many there are. */
const FAVOURED = 10;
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
  findings: Pick<TurnResult, "check" | "collisions" | "changedBack"> = {};
  /** By author, the files that have landed. */
  readonly landed = new Map<string, string[]>();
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
        const { outcome, answer, reason, reports, check, collisions, changedBack } = event;
        const verdict = verdictOf(event, event.standings ?? tallyOf(reports.map(standingOf)));
        this.turn = {
          prompt: this.turn?.prompt ?? "",
          outcome,
          verdict,
          answer: text(answer),
          reason: reason && text(reason),
        };
        this.findings = { check, collisions, changedBack };
        break;
      }
      case "run_ended":
        this.findings = { ...this.findings, collisions: event.collisions, changedBack: event.changedBack };
        break;
      case "work_settled":
        if (event.files) this.landed.set(event.agent, [...(this.landed.get(event.agent) ?? []), ...event.files]);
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

/** `place` is an agent's among `count`, in the order of urgency. */
function allowanceOf({ id }: AgentSummary, place: number, count: number, limits: typeof LIMITS): AgentAllowance {
  if (id === LEAD) return { bytes: limits.transcriptBytes / 4, spans: MOST_LANE_SPANS };
  return {
    bytes: limits.transcriptBytes / (place < FAVOURED ? Math.min(count, FAVOURED * 3) : count),
    spans: Math.min(MOST_LANE_SPANS, Math.floor(limits.spans / count)),
  };
}

export function buildPageData({ run, live, events, changes = [] }: PageSource, limits = LIMITS): PageData {
  const selection = new AgentSelection(limits.subagents);
  for (const event of events()) selection.apply(event);
  const madeAt = Date.now();
  const totals = selection.state;
  if (!live) totals.halt();
  const chosen = selection.chosen();
  const candidates = new Map(
    chosen.map((agent, place) => [agent.id, { agent, allowance: allowanceOf(agent, place, chosen.length, limits) }]),
  );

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
      details.set(
        id,
        new AgentDetails(candidate.agent, timeline, truncator, candidate.allowance, runDetails.started.root),
      );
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
  const { findings, undone, landed } = runDetails;
  return {
    run,
    title: runDetails.title ?? "",
    workspace: name(basename(runDetails.started.root)),
    state: outcome,
    verdict: batch ? batchVerdict(outcome, batch) : verdictOf({ ...findings, outcome, unlanded }, totals.standings),
    files: filesOf(
      changes,
      chosen,
      { undone: new Set(undone), changedBack: new Set(findings.changedBack), landed, isBatch: batch !== undefined },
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
