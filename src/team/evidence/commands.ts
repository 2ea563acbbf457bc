// The commands that a subagent ran, one by one, each with its own status; and which of them test or build.
import { resolve } from "node:path";
import type { Place } from "../../policy/rules.js";
import type { Command } from "../../policy/shell/command.js";
import { readLine } from "../../policy/shell/line.js";
import { INERT } from "../../policy/shell/operands.js";
import { PIPE_CLOSED } from "../../protocol/calls.js";
import type { EventOf } from "../../protocol/events.js";
import type { Kind } from "./wording.js";

export interface Invocation {
  /** As it was written. */
  text: string;
  /** The program with its subcommand or script, in one spelling: `npm test` for `npm run test`. */
  program: string;
  /** All its other words, and those of them that choose what to work on. */
  args: string[];
  targets: string[];
  kind: Kind | undefined;
  /** It only looks at files or moves them, such as `tail`. */
  isPlumbing: boolean;
}

export interface CommandRun extends Invocation {
  /** `null` when it was killed; absent when the record cannot tell. */
  exitCode: number | null | undefined;
  /** That of the whole line. */
  lineExitCode: number | null;
  folder: string;
  /** How many calls had changed code before it ended. */
  edits: number;
  /** It ran with the work put aside by `git stash`, to show how things were before. */
  isOnBaseline: boolean;
  /** What read its output stopped early, which makes many programs fail. */
  wasCutOff: boolean;
  /** Its output suggests that it was called wrongly, and so tested nothing. */
  seemsMistyped: boolean;
}

/** What a call or a background job did, and what the agent was shown of it. */
export type Result = Pick<EventOf<"tool_ended">, "facts" | "text"> & { tool?: string };

const KINDS: [Kind, RegExp][] = [
  ["lint", /^(?:\w*lint|flake8|ruff|biome|rubocop|cargo clippy|go vet)\b|^\S+ lint\b/],
  [
    "build",
    /^(?:tsc|mypy|pyright|javac|gcc|g\+\+|clang|rustc|webpack|make$|ninja$|cargo check)|^\S+ (?:build|compile|type-?check|package|assemble|all)\b/,
  ],
  [
    "test",
    /^(?:\w*test|jest|mocha|ava|tap|rspec|phpunit|tox|nox|bats)\b|^\S+ (?:-*(?:next)?tests?|check|verify|e2e|spec)\b|(?:^|[ /._-])(?:tests?|spec)(?:[/._-]|$)/,
  ],
];
const SCRIPT_RUNNERS = /^(?:npm|pnpm|yarn|bun)$/;
const HAVE_SUBCOMMANDS =
  /^(?:cargo|go|make|just|mvnw?|gradlew?|dotnet|deno|swift|mix|rake|vite|next|playwright|git|node|python|bash|sh|ruby|tsx)$/;
/** Options that choose some of the tests, and those whose value is no target. */
const FILTER =
  /^(?:-[ktgmp]|-run|--(?:grep|filter|tests?|test-name-pattern|testNamePattern|testPathPatterns?|project|package|workspace|lib|lf|changed|onlyChanged|deselect|ignore|exclude)|-Dtest|-DskipTests)(?:=|$)/;
const TAKES_VALUE = /^(?:-[cjnr]|--(?:reporter|test-reporter|config|tb|timeout|import|require|maxWorkers))$/;
const MEANS_ALL = /^(?:--|\.|\.\/\.\.\.|run|discover|(?:\.\/)?(?:tests?|spec)\/?)$/;
const MISTYPED =
  /could not find|missing script|no rule to make target|no module named (?:pytest|unittest)|no tests? (?:files? )?(?:found|ran)|(?:unknown|bad|unrecognized) (?:option|arguments?)|file or directory not found/i;
const PROSE = /\.(?:md|txt|rst)$/i;

function invocationOf({ words, part }: Command): Invocation {
  let [name = "", ...args] = words;
  name = name.replace(/^(python)[\d.]*$/, "$1");
  if (name === "python" && args[0] === "-m") [, name = "", ...args] = args;
  const isScript = SCRIPT_RUNNERS.test(name);
  if (isScript) args = args.filter((word, at) => at > 1 || !/^run(?:-script)?$/.test(word));
  let program = name;
  if (isScript || HAVE_SUBCOMMANDS.test(name)) {
    const at = args.findIndex((word) => word === "--test" || (!word.startsWith("-") && word !== "clean"));
    const [subcommand] = at < 0 ? [] : args.splice(at, 1);
    if (subcommand) program += ` ${isScript && subcommand === "t" ? "test" : subcommand.replace(/^\.\//, "")}`;
  }
  const isPlumbing = INERT.has(name) || /^(?:git|cd|sed|awk|tee|sleep|find|rg|jq)$/.test(name);
  const isInline = /\s/.test(program.slice(name.length + 1));
  const onlyAsks = args.includes("--version") || args.includes("--help");
  const kind = isPlumbing || isInline || onlyAsks ? undefined : KINDS.find(([, is]) => is.test(program))?.[0];
  const targets = args.filter((word, at) =>
    word.startsWith("-") ? FILTER.test(word) : !MEANS_ALL.test(word) && !TAKES_VALUE.test(args[at - 1] ?? ""),
  );
  return { text: part, program, args, targets, kind, isPlumbing };
}

const outermost = (command: Command): Command => (command.via ? outermost(command.via) : command);

/** What a line runs in the end: `npm test` for `timeout 60 npm test`. */
function innermost(line: string, place: Place): Command[] {
  const commands = readLine(line, place)?.commands ?? [];
  return commands.filter((command) => !commands.some(({ via }) => via === command));
}

export const invocationsIn = (line: string, place: Place): Invocation[] => innermost(line, place).map(invocationOf);

/** It covers only some tests: by its arguments, or as one file or one script among several. */
export const isPartial = ({ program, targets, kind }: Invocation): boolean =>
  targets.length > 0 || (kind === "test" && /:|\.\w*[jt]s$|\.py$/.test(program));

/** What such a line writes, such as a log or `dist/`, outdates no test run. */
function onlyVerifies(line: string, place: Place): boolean {
  const main = invocationsIn(line, place).filter(({ program }) => !/^(?:cd|tail|head|tee|grep)$/.test(program));
  return main.length > 0 && main.every(({ kind }) => kind);
}

/** `rest` is what follows a command in its line. */
function wasCutOff(rest: string, output: string): boolean {
  const [, readers = ""] = /^\s*\|&?([^|][^;&\n]*)/.exec(rest) ?? [];
  if (/\bgrep\s+-\w*[qm]/.test(readers)) return true;
  const [head, count = 10] = /\bhead\b(?:\s+-n?\s*(\d+))?/.exec(readers) ?? [];
  return head !== undefined && output.split("\n").length > Number(count);
}

export function runsIn(results: Result[], place: Place): { runs: CommandRun[]; edits: number } {
  const runs: CommandRun[] = [];
  let [edits, isOnBaseline] = [0, false];
  for (const { facts, text } of results) {
    const changedCode = facts?.changed?.some((path) => !PROSE.test(path));
    if (changedCode && !(facts?.command && onlyVerifies(facts.command.command, place))) edits++;
    if (!facts?.command) continue;
    const {
      command: line,
      exitCode: lineExitCode,
      parts = [{ command: line, exitCode: lineExitCode }],
    } = facts.command;
    let folder = place.cwd;
    for (const part of parts) {
      // A substitution within a command is a part of its own.
      const commands = innermost(part.command, place).filter(
        (command) => part.command === line || outermost(command).part === part.command,
      );
      const own = commands.filter(({ name }) => name !== "cd");
      // Behind `sh -c`, or in a line that an earlier release recorded, one status stands for several commands.
      const status = own.length > 1 || part.exitCode === PIPE_CLOSED ? undefined : part.exitCode;
      const rest = line.slice(line.indexOf(part.command) + part.command.length);
      for (const command of commands) {
        const invocation = invocationOf(command);
        if (command.name === "cd") folder = resolve(folder, invocation.args[0] ?? ".");
        if (invocation.program === "git stash" && !/^(?:list|show|drop)$/.test(invocation.args[0] ?? ""))
          isOnBaseline = !/^(?:pop|apply)$/.test(invocation.args[0] ?? "");
        const exitCode = status === undefined && lineExitCode === null ? null : status;
        runs.push({
          ...invocation,
          exitCode,
          lineExitCode,
          folder,
          edits,
          isOnBaseline,
          wasCutOff: wasCutOff(rest, text),
          seemsMistyped: exitCode !== 0 && MISTYPED.test(text),
        });
      }
    }
  }
  return { runs, edits };
}
