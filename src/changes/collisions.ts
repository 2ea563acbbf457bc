// Tells whether one writer's change to a file has been wiped out by another's.
import { isText } from "./merge.js";
import type { Content } from "./versions.js";

type Side = Content | undefined;

/** Without what a formatter would change. */
const plain = (line: string): string => line.replace(/[\s"'`;,]+/g, "");

const wordsOf = (text: string): string[] => text.match(/[\w\x80-\xff]+/g) ?? [];

function tally(items: string[]): (item: string) => number {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return (item) => counts.get(item) ?? 0;
}

function summaryOf(side: Side) {
  const text = side?.bytes.toString("latin1") ?? "";
  const lines = text.split("\n").filter(plain);
  return { lines, line: tally(lines.map(plain)), word: tally(wordsOf(text)) };
}

/**
 * Whether `now` lacks the change from `before` to `after`: a line that it removed is back, or one that it added is
 * gone with a word that it brought. Reformatting or moving the lines is no loss. Only text is judged.
 */
export function lacksChange(before: Side, after: Side, now: Side): boolean {
  if ([before, after, now].some((side) => side && !isText(side))) return false;
  const [old, changed, present] = [summaryOf(before), summaryOf(after), summaryOf(now)];
  const isBack = (line: string) => changed.line(line) === 0 && present.line(line) > 0 && wordsOf(line).length > 0;
  const isGone = (word: string) => changed.word(word) > old.word(word) && present.word(word) <= old.word(word);
  return (
    old.lines.map(plain).some(isBack) ||
    changed.lines.some((line) => {
      const count = changed.line(plain(line));
      return count > old.line(plain(line)) && present.line(plain(line)) < count && wordsOf(line).some(isGone);
    })
  );
}
