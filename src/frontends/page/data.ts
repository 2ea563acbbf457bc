// What the command hands to the page's script. Both sides import this file, so it uses neither Node nor the DOM.
import type { BatchCounts } from "../../protocol/batch.js";
import type { FileDiff } from "../../protocol/changes.js";
import type { Usage } from "../../protocol/messages.js";
import type { CheckResult, Outcome, Standing, Status } from "../../protocol/report.js";
import type { Counts, RoleUsage } from "../state.js";
import { STANDINGS } from "../state.js";

export const PHASES = ["queued", "model", "tools", "person", "subagents", "other"] as const;
export type Phase = (typeof PHASES)[number];

/** Milliseconds on the timeline, from which idle time is cut. `phase` is an index into `PHASES`. */
export type Span = [phase: number, from: number, to: number];

/** The start and the end of a list, and how many items between them were left out. */
export interface Excerpt<Item> {
  head: Item[];
  leftOut: number;
  tail: Item[];
}

/** One step of a transcript. `at` is in milliseconds since the epoch. */
export interface Entry {
  kind: "input" | "reply" | "call" | "note";
  at: number;
  title: string;
  subject?: string;
  /** A call's arguments. */
  given?: string;
  text?: string;
  ms?: number;
  tokens?: number;
  /** What went wrong, in a word or two. */
  fault?: string;
}

export interface RefusalView {
  tool: string;
  subject: string;
  reason: string;
  rule?: string;
}

export interface EvidenceView {
  cites: string;
  note?: string;
  unsupported?: string;
  unchecked?: string;
}

export interface CommandView {
  command: string;
  /** How it ended, in words. */
  status: string;
  unsandboxed?: boolean;
  isCheck?: boolean;
}

export interface CheckView extends CheckResult {
  /** How many failures went back to the agent before this result. */
  returns: number;
  notes: string[];
  output?: string;
}

/** What one agent did to one file. Without a `status`, only the journal knows of it. */
export interface FileView extends Pick<FileDiff, "path" | "agent">, Partial<Pick<FileDiff, "status" | "diff">> {
  /** A batch takes a row's work as a patch. If that lands, it is listed again under the row. */
  absent?: FileDiff["absent"] | "patch" | "reverted";
  added: number;
  removed: number;
}

export interface Claimed {
  status?: Status;
  text: string;
  evidence: Excerpt<EvidenceView>;
  remarks: [label: string, text: string][];
}

export interface PageAgent extends Counts {
  id: string;
  isLead: boolean;
  role: string;
  task: string;
  /** Its task in a line. Of tasks from one template, what sets this one apart. */
  brief: string;
  model: string;
  standing: Standing;
  outcome?: Outcome;
  reason?: string;
  retryOf?: string;
  retriedBy?: string;
  /** Its limits, restarts, worktree and the like. */
  facts: [label: string, text: string][];
  usage: Usage;
  spans: Span[];
  /** Short spans were merged to save room. `phaseMs` is exact all the same. */
  coarse: boolean;
  phaseMs: number[];
  /** When it was refused something. */
  refusedAt: number[];
  claimed?: Claimed;
  refused: Excerpt<RefusalView>;
  /** Its latest. */
  check?: CheckView;
  /** The latest on its work together with all that had landed. */
  landingCheck?: CheckView;
  /** How many of its claims the record can neither bear out nor contradict. */
  unchecked: number;
  /** The lead has left its work in its worktree. */
  isUnlanded: boolean;
  failedCommands: Excerpt<CommandView>;
  passedCommands: Excerpt<CommandView>;
  changedMeanwhile: Excerpt<string>;
  transcript: Excerpt<Entry>;
}

/** An outcome in the words that `retinue run` has for it. */
export interface Verdict {
  text: string;
  tone: "good" | "warn" | "bad" | "busy" | "plain";
}

export interface TurnView {
  prompt: string;
  /** Absent while the turn has not ended. */
  outcome?: Outcome;
  verdict?: Verdict;
  answer?: string;
  reason?: string;
}

/** Where a turn began or the run was resumed, and how much idle time was cut there. */
export interface Break {
  at: number;
  label: string;
  idleMs: number;
}

/** The counts and the usage are of the whole run, the agents that were left out included. */
export interface PageData extends Counts {
  run: string;
  title: string;
  workspace: string;
  state: "live" | "unfinished" | Outcome;
  verdict: Verdict;
  files: Excerpt<FileView>;
  /** Files that still lack a change which another writer's command wiped out. */
  collisions: Excerpt<string>;
  startedAt: number;
  madeAt: number;
  /** The length of the timeline. */
  ms: number;
  breaks: Break[];
  usage: Usage;
  byRole: Excerpt<RoleUsage>;
  subagents: number;
  standings: Record<Standing, number>;
  batch?: BatchCounts;
  /** In the order in which they were queued. */
  agents: PageAgent[];
  agentsLeftOut: number;
  /** Whether any text or list was shortened. */
  shortened: boolean;
  prompts: [role: string, prompt: string][];
  turns: Excerpt<TurnView>;
  notices: Excerpt<string>;
}

export const itemsOf = <Item>({ head, tail }: Excerpt<Item>): Item[] => [...head, ...tail];

export const lengthOf = ({ head, leftOut, tail }: Excerpt<unknown>): number => head.length + leftOut + tail.length;

/** Lower comes first: by standing, and within one, those with unsupported evidence or unlanded work, then those with refusals. */
export function urgencyOf(agent: { standing: Standing; isUnlanded?: boolean } & Counts): number {
  const rank = STANDINGS.indexOf(agent.standing);
  return rank * 3 + (agent.unsupported > 0 || agent.isUnlanded ? 0 : agent.refusals > 0 ? 1 : 2);
}
