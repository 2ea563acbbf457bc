import { hasOption, isOption, operandsOf, type Words, wordList } from "./words.js";

const READERS = new Set(
  wordList("cat tac nl head tail less more bat strings xxd od hexdump base64 sort uniq cut diff cmp source ."),
);
/** Their first operand is a pattern or a program, and some options take values, so only the last word is sure. */
const SEARCHERS = new Set(wordList("grep egrep fgrep rg sed awk"));
const WRITERS = new Set(wordList("rm unlink shred touch tee mv"));

/** Commands that run nothing else and cannot use the network. */
export const INERT = new Set(
  wordList(
    "cd pushd popd pwd ls echo printf true false : test [ sleep exit set cat head tail grep egrep wc uniq cut tr tee " +
      "jq diff date which mkdir touch rm cp mv chmod basename dirname sha256sum",
  ),
);

const PATH_WORD = /^(?:[\w.-]+=|-[A-Za-z]|file:(?:\/\/)?)?((?:\/|~(?:\/|$)|\.\.(?:\/|$))[^:]*)$/;

/** The words of any command that look like paths which may lead out of the workspace. */
export function pathWordsOf(written: Words, [name = ""]: Words): string[] {
  if (name === "echo" || name === "printf") return [];
  if (name === "cd" && written.length === 1) return ["~"];
  const paths = written.flatMap((word) => PATH_WORD.exec(word)?.[1] ?? []);
  // A search for `../utils` names no file.
  return SEARCHERS.has(name) || name === "git" ? paths.filter((path) => path[0] !== ".") : paths;
}

/** The files that a well-known command names, so that a denial comes as a reason and not as an empty file. */
export function filesOf(words: Words): { read?: Words; edit?: Words } | undefined {
  const [name = ""] = words;
  if (READERS.has(name)) return { read: operandsOf(words.slice(1)) };
  if (WRITERS.has(name)) return { edit: operandsOf(words.slice(1), wordList("-d -t --date")) };
  if (name === "cp" && !hasOption(words, "-t", "--target-directory")) {
    const operands = operandsOf(words.slice(1));
    return { read: operands.slice(0, -1), edit: operands.slice(-1) };
  }
  if (!SEARCHERS.has(name) || words.length < 3) return undefined;
  const [option = "", before = "", last = ""] = words.slice(-3);
  const mayBePattern = isOption(before) || /^(?:-[ABCFTdgmtv]|--[\w-]+)$/.test(option);
  if (mayBePattern || isOption(last)) return undefined;
  const isInPlace = name === "sed" && words.some((word) => /^(?:-[Enr]*i|--in-place)/.test(word));
  return isInPlace ? { edit: [last] } : { read: [last] };
}
