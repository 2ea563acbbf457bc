// A batch's tasks come from one template, so their first words tell nothing. A row shows where its task differs.
import { oneLine } from "../../base/text.js";

const BRIEF_LENGTH = 200;
/** A task this short is seen whole. */
const SHORT_LENGTH = 60;
const MOST_COMPARED = 100_000;
/** How much is shown on each side of a difference, at most. */
const CONTEXT = 12;

/** From where `task` first differs from `other` to where it last does. Nothing if the two are the same, or have little in common. */
function differenceOf(task: string, other: string): string | undefined {
  const [own = "", its = ""] = [task, other].map((text) => oneLine(text, MOST_COMPARED));
  const most = Math.min(own.length, its.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === its[start]) start++;
  while (start + end < most && own.at(-1 - end) === its.at(-1 - end)) end++;
  if (own === its || start + end < SHORT_LENGTH / 2) return undefined;
  // Whole words where the script has spaces, and whole characters where it has none.
  const before = own.slice(Math.max(0, start - CONTEXT), start);
  const after = own.slice(own.length - end, own.length - end + CONTEXT);
  return [
    start > CONTEXT ? `… ${before.replace(/^\S* |^[\udc00-\udfff]/, "")}` : before,
    own.slice(start, own.length - end),
    end > CONTEXT ? `${after.replace(/ \S*$|[\ud800-\udbff]$/, "")} …` : after,
  ].join("");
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
