import type { Place } from "../policy/rules.js";
import type { Command } from "../policy/shell/command.js";
import { type Line, readLine } from "../policy/shell/line.js";
import { hasOption, isOption, mayHoldOption, operandsOf, type Words, wordList } from "../policy/shell/words.js";

/** No argument makes these write a file or run another program. */
const READERS = new Set(
  wordList(
    "basename cat cd cmp cut diff dirname du echo egrep fgrep grep head jq ls nl printf pwd readlink realpath " +
      "sha256sum stat tail tr true wc which",
  ),
);

const GIT_READERS = new Set(wordList("blame diff grep log ls-files ls-tree rev-parse show status"));

/** These only read when given such arguments. */
const READS_WITH = new Map<string, (args: Words) => boolean>([
  ["find", (args) => !args.some((word) => /^-(?:delete|exec|ok|fls|fprint|writable)/.test(word))],
  [
    "git",
    ([name = "", ...args]) => GIT_READERS.has(name) && !args.some((word) => /^-(?:[a-z]*O|-(?:ou|op|ext))/.test(word)),
  ],
  ["rg", (args) => !hasOption(args, "--pre", "--hostname-bin")],
  [
    "sed",
    ([option, script = "", ...files]) =>
      option === "-n" && /^\d+(?:,(?:\d+|\$))?p$/.test(script) && !files.some(isOption),
  ],
  ["sort", (args) => !args.some((word) => /^-(?:[a-z]*[oT]|-[cot])/i.test(word))],
  ["uniq", (args) => operandsOf(args).length === 0 && !args.includes("-")],
]);

function isReader({ name, words, spellings }: Command): boolean {
  // Any other spelling is another program of that name, or has variables or settings that may steer it.
  if (spellings[0] !== words.join(" ") || spellings.some((spelling) => /^\w+\+?=/.test(spelling))) return false;
  if (READERS.has(name)) return true;
  const args = words.slice(1);
  return !mayHoldOption(args) && READS_WITH.get(name)?.(args) === true;
}

const lastRead = new WeakMap<Place, { script: string; line: Line | undefined }>();

/** Several steps of one call need the line, and reading it costs more than any of them. */
export function lineOf(script: string, place: Place): Line | undefined {
  if (lastRead.get(place)?.script !== script) lastRead.set(place, { script, line: readLine(script, place) });
  return lastRead.get(place)?.line;
}

/**
 * Whether a line has no use for a writable workspace. It then gets none, so no search for its changes is needed,
 * and a wrong answer here can fail a write but never hide one.
 */
export function onlyReads(script: string, place: Place, line = lineOf(script, place)): boolean {
  if (!line || line.syntaxError !== undefined) return false;
  return line.commands.every(isReader) && line.files.every(({ key, path }) => key === "read" || path === "/dev/null");
}
