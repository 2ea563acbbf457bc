// Reading a mask leaves no trace, so an agent is told what its commands go without.
import { basename } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import type { Execution } from "../exec/execute.js";
import type { Scope } from "../policy/scope.js";
import type { Command } from "../policy/shell/command.js";
import type { SandboxNote } from "./explain.js";
import { mayVerify } from "./git/line.js";
import { limitOf, mayUseNetwork } from "./grants.js";
import type { StandIn } from "./masks.js";
import { existing, type MountTable } from "./mounts.js";
import { credentialFilesOf } from "./registries.js";

const LISTED = 8;

const listOf = (items: string[]): string =>
  items.slice(0, LISTED).join(", ") + (items.length > LISTED ? ` and ${items.length - LISTED} more` : "");

const REFUSED_LOGIN =
  /\bE?40[137]\b|unauthori[sz]ed|forbidden|ENEEDAUTH|authenticat|credentials|no token found|invalid token/i;
/** pip takes a refusal for an empty index, or tries to ask for a password. */
const PIP_REFUSED = /User for .*:|No matching distribution/;
const GIT_LOGIN = /could not read (Username|Password)|Permission denied \(publickey|Host key verification failed/;
const NO_KEYRING = /^gpg: .*(No (public|secret) key|can't create directory|keyblock resource)/m;
const MAY_LACK_A_VALUE = /password|secret|token|api.?key|environment variable|\.env\b|undefined|KeyError|not set/i;

export interface Withholding {
  scope: Scope;
  commands: Command[];
  table: MountTable;
  /** Files, and folders with no stand-in. */
  masked: Map<string, StandIn | undefined>;
  variables: string[];
  hasCredentials: boolean;
}

/** What one agent has been told. */
export class WithheldNotes {
  readonly #told = new Set<string>();

  after({ output, exitCode }: Execution, withholding: Withholding): SandboxNote[] {
    const { scope, commands, masked, variables } = withholding;
    const { cwd, root, home } = scope;
    const shown = (path: string) =>
      isInside(home, path) && !isInside(root, path) ? `~${path.slice(home.length)}` : shownPath(cwd, path);
    const files = [...masked].map(([path, standIn]) => {
      const names = standIn?.mask?.withheld ?? [];
      const text = names.length > 0 ? `${shown(path)} (only ${listOf(names)})` : shown(path);
      return { path, text, words: [basename(path), ...names] };
    });
    const items = [
      ...files.filter(({ path, words }) => isInside(root, path) || (exitCode !== 0 && output.includes(words[0] ?? ""))),
      ...variables.map((name) => ({ text: `$${name}`, words: [name] })),
    ];
    const failed = exitCode !== 0 && exitCode !== null;
    const isSuspect = ({ text, words }: (typeof items)[number]) =>
      !this.#told.has(text) ||
      commands.some(({ part }) => text[0] === "$" && part.includes(words[0] ?? "")) ||
      output.includes(`${words[0]}: Permission denied`) ||
      (failed && (MAY_LACK_A_VALUE.test(output) || words.some((word) => output.includes(word))));
    const named = items.filter(isSuspect).map(({ text }) => text);
    for (const text of named) this.#told.add(text);

    const notes: string[] = [];
    const wayOut = limitOf(scope) ? "say so in your answer" : "ask for outside_sandbox: true";
    if (named.length > 0) {
      notes.push(`The sandbox withholds secrets from commands: ${listOf(named)}. If a command needs them, ${wayOut}.`);
    }
    if (NO_KEYRING.test(output) && !commands.some(({ git }) => git && mayVerify(git.args))) {
      notes.push(`The sandbox withholds the person's GPG keyring. To use it, ${wayOut}.`);
    }
    if (failed && GIT_LOGIN.test(output)) {
      notes.push(`The sandbox withholds the person's SSH keys and git credentials. To use them, ${wayOut}.`);
    } else if (!withholding.hasCredentials && mayUseNetwork(scope) && exitCode !== null) {
      const isRefused = failed && (REFUSED_LOGIN.test(output) || PIP_REFUSED.test(output));
      const ofRegistries = isRefused ? credentialFilesOf(commands, scope, [...masked.keys()]) : [];
      const kept = ofRegistries.filter((path) => masked.has(path) || (path.endsWith(".netrc") && existing(path)));
      const all = [...kept.map(shown), ...(isRefused ? variables.map((name) => `$${name}`) : [])];
      if (all.length > 0) {
        notes.push(
          `The sandbox withholds credentials (${listOf(all)}). For a private registry or a proxy, run the install ` +
            "again with credentials: true, which a person has to approve.",
        );
      }
    }
    const missed = hiddenPathsIn(output, withholding).map(shown);
    if (missed.length > 0) {
      notes.push(
        `The sandbox hides most of the home folder, also ${listOf(missed)}. Name the path in the line to ask for it ` +
          `(\`: ${missed[0]}; …\`), or ask the person for --add-dir.`,
      );
    }
    return notes.map((note) => ({ note, isRefusal: false }));
  }
}

const MISSING = /No such file|ENOENT|not found|not exist|Cannot find|can't open|does not appear to be/i;

/** The paths that a command missed, and that are there. */
function hiddenPathsIn(output: string, { scope: { home, cwd, retinueHome }, table }: Withholding): string[] {
  if (table.at(home)?.access !== "hidden" || !MISSING.test(output)) return [];
  const words = new Set(output.match(/(?<![\w./~-])(?:~|\.\.)?\/[^\s'"‘’`:,()]+/g)?.slice(0, 200));
  return [...words].flatMap((word) => {
    const path = existing(word[0] === "~" ? home + word.slice(1) : word[0] === "." ? `${cwd}/${word}` : word)?.path;
    if (!path || table.at(path)?.path !== home || isInside(retinueHome, path)) return [];
    return table.within(path).length === 0 ? path : [];
  });
}
