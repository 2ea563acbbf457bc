import type { Verdict } from "../../protocol/calls.js";
import {
  cautionOf,
  conclude,
  DEFAULTS,
  type Default,
  isSpecific,
  isStricter,
  type Judge,
  namesKey,
  Rulebook,
  type RuleMatches,
  STRICTNESS,
  verdictOf,
} from "../rulebook.js";
import { keyOf, type Layer, type Place } from "../rules.js";
import { hasUnknown } from "../wildcard.js";
import { Command } from "./command.js";
import { COMPUTED_WITH_GIT, CREDENTIALS, hazardDefault, NETWORK, OUTSIDE_SANDBOX, SHARED_NETWORK } from "./defaults.js";
import { FileJudge } from "./files.js";
import { HAZARDS } from "./hazards.js";
import { type Line, MAX_LINE_LENGTH, MAX_NESTING, readLine } from "./line.js";
import { INERT } from "./operands.js";
import { compileCommands } from "./patterns.js";

const usesNetwork = ({ hazard }: Command): boolean => hazard !== undefined && HAZARDS[hazard.kind].network;
/** Whether only the shell can know what kind of command this is. */
const isOpaque = ({ isComputed, git }: Command): boolean => isComputed || hasUnknown(git?.args[0] ?? "");
const writesGit = ({ effect }: Command): boolean => effect?.writes === true;
const isInert = (command: Command): boolean =>
  command.transparent ||
  (command.steering.length === 0 &&
    command.spellings.includes(command.words.join(" ")) &&
    (INERT.has(command.name) || (command.name === "git" && !isOpaque(command))));

const TRIMS = /^(?:head|tail)(?: -n)?(?: -?\d+)?$/;

const NO_MATCHES: RuleMatches = { rule: undefined, lifts: [], approval: undefined };

const weightOf = ({ action, needsPerson, rule }: Verdict): number =>
  STRICTNESS[action] * 4 + (needsPerson ? 2 : 0) + (rule ? 1 : 0);

/** The verdict of a line from those of its parts. "Always" is offered only if it would settle every one. */
function strictestOf(verdicts: Verdict[]): Verdict {
  const verdict = verdicts.reduce((first, next) => (weightOf(next) > weightOf(first) ? next : first));
  if (verdict.action !== "ask") return verdict;
  const { patterns: _, ...rest } = verdict;
  const asks = verdicts.filter(({ action }) => action === "ask");
  if (!asks.every(({ patterns }) => patterns)) return rest;
  return { ...rest, patterns: [...new Set(asks.flatMap(({ patterns }) => patterns ?? []))] };
}

function withPattern(verdict: Verdict, command: Command): Verdict {
  const pattern = verdict.action === "ask" ? command.pattern : undefined;
  return pattern === undefined ? verdict : { ...verdict, patterns: [pattern] };
}

/** Judges shell lines: what they run (`bash`), and the same with the network or outside the sandbox. */
export class ShellJudge implements Judge {
  readonly rules: Rulebook<Command>;
  readonly #bash: Rulebook<Command>;
  readonly #network: Rulebook<Command>;
  readonly #files: FileJudge;
  readonly #key: string;

  constructor(
    private readonly layers: readonly Layer[],
    key: string,
    private readonly place: Place,
  ) {
    this.#key = keyOf(key);
    this.rules = new Rulebook(layers, key, compileCommands);
    this.#bash = this.#key === "bash" ? this.rules : new Rulebook(layers, "bash", compileCommands);
    this.#network = new Rulebook(layers, "network", compileCommands);
    this.#files = new FileJudge(layers, place);
  }

  decide(source: string, caution?: string): Verdict {
    if (source.length > MAX_LINE_LENGTH) {
      return this.#overLimit(`is longer than ${MAX_LINE_LENGTH} characters. Write long text with write_file`);
    }
    const line = readLine(source, this.place);
    if (!line)
      return this.#overLimit(
        `nests more than ${MAX_NESTING} levels deep or is too intricate. Split it into simpler commands`,
      );
    const { commands } = line;
    if (commands.length === 0) commands.push(new Command([source.trim()], source));
    if (commands.every(({ transparent }) => transparent)) for (const command of commands) command.transparent = false;

    const verdicts = this.#key === "bash" ? this.#judgeRunning(line) : this.#judgeExtraRight(commands);
    if (caution !== undefined) {
      const defaults = cautionOf(this.#key, caution, isSpecific);
      for (const command of commands)
        verdicts.push(this.#conclude(command, this.#match(this.rules, command), defaults));
    }
    if (line.syntaxError !== undefined) {
      const reason = `The line cannot be judged, because it does not parse: ${line.syntaxError}. Correct its syntax.`;
      const rule = { key: this.#key, pattern: "a line that does not parse", source: DEFAULTS };
      verdicts.push({ action: "ask", rule, part: source, reason, ...(this.rules.denial && { needsPerson: true }) });
    }
    const verdict = strictestOf(verdicts);
    if (verdict.action === "deny" || this.#key !== "bash") return verdict;
    if (commands.some(usesNetwork)) verdict.needs = { network: true };
    if (commands.some(writesGit)) verdict.needs = { ...verdict.needs, gitWrite: true };
    const paths = line.files.flatMap((file) => this.#files.hiddenPathOf(file) ?? []);
    if (paths.length > 0) verdict.needs = { ...verdict.needs, paths: [...new Set(paths)] };
    return verdict;
  }

  #overLimit(problem: string): Verdict {
    const rule = { key: this.#key, pattern: "the limits of a line", source: DEFAULTS };
    return { action: "deny", rule, reason: `The line ${problem}.` };
  }

  #judgeRunning({ commands, files }: Line): Verdict[] {
    const verdicts: Verdict[] = [];
    // The sandbox opens the network to a whole line. An install runs the project's own code with it anyway.
    const online = commands.some(usesNetwork);
    const sharesNetwork = online && !commands.some(({ hazard }) => hazard?.kind === "install");
    const sharing: Verdict[] = [];
    for (const command of commands) {
      const matched = this.#match(this.rules, command);
      if (online && (usesNetwork(command) || !isInert(command))) this.#addNetworkRules(matched, command);
      verdicts.push(this.#conclude(command, matched, this.#defaultsFor(command)));
      if (sharesNetwork && !usesNetwork(command) && !isInert(command))
        sharing.push(this.#conclude(command, matched, [SHARED_NETWORK]));
      const objection = (writesGit(command) && this.#readOnly(command)) || this.#askIfComputed(command, matched);
      if (objection) verdicts.push(objection);
    }
    const opaque = commands.some(writesGit) && commands.find(isOpaque);
    if (opaque) verdicts.push(conclude(NO_MATCHES, [COMPUTED_WITH_GIT], opaque.part));
    for (const file of files) {
      const objection = this.#files.objection(file);
      if (objection) verdicts.push(objection);
    }
    return verdicts.concat(sharing);
  }

  #judgeExtraRight(commands: Command[]): Verdict[] {
    if (this.#key === "credentials") {
      // Even `cp` could take them away, so only what trims the output goes unjudged.
      const readers = commands.filter(({ transparent, words }) => !transparent && !TRIMS.test(words.join(" ")));
      return (readers.length > 0 ? readers : commands).map((command) =>
        conclude({ ...this.rules.match(command), approval: undefined }, [CREDENTIALS], command.part),
      );
    }
    const active = commands.filter((command) => usesNetwork(command) || !isInert(command));
    const judged = new Set(active.length > 0 ? active : commands);
    return commands.map((command) => {
      const matched = this.rules.match(command, judged.has(command) ? undefined : isSpecific);
      if (this.#key === "outside_sandbox") {
        return conclude({ ...NO_MATCHES, rule: matched.rule }, [OUTSIDE_SANDBOX], command.part);
      }
      const isSettled = !judged.has(command) || this.#isAllowedOnline(command);
      return this.#askIfComputed(command, matched) ?? this.#conclude(command, matched, isSettled ? [] : [NETWORK]);
    });
  }

  /** A command that is allowed for what it does on the network needs no second answer. */
  #isAllowedOnline(command: Command): boolean {
    if (!usesNetwork(command)) return false;
    return conclude(this.#match(this.#bash, command), this.#defaultsFor(command), "").action === "allow";
  }

  #defaultsFor({ hazard }: Command): Default[] {
    return hazard ? [hazardDefault(hazard, this.place)] : [];
  }

  #match(rules: Rulebook<Command>, command: Command): RuleMatches {
    return rules.match(command, command.transparent ? isSpecific : undefined);
  }

  #conclude(command: Command, matched: RuleMatches, defaults: Default[]): Verdict {
    return withPattern(conclude(matched, defaults, command.part), command);
  }

  #addNetworkRules(matched: RuleMatches, command: Command): void {
    const { rule, lifts } = this.#network.match(command, namesKey);
    if (rule && rule.rule.action !== "allow" && isStricter(rule, matched.rule)) matched.rule = rule;
    matched.lifts.push(...lifts);
  }

  #readOnly({ part }: Command): Verdict | undefined {
    const layer = this.layers.find(({ limit }) => limit === "readOnly");
    const [rule] = layer?.rules ?? [];
    return layer && rule && verdictOf({ rule, layer, order: 0, catchAll: true }, part);
  }

  /** An ask, if what the shell computes could turn the command into one that a rule restricts. */
  #askIfComputed(command: Command, matched: RuleMatches): Verdict | undefined {
    if (matched.rule?.rule.action === "deny") return undefined;
    if (!command.isComputed && !command.texts.some(hasUnknown)) return undefined;
    const possible = command.isComputed ? this.rules.denial : this.rules.strictestPossible(command);
    const needsPerson = possible?.rule.action === "deny";
    if (!possible || (!needsPerson && matched.approval)) return undefined;
    const reason =
      `Part of this command is computed, so it could turn out to match the rule "${possible.rule.pattern}" in ` +
      `${possible.layer.source}. Write the command out in full.`;
    return {
      ...verdictOf(possible, command.part),
      action: "ask",
      reason,
      ...(needsPerson && { needsPerson }),
    };
  }
}
