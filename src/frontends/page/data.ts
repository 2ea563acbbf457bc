// What the command hands to the page's script. Both sides import this file, so it uses neither Node nor the DOM.
import type { CommandRecord } from "../../protocol/calls.js";
import type { Usage } from "../../protocol/messages.js";
import type { Outcome, Status } from "../../protocol/report.js";
import { type Counts, type RoleUsage, STANDINGS, type Standing } from "../state.js";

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
  commands: Excerpt<CommandRecord>;
  filesChanged: Excerpt<string>;
  changedMeanwhile: Excerpt<string>;
  transcript: Excerpt<Entry>;
}

export interface TurnView {
  prompt: string;
  /** Absent while the turn has not ended. */
  outcome?: Outcome;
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
  startedAt: number;
  madeAt: number;
  /** The length of the timeline. */
  ms: number;
  breaks: Break[];
  usage: Usage;
  byRole: Excerpt<RoleUsage>;
  subagents: number;
  standings: Record<Standing, number>;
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

/** Lower comes first: by standing, and within one, those with unsupported evidence or refusals. */
export function urgencyOf(agent: { standing: Standing } & Counts): number {
  const rank = STANDINGS.indexOf(agent.standing);
  return rank * 3 + (agent.unsupported > 0 ? 0 : agent.refusals > 0 ? 1 : 2);
}
