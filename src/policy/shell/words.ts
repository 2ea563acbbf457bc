import type { CommandArgument, WordPart } from "unbash";
import { ANY_WORD, ANYTHING } from "../wildcard.js";

/** The words of a command as it will get them, with `ANYTHING` or `ANY_WORD` where only the shell can know. */
export type Words = readonly string[];

function partValue(part: WordPart, quoted: boolean): string {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
    case "AnsiCQuoted":
      return part.value;
    case "DoubleQuoted":
    case "LocaleString":
      return partsValue(part.parts, true);
    case "Glob":
    case "ExtendedGlob":
    case "ArithmeticExpansion":
      return ANY_WORD;
    case "ProcessSubstitution":
      return `/dev/fd/${ANY_WORD}`;
    default:
      return quoted && !(part.text.includes("@") && part.type !== "CommandExpansion") ? ANY_WORD : ANYTHING;
  }
}

export const partsValue = (parts: readonly WordPart[], quoted: boolean): string =>
  parts.map((part) => partValue(part, quoted)).join("");

const FOLDER_VARIABLE = /^([\w.-]+=)?"?\$\{?(HOME|PWD|TMPDIR)\}?"?(?:\/|$)/;
const FOLDERS: Record<string, string> = { HOME: "~", PWD: ".", TMPDIR: "/tmp" };

export function wordValue(word: CommandArgument): string {
  if (word.type === "Assignment")
    return `${word.name}=${word.value.type === "Word" ? wordValue(word.value) : ANY_WORD}`;
  const { parts } = word;
  if (!parts) return word.value;
  const value = partsValue(parts, false);
  const [, option = "", variable = ""] = FOLDER_VARIABLE.exec(word.text) ?? [];
  const folder = FOLDERS[variable];
  return folder ? option + folder + value.slice(option.length + 1) : value;
}

export const isOption = (word: string): boolean => word[0] === "-" && word.length > 1;

/** The words that are not options. The value of an option counts as one unless `valued` names the option. */
export function operandsOf(args: Words, valued: Words = []): string[] {
  const end = args.indexOf("--");
  return args.filter((word, at) =>
    end >= 0 && at >= end ? at > end : !isOption(word) && !valued.includes(args[at - 1] ?? ""),
  );
}

/** Whether an option is given: `-f` also within `-rf`, and `--force` also as `--force=x` or shortened. */
export function hasOption(args: Words, ...options: string[]): boolean {
  const end = args.indexOf("--");
  return (end < 0 ? args : args.slice(0, end)).some(
    (word) =>
      isOption(word) &&
      options.some((option) => {
        if (option.length === 2) return /^-[a-z\d]+$/i.test(word) && word.includes(option.charAt(1));
        return word.startsWith(`${option}=`) || (word.length > 3 && option.startsWith(word));
      }),
  );
}

/** Whether a computed word could turn out to be an option. */
export const mayHoldOption = (args: Words): boolean =>
  args.some((word, at) => {
    if (word.includes(ANYTHING)) return true;
    const isMessageOrName = /^(?:-a?m|--message|-b|-c)$/.test(args[at - 1] ?? "");
    return word.endsWith(ANY_WORD) && (word.length === 1 || word[0] === "-") && !isMessageOrName;
  });

/** Where a subcommand may start when options come first, since any of them may or may not take a value. */
export function subcommandPlaces(words: Words): number[] {
  const places: number[] = [];
  const isFlag = (word = "") => isOption(word) || word[0] === "+";
  for (let at = 1; at < words.length && places.length < 8; at++) {
    if (isFlag(words[at])) continue;
    places.push(at);
    if (!isFlag(words[at - 1]) || words[at - 1]?.includes("=")) break;
  }
  return places;
}

export const wordList = (text: string): string[] => text.split(" ");
