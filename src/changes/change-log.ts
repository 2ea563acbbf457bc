// One run's changes, as lines of JSON beside its journal. They name content by plain hashes, which events never show.
import { closeSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createFile } from "../base/private-file.js";
import type { Storage } from "./storage.js";
import { type Change, sameVersion } from "./versions.js";

/** By name: relative to the workspace's root, or absolute outside it. */
export type NamedChanges = [name: string, change: Change][];

export interface Step {
  type: "step";
  at: number;
  /** The `seq` of the journal's `turn_started`, or 0 before the first. */
  turn: number;
  /** Absent when several agents' commands, or only jobs, were running. */
  agent?: string;
  /** Without an `agent`: those whose commands or jobs were running. */
  among?: string[];
  /** The person may have made a change that was found while a command ran. */
  by: "tool" | "command";
  /** Why it may well be nobody's in this run. */
  doubt?: string;
  files: NamedChanges;
}

/** Took back, for the files in `taken`, the steps at these places in the log. `files` is what it wrote. */
export interface Undo {
  type: "undo";
  steps: number[];
  taken: string[];
  files: NamedChanges;
}

/** Reversed the latest undo for the files in `taken`. */
export interface Redo {
  type: "redo";
  taken: string[];
  files: NamedChanges;
}

/** A command wiped out `lost`, another's change to a file. */
export interface Collision {
  type: "collision";
  turn: number;
  name: string;
  lost: Change;
}

export type LogEntry = Step | Undo | Redo | Collision | { type: "held"; ids: string[] } | { type: "dropped" };

/** Each line also begins with a line end, so that one that a kill cut short spoils no other. */
export function appendLine(fd: number, value: unknown): void {
  writeFileSync(fd, `\n${JSON.stringify(value)}\n`);
}

export function linesIn<Line>(text: string): Line[] {
  return text.split("\n").flatMap((line) => {
    try {
      return line ? [JSON.parse(line)] : [];
    } catch {
      return [];
    }
  });
}

export function appendTo(path: string, value: unknown): void {
  const fd = createFile(path, "a");
  try {
    appendLine(fd, value);
  } finally {
    closeSync(fd);
  }
}

export const appendToLog = (storage: Storage, run: string, entry: LogEntry): void =>
  appendTo(join(storage.logs, run), entry);

export interface StandingStep extends Omit<Step, "files"> {
  place: number;
  /** Those that have not been undone. */
  files: Map<string, Change>;
  /** An undo has dealt with it, and has left what is still in `files`. */
  isPassed: boolean;
}

/** What a run's log adds up to. */
export class ChangeLog {
  readonly steps: StandingStep[] = [];
  /** The undos that can be redone, the latest last. */
  readonly undos: Undo[] = [];
  /** Those after which no file tool has changed the file. */
  readonly collisions = new Map<string, Collision>();
  /** Its earlier steps are gone, to make room for later runs'. */
  wasDropped = false;
  readonly #recorded: Step[] = [];

  constructor(storage: Storage, run: string) {
    const path = join(storage.logs, run);
    for (const entry of linesIn<LogEntry>(existsSync(path) ? readFileSync(path, "utf8") : "")) {
      if (entry.type === "step") this.#step(entry);
      else if (entry.type === "undo") this.#undo(entry);
      else if (entry.type === "redo") this.#redo(entry);
      else if (entry.type === "collision") this.collisions.set(entry.name, entry);
      else if (entry.type === "dropped") this.wasDropped = true;
    }
  }

  /** The steps, with only the files that have been taken back. */
  get undone(): StandingStep[] {
    return this.steps.map((step) => ({
      ...step,
      files: new Map(this.#recorded[step.place]?.files.filter(([name]) => !step.files.has(name))),
    }));
  }

  #step(step: Step): void {
    this.steps.push({ ...step, place: this.steps.length, files: new Map(step.files), isPassed: false });
    this.#recorded.push(step);
    if (step.by === "tool") for (const [name] of step.files) this.collisions.delete(name);
  }

  #undo(undo: Undo): void {
    const taken = new Set(undo.taken);
    for (const step of undo.steps.flatMap((place) => this.steps[place] ?? [])) {
      step.isPassed = true;
      for (const name of step.files.keys()) if (taken.has(name)) step.files.delete(name);
    }
    for (const name of taken) this.collisions.delete(name);
    if (undo.files.length > 0) this.undos.push(undo);
  }

  #redo(redo: Redo): void {
    const undo = this.undos.pop();
    if (!undo) return;
    const taken = new Set(redo.taken);
    for (const place of undo.steps) {
      const step = this.steps[place] as StandingStep;
      step.isPassed = false;
      for (const [name, change] of this.#recorded[place]?.files ?? [])
        if (taken.has(name)) step.files.set(name, change);
    }
    const files = undo.files.filter(([name]) => !taken.has(name));
    if (files.length > 0) this.undos.push({ ...undo, files });
  }
}

/** Steps of one file that nobody else came between. */
export interface Stretch extends Change {
  byCommand: boolean;
  doubt?: string;
}

/** Each file's stretches, oldest first, without those that came to nothing. */
export function stretchesOf(steps: readonly StandingStep[]): Map<string, Stretch[]> {
  const files = new Map<string, Stretch[]>();
  for (const { files: changes, by, doubt } of steps) {
    for (const [name, { before, after }] of changes) {
      const stretches = files.get(name) ?? [];
      const last = stretches.at(-1);
      const byCommand = by === "command";
      if (!last || !sameVersion(last.after, before) || last.doubt !== doubt) {
        stretches.push({ before, after, byCommand, doubt });
      } else Object.assign(last, { after, byCommand: byCommand || last.byCommand });
      files.set(name, stretches);
    }
  }
  for (const [name, stretches] of files) {
    const left = stretches.filter(({ before, after }) => !sameVersion(before, after));
    if (left.length > 0) files.set(name, left);
    else files.delete(name);
  }
  // A nested repository's history is taken back only with the whole repository.
  for (const name of [...files.keys()]) {
    const gitFolder = gitFolderOf(name);
    if (gitFolder && !files.has(gitFolder)) files.delete(name);
  }
  return files;
}

/** The `.git` of a nested repository, if the name lies in one. */
export const gitFolderOf = (name: string): string | undefined => /^(.*\/\.git)\//.exec(name)?.[1];
