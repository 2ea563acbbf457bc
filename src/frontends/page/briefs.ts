// A batch's tasks come from one template, so their first words tell nothing. A row shows where its task differs.
import { oneLine } from "../../base/text.js";

const BRIEF_LENGTH = 200;
/** A task this short is seen whole. */
const SHORT_LENGTH = 60;
const MOST_COMPARED = 20_000;

const wordsOf = (task: string): string[] => oneLine(task, MOST_COMPARED).split(" ");

/** The words that `other` lacks, each with its neighbours. Nothing if the two are the same, or have little in common. */
function differenceOf(task: string, other: string): string | undefined {
  const words = wordsOf(task);
  const known = new Set(wordsOf(other));
  const isNew = words.map((word) => !known.has(word));
  const count = isNew.filter(Boolean).length;
  const startsAlike = task.slice(0, SHORT_LENGTH / 2) === other.slice(0, SHORT_LENGTH / 2);
  if (count === 0 || (count > words.length / 2 && !startsAlike)) return undefined;
  const isKept = (at: number) => isNew[at - 1] || isNew[at] || isNew[at + 1];
  return words.flatMap((word, at) => (isKept(at) ? word : at === 0 || isKept(at - 1) ? "…" : [])).join(" ");
}

/** Compares each task with the one before it of the same role, and the first of a template with the second. */
export class Briefs {
  readonly #briefs = new Map<string, string>();
  readonly #latest = new Map<string, { id: string; task: string; isCompared: boolean }>();

  /** `isListed` says whose briefs will be asked for. */
  constructor(private readonly isListed: (id: string) => boolean) {}

  add(id: string, role: string, task: string): void {
    const before = this.#latest.get(role);
    const apart = (own: string, other: string) => (own.length > SHORT_LENGTH ? differenceOf(own, other) : undefined);
    const difference = before && this.isListed(id) ? apart(task, before.task) : undefined;
    this.#latest.set(role, { id, task, isCompared: difference !== undefined });
    if (this.isListed(id)) this.#briefs.set(id, oneLine(difference ?? task, BRIEF_LENGTH));
    if (before && !before.isCompared && this.isListed(before.id))
      this.#briefs.set(before.id, oneLine(apart(before.task, task) ?? before.task, BRIEF_LENGTH));
  }

  of(id: string): string {
    return this.#briefs.get(id) ?? "";
  }
}
