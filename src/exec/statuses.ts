// The exit status of each command in a line. `npm test | tail` exits with 0 whatever the tests did.
import { closeSync, constants, fstatSync, openSync, readSync, unlinkSync } from "node:fs";
import { forEachChild, parse, type SyntaxNode } from "unbash";
import type { CommandPart } from "../protocol/calls.js";

/** With these the script stays within what Linux takes in one argument. */
const MOST_PARTS = 200;
const MOST_STATUS_BYTES = 1 << 20;

/** They act on the shell itself, or are so quick that a note of each would slow a loop. */
const BUILTINS = new Set(
  ": . [ alias break builtin cd command continue declare echo eval exec exit export jobs let local popd printf pushd read readonly return set shift shopt source test trap true typeset ulimit umask unset wait".split(
    " ",
  ),
);

/** A line that looks at its own workings would see the notes being taken. */
const INTROSPECTIVE =
  /\$\{?(?:_\b|BASH_(?:COMMAND|EXECUTION|SUBSHELL))|\btrap\b[^\n]*\b(?:ERR|DEBUG|RETURN)\b|\bset\s+(?:[-+]\w+\s+)*-[a-z]*[xvat]|xtrace|allexport|\b(?:declare|typeset|export)\s+-\w*f|\b(?:coproc|pgrep|pkill|ps)\b/;

/** A file or a string may define functions, and `set -e` does not hold within one that is noted. */
const LOADS_CODE = /^(?:source|\.|eval)$/;
const ONLY_SETS_UP = /(?:activate|env)["']?$/;

interface Found {
  command: string;
  pos: number;
  end: number;
  isNoted: boolean;
}

function commandsIn(line: string): Found[] | undefined {
  const script = parse(line);
  const found: (Found & { name: string })[] = [];
  const functions = new Set<string>();
  let isPlain = !script.errors?.length && !INTROSPECTIVE.test(line);
  const visit = (node: SyntaxNode, mayNote: boolean): void => {
    // Places within these are not places in the line.
    if (node.type === "HereDoc" || (node.type === "CommandExpansion" && node.text.startsWith("`"))) return;
    if (node.type === "Script" && node.errors?.length) isPlain = false;
    if (node.type === "Function") functions.add(node.name.value);
    if (node.type === "Command" && node.name) {
      const { pos, end, name } = node;
      found.push({ command: line.slice(pos, end), pos, end, name: name.value, isNoted: mayNote });
    }
    // `$!` must stay the command's own process.
    const isDetached = (node.type === "Statement" && node.background) || node.type === "ProcessSubstitution";
    forEachChild(node, (child) => visit(child, mayNote && !isDetached));
  };
  visit(script, true);
  if (found.length > MOST_PARTS) return;
  isPlain &&= found.every(({ name, command }) => !LOADS_CODE.test(name) || ONLY_SETS_UP.test(command));
  for (const part of found)
    part.isNoted &&= isPlain && !BUILTINS.has(part.name) && !functions.has(part.name) && !part.name.includes("$");
  return found.sort((a, b) => a.end - b.end);
}

export interface NotedLine {
  /** Does what the line does, and appends each command's status to the file. */
  script: string;
  /** The commands that ran or may have, in order, given the file's path on this machine. It removes the file. */
  parts(path: string, wasKilled: boolean): CommandPart[];
}

/** `file` is a shell word. Gives nothing for a line of one command, whose status is the line's. */
export function noteStatuses(line: string, file: string): NotedLine | undefined {
  if (!/[;&|\n(!`]/.test(line.trim())) return;
  let found: Found[] | undefined;
  try {
    found = commandsIn(line);
  } catch {
    // It nests too deeply to be read. Nothing is then known of its commands.
  }
  if (found?.length === 1 && found[0]?.command === line.trim()) return;
  const commands = found ?? [];
  // `&& :` keeps `set -e` from ending the shell before the note. The note then fails in the command's place.
  const insertions = commands
    .flatMap(({ pos, end, isNoted }, index) =>
      isNoted
        ? [
            { at: pos, text: "{ " },
            { at: end, text: ` && :; __retinue_note ${index}; }` },
          ]
        : [],
    )
    .sort((a, b) => b.at - a.at);
  const noted = insertions.reduce((text, { at, text: added }) => text.slice(0, at) + added + text.slice(at), line);
  // On the line's own first line, so that line numbers in errors stay as they were.
  const note = `__retinue_file=${file};__retinue_note(){ set -- "$1" "$?"; echo "$1 $2" 2>&- >>"$__retinue_file" || :; return "$2"; };`;
  return {
    script: insertions.length > 0 ? note + noted : line,
    parts: (path, wasKilled) => partsOf(commands, insertions.length > 0 ? takeFile(path) : "", wasKilled),
  };
}

function partsOf(commands: Found[], notes: string | undefined, wasKilled: boolean): CommandPart[] {
  const statuses = new Map<number, number>();
  for (const [, at, status] of notes?.matchAll(/^(\d+) (\d+)$/gm) ?? []) {
    const index = Number(at);
    // In a loop over files each round is another command, and one that failed is not made good by the next.
    if (!(statuses.get(index) && commands[index]?.command.includes("$"))) statuses.set(index, Number(status));
  }
  return commands.flatMap(({ command, isNoted }, index) => {
    const exitCode = statuses.get(index);
    if (exitCode !== undefined) return [{ command, exitCode }];
    const wasSkipped = isNoted && notes !== undefined && !wasKilled;
    return wasSkipped ? [] : [{ command }];
  });
}

/** The command could have put anything in the file's place. Gives nothing if there are no notes to go by. */
function takeFile(path: string): string | undefined {
  try {
    const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const buffer = Buffer.allocUnsafe(Math.min(fstatSync(fd).size + 1, MOST_STATUS_BYTES));
      const length = readSync(fd, buffer);
      return length < buffer.length ? buffer.toString("latin1", 0, length) : undefined;
    } finally {
      closeSync(fd);
      unlinkSync(path);
    }
  } catch {
    return undefined;
  }
}
