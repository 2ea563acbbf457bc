import type { RuleEntry } from "../rulebook.js";
import { type RuleForm, TextRules } from "../text-rules.js";
import { ANYTHING } from "../wildcard.js";
import type { Command } from "./command.js";
import { hasOption, isOption, mayHoldOption, type Words, wordList } from "./words.js";

/** A pattern in the form of a command's text: no quotes, single spaces, and ` *` for Claude's `:*`. */
export const plainPattern = (pattern: string): string =>
  pattern
    .trim()
    .replace(/:\*$/, " *")
    .replace(/"([^"]*)"|'([^']*)'|\s+/g, (_, double, single) => double ?? single ?? " ");

/** A wrapper's text is judged with the wrapper. */
const isOwnText = (command: Command, text: string, maybe: boolean): boolean => maybe || command.texts.includes(text);

function holdsOption(words: Words, option: string): boolean {
  if (option.length > 4 || option[1] === "-")
    return words.some((word) => word === option || word.startsWith(`${option}=`));
  const clusters = words.filter((word) => word.length <= 5);
  return [...option.slice(1)].every((letter) => hasOption(clusters, `-${letter}`));
}

/** `git push --force *` also restricts `git push origin --force`, and `rm -rf *` restricts `rm -f -r x`. */
function anyOptionOrder(pattern: string): RuleForm<Command>[] {
  const words = wordList(pattern);
  const first = words.findIndex(isOption);
  const options = words.slice(first, -1);
  if (first < 1 || words.at(-1) !== "*" || !options.every((word) => isOption(word) && !/[*?]/.test(word))) return [];
  const when = (command: Command, text: string, maybe: boolean) =>
    isOwnText(command, text, maybe) &&
    (options.every((option) => holdsOption(command.words, option)) || (maybe && mayHoldOption(command.words)));
  return [{ pattern: `${words.slice(0, first).join(" ")} *`, when }];
}

function formsOf({ rule }: RuleEntry): RuleForm<Command>[] {
  const plain = plainPattern(rule.pattern);
  const patterns = plain === rule.pattern ? [plain] : [plain, rule.pattern];
  const words = wordList(plain);
  const bare = (word: string) => word.slice(word.lastIndexOf("/") + 1).toLowerCase();
  if (rule.action === "allow") {
    // `npx vitest *` speaks for vitest, but `xargs *` does not speak for whatever xargs runs.
    const when = (command: Command, text: string) =>
      command.spellings.includes(text) ||
      (!command.texts.includes(text) && words.slice(1).some((word) => bare(word).split(/(?<=.)@/)[0] === command.name));
    return patterns.map((pattern) => ({ pattern, when }));
  }
  const [program = "", ...args] = words;
  if (bare(program) !== program && /^[^*?=]+$/.test(bare(program))) patterns.push([bare(program), ...args].join(" "));
  return [...patterns.map((pattern) => ({ pattern, when: isOwnText })), ...anyOptionOrder(plain)];
}

function textsOf({ texts, via }: Command, maybe: boolean): readonly string[] {
  // An unquoted expansion may also come to nothing.
  if (maybe) return [...texts, ...texts.map((text) => text.replaceAll(` ${ANYTHING}`, ""))];
  const wrappers = [];
  for (let wrapper = via; wrapper; wrapper = wrapper.via) wrappers.push(...wrapper.spellings);
  return via ? [...texts, ...wrappers] : texts;
}

export const compileCommands = (entries: RuleEntry[]) => new TextRules(entries, formsOf, textsOf);
