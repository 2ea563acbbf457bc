// What the git commands of a shell line need from the sandbox.
import type { Command } from "../../policy/shell/command.js";
import type { Line } from "../../policy/shell/line.js";
import { hasOption, operandsOf, type Words, wordList } from "../../policy/shell/words.js";
import { hasUnknown } from "../../policy/wildcard.js";

const EVERYDAY = new Set(
  wordList(
    "add branch checkout cherry-pick commit config diff fetch log merge mv pull push rebase remote reset restore " +
      "rev-parse revert rm show stash status submodule switch tag",
  ),
);
/** They write no file and run nothing. */
const BYSTANDERS = new Set(wordList("cd echo head tail grep cat wc ls pwd true"));
const NAMES_PROGRAM_OR_FILE = /^(-e|-f|--(ou|exe|upl|rec|edi|fil))/;

function isPlain({ name, git, words, spellings, transparent }: Command): boolean {
  // These can take away the variables that keep hooks from the config.
  if (name === "env" || name === "exec") return false;
  if (!git) return transparent || (BYSTANDERS.has(name) && spellings[0] === words.join(" "));
  const [subcommand = "", ...args] = git.args;
  const isOdd = (word: string) => NAMES_PROGRAM_OR_FILE.test(word) && (word.length > 2 || subcommand === "config");
  return spellings[0] === words.join(" ") && EVERYDAY.has(subcommand) && !args.some(isOdd);
}

/** Whether a line runs everyday git commands and no other program, as far as its text shows. */
export const isOnlyGit = ({ commands, files }: Line): boolean =>
  commands.every(isPlain) &&
  files.every(({ key, how, path }) => key === "read" || how === "git" || path === "/dev/null");

/** The arguments of each git command in a line, from the subcommand on. */
export const gitCallsOf = ({ commands }: Line): Words[] => commands.flatMap(({ git }) => (git ? [git.args] : []));

/** Whether it would stage a file that is ignored or flagged. */
export const forcesStaging = ([name = "", ...args]: Words): boolean =>
  /^(update-index|hash-object)$/.test(name) ||
  (/^(add|stage)$/.test(name) && (hasOption(args, "-f", "--force", "--sparse") || args.some(hasUnknown))) ||
  (name === "stash" && hasOption(args, "-a", "--all"));

export const maySign = ([name = ""]: Words): boolean =>
  /^(commit|commit-tree|merge|rebase|cherry-pick|revert|am|pull|tag)$/.test(name);

export const mayVerify = (call: Words): boolean =>
  call.some((word) => /^verify-(commit|tag)$|^--show-signature$|%G|%\(signature/.test(word)) ||
  (call[0] === "tag" && hasOption(call.slice(1), "-v", "--verify"));

export const mayWriteConfig = ([name = ""]: Words): boolean =>
  /^(push|pull|fetch|branch|switch|checkout|remote|config|submodule)$/.test(name);

/** Whether its job is not done unless it writes git's config. */
export function mustWriteConfig([name = "", ...args]: Words): boolean {
  const has = (...options: string[]) => hasOption(args, ...options);
  if (name === "push") return has("-u", "--set-upstream");
  if (name === "branch") return has("-u", "--set-upstream-to", "--unset-upstream", "-t", "--track");
  if (name === "remote") return /^(add|rename|remove|rm|set-url)$/.test(operandsOf(args)[0] ?? "");
  return (name === "switch" || name === "checkout") && has("-t", "--track");
}

/** The setting that a `git config` command sets in the repository. */
export function settingOf([name, ...args]: Words): [string, string] | undefined {
  if (name !== "config" || args.some((word) => /^(--(get|unset|list|global|system|file)|-[lf]$)/.test(word))) return;
  const [key, value] = operandsOf(args).filter((word, at) => at > 0 || word !== "set");
  return key?.includes(".") && value !== undefined ? [key, value] : undefined;
}
