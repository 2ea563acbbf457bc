import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { inert } from "../../base/text.js";
import type { Run } from "../../index.js";
import { COMMANDS, customCommands, roles } from "./commands/table.js";
import type { Choice } from "./dialogs.js";

export interface Completion {
  /** Where the word that the choices replace starts. */
  from: number;
  choices: Choice[];
}

const MOST_CHOICES = 50;
const LISTING = { freshMs: 10_000, timeout: 2000, maxBuffer: 16 * 2 ** 20 };

/** Those that start with `typed`, then those that hold it. */
function matching(choices: Choice[], typed: string): Choice[] {
  const wanted = typed.toLowerCase();
  const at = ({ value }: Choice): number => value.toLowerCase().indexOf(wanted);
  return [...choices.filter((choice) => at(choice) === 0), ...choices.filter((choice) => at(choice) > 0)];
}

function entriesOf(cwd: string, typed: string): string[] {
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const showsHidden = typed.startsWith(".", folder.length);
  try {
    return readdirSync(resolve(cwd, folder), { withFileTypes: true })
      .filter(({ name }) => showsHidden || !name.startsWith("."))
      .map((entry) => `${folder}${entry.name}${entry.isDirectory() ? "/" : ""}`)
      .filter((path) => path.toLowerCase().startsWith(typed.toLowerCase()));
  } catch {
    return [];
  }
}

const mention = (name: string): string =>
  /[\s，。；：、]/.test(name) ? `@"${name}${name.endsWith("/") ? "" : '"'}` : `@${name}`;

/** Finishes commands, their arguments, `@name` and `@path`. */
export class Completer {
  #custom: Awaited<ReturnType<typeof customCommands>> = [];
  #customAt = Number.NEGATIVE_INFINITY;
  #files: string[] = [];
  #listedAt = Number.NEGATIVE_INFINITY;

  /** `onListed` is called when more files or commands have become known. */
  constructor(private readonly onListed: () => void) {}

  complete(before: string, run: Run): Completion {
    const [word = "", quoted, bare] = /(?<!\S)@(?:"([^"\n]*)|([^\s"]*))$/.exec(before) ?? [];
    if (word) return { from: before.length - word.length, choices: this.#mentions(quoted ?? bare ?? "", run) };
    const words = /^\/[^\s/]*(\s|$)/.test(before) ? before.split(/\s+/) : [];
    const typed = words.pop();
    if (typed === undefined) return { from: 0, choices: [] };
    const [first, ...rest] = words;
    const offered = first
      ? (COMMANDS.find(({ name }) => `/${name}` === first)?.next?.(rest, run) ?? [])
      : [...COMMANDS, ...this.#customCommands(run)].map(({ name, summary }) => ({
          value: `/${name}`,
          detail: summary,
        }));
    return { from: before.length - typed.length, choices: matching(offered, typed) };
  }

  #customCommands(run: Run) {
    if (performance.now() - this.#customAt >= LISTING.freshMs) {
      this.#customAt = performance.now();
      // A fault shows when a command is given.
      customCommands(run).then(
        (commands) => {
          this.#custom = commands;
          if (commands.length > 0) this.onListed();
        },
        () => {},
      );
    }
    return this.#custom;
  }

  #mentions(typed: string, run: Run): Choice[] {
    const { agents, place } = run.project;
    const leads = new Set(agents.filter(({ mode }) => mode === "primary").map(({ name }) => name));
    const names = matching(roles(run), typed).filter(({ value }) => !leads.has(value));
    const wanted = typed.toLowerCase();
    if (typed) void this.#list(place.cwd);
    const deep = typed ? this.#files.filter((path) => path.toLowerCase().includes(wanted)) : [];
    const paths = [...new Set([...entriesOf(place.cwd, typed), ...deep.slice(0, MOST_CHOICES)])];
    return [...names, ...paths.map((value): Choice => ({ value }))]
      .filter(({ value }) => value === inert(value) && !/["\n]/.test(value))
      .slice(0, MOST_CHOICES)
      .map(({ value, detail }) => ({ value: mention(value), detail }));
  }

  async #list(cwd: string): Promise<void> {
    if (performance.now() - this.#listedAt < LISTING.freshMs) return;
    this.#listedAt = performance.now();
    const { rgPath } = await import("@vscode/ripgrep");
    // A listing that was cut short still helps.
    execFile(rgPath, ["--no-config", "--files", "--null"], { cwd, ...LISTING }, (_, listed) => {
      this.#files = listed
        .split("\0")
        .slice(0, -1)
        .sort((a, b) => a.length - b.length);
      this.onListed();
    });
  }
}
