// What a stress run will do. It follows from the options alone, so the same seed gives the same faults.
import { createHash } from "node:crypto";
import type { Outcome } from "../index.js";

/** How a subagent must end after each fault. The first five pass, and the rest do not. */
export const FAULTS = {
  silent: "completed",
  "429": "completed",
  "500": "completed",
  cut: "completed",
  "hung-command": "completed",
  outage: "model_error",
  overtime: "timed_out",
  stuck: "timed_out",
  crash: "crashed",
  heap: "crashed",
} as const satisfies Record<string, Outcome>;

export type Fault = keyof typeof FAULTS;

export interface Plan {
  subagents: number;
  threads: number;
  steps: number;
  latencyMs: number;
  faults: number;
  kinds: Fault[];
  seed: number;
}

/** An agent that tasks are handed to, with the limits that apply to it. */
export interface Role {
  name: string;
  inputs?: Record<string, unknown>;
  maxTurns: number;
  timeoutSeconds: number;
  runsCommands: boolean;
}

export interface Task {
  role: Role;
  fault?: Fault;
  /** The turn at which the fault strikes. */
  faultAt: number;
  /** A time limit of its own. */
  timeoutSeconds?: number;
}

/** Only subagents that are meant to run out of time get a short limit, so a slow machine fails no healthy one. */
const SHORT_LIMITS: Partial<Record<Fault, number>> = { stuck: 0.5, overtime: 1.5 };

export const runsCommand = (fault?: Fault): boolean => fault === "hung-command" || fault === "overtime";

export function taskOf({ seed, faults, kinds, steps, latencyMs }: Plan, roles: Role[], index: number): Task {
  const role = roles[index % roles.length] as Role;
  const dice = createHash("sha256").update(`${seed} ${index}`).digest();
  const roll = (die: number): number => dice.readUInt32BE(4 * die) / 2 ** 32;
  const possible = kinds.filter((kind) => role.runsCommands || !runsCommand(kind));
  const fault = roll(0) < faults ? possible[Math.floor(roll(1) * possible.length)] : undefined;
  const limit = fault && SHORT_LIMITS[fault];
  if (limit) return { role, fault, faultAt: 0, timeoutSeconds: limit + latencyMs / 1000 };
  return { role, fault, faultAt: Math.floor(roll(2) * steps) };
}

/** Enough to keep a queue behind the threads, and few enough for the lead's context window. */
export const waveOf = ({ threads }: Plan): number => Math.max(250, 2 * threads);

export const FILES = 64;
export const fileOf = (index: number, step: number): string => `notes/${(index + step) % FILES}.txt`;
export const lastLineOf = (file: string): string => `This is the end of ${file}.`;
export const answerOf = (index: number): string => `Task ${index} is done.`;

export function taskText(index: number, steps: number): string {
  const files = Array.from({ length: Math.min(steps, 8) }, (_, step) => fileOf(index, step)).join(", ");
  const reading = `Read ${steps} files, one a turn: ${files}${steps > 8 ? ` and so on, with 0.txt after ${FILES - 1}.txt` : ""}. `;
  return `Stress task ${index}. ${steps > 0 ? reading : ""}Answer: ${answerOf(index)}`;
}

export const indexIn = (text: string): number => Number(/Stress task (\d+)\./.exec(text)?.[1]);
