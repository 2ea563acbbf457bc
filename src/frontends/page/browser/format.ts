import type { Usage } from "../../../protocol/messages.js";
import type { Standing } from "../../../protocol/report.js";
import type { PageAgent, Phase } from "../data.js";

const NUMBER = new Intl.NumberFormat("en");
const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

export const count = (number: number): string => NUMBER.format(number);

export const counted = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const timeOfDay = (at: number): string => TIME.format(at);

export const dateAndTime = (at: number): string => DATE.format(at);

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** The library has this too, but cannot be loaded in a browser. */
export const totalTokens = (usage: Usage): number => usage.inputTokens + usage.outputTokens;

export const tokens = (usage: Usage): string => `${usage.estimated ? "≈ " : ""}${count(totalTokens(usage))}`;

export const usageParts = ({ inputTokens, outputTokens, cachedTokens, cost }: Usage): string =>
  `${count(inputTokens)} in${cachedTokens > 0 ? ` (${count(cachedTokens)} cached)` : ""}, ${count(outputTokens)} out${cost === undefined ? "" : `, cost ${cost.toFixed(4)}`}`;

export const shareOf = (part: Usage, whole: Usage): number => totalTokens(part) / (totalTokens(whole) || 1);

export const percent = (fraction: number): string =>
  fraction > 0 && fraction < 0.001 ? "<0.1%" : `${(fraction * 100).toFixed(fraction < 0.1 ? 1 : 0)}%`;

export const words = (name: string): string => name.replaceAll("_", " ");

export const PHASE_NAMES: Record<Phase, string> = {
  queued: "Queued",
  model: "Model",
  tools: "Tools",
  person: "Waiting for approval",
  subagents: "Waiting for subagents",
  other: "Starting or ending",
};

const TONES: Record<Standing, string> = {
  failed: "bad",
  flagged: "warn",
  unfinished: "warn",
  partial: "warn",
  running: "busy",
  queued: "plain",
  retried: "plain",
  stopped: "plain",
  completed: "good",
};

export const toneOf = ({ standing, isUnlanded }: PageAgent): string =>
  standing === "completed" && isUnlanded ? "plain" : TONES[standing];

/** A failure is named by its kind. */
export function standingText({ standing, outcome, check }: PageAgent): string {
  if (standing !== "failed") return standing;
  return outcome && outcome !== "completed" ? words(outcome) : check?.passed === false ? "check failed" : standing;
}
