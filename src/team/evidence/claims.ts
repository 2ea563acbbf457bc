// Holds cited commands, and claims of success, against the commands that really ran.
import type { Place } from "../../policy/rules.js";
import type { Evidence, Status } from "../../protocol/report.js";
import { type CommandRun, type Invocation, invocationsIn, isPartial, type Result, runsIn } from "./commands.js";
import { isCaveat, type Kind, mentions, type PassClaim, remarksOn, suitesIn, type Wording } from "./wording.js";

type Finding = Pick<Evidence, "unsupported" | "unchecked">;

const NOUNS = { test: "test", build: "build", lint: "linter" } as const;

const ended = ({ exitCode }: CommandRun): string =>
  exitCode === null ? "was killed" : `ended with exit code ${exitCode}`;
const cutOff = (run: CommandRun): Finding => ({ unchecked: `it ${ended(run)}, perhaps as its output was cut off` });
const hasFailed = ({ exitCode }: CommandRun): boolean => exitCode !== 0 && exitCode !== undefined;
const neverStarted = ({ exitCode }: CommandRun): boolean => exitCode === 126 || exitCode === 127;
const isSame = (a: Invocation, b: Invocation): boolean => a.program === b.program && `${a.targets}` === `${b.targets}`;

/** A citation may leave words out, but not those that make a test run a smaller one. */
const isCitedAs = (run: Invocation, cited: Invocation): boolean =>
  cited.kind
    ? isSame(run, cited)
    : run.program === cited.program && cited.args.every((word) => run.args.includes(word));

/** Nothing, if a later run has taken the failed one's place. */
function standingFailure(failed: CommandRun, later: CommandRun[], claim: PassClaim | undefined): Finding | undefined {
  const isAlike = ({ kind }: CommandRun): boolean => kind === failed.kind;
  // A suite with a script of its own need not be part of the whole run.
  const isApart = failed.program.includes(":") && !failed.seemsMistyped;
  const covers = (run: CommandRun) => isPartial(failed) && !isPartial(run) && (!isApart || run.edits > failed.edits);
  const replaces = (run: CommandRun): boolean =>
    neverStarted(failed) || (run.folder === failed.folder && (isSame(run, failed) || covers(run)));
  if (later.filter(isAlike).some(replaces)) return;
  if (failed.wasCutOff) return cutOff(failed);
  const mayShowMended = (run: CommandRun): boolean => {
    const isAfterEdit = run.edits > failed.edits;
    if (!isAlike(run)) return isAfterEdit && !claim && run.kind === "test";
    if (failed.seemsMistyped || isSame(run, failed) || !isPartial(run)) return true;
    return isAfterEdit && (isPartial(failed) || claim?.extent !== "all");
  };
  return later.some((run) => run.exitCode === 0 && mayShowMended(run))
    ? { unchecked: `its last run ${ended(failed)}, and only another command passed after that` }
    : { unsupported: `success is claimed, and its last run ${ended(failed)}` };
}

export class CommandHistory {
  readonly #runs: CommandRun[];
  readonly #edits: number;

  constructor(
    results: Result[],
    private readonly place: Place,
  ) {
    ({ runs: this.#runs, edits: this.#edits } = runsIn(results, place));
  }

  /** `admitsFailure`: the report says that something fails, so a pass that it cites may be an earlier one. */
  checkCitation(
    command: string,
    exitCode: number | undefined,
    { admitsFailure, described }: Pick<Wording, "admitsFailure" | "described">,
  ): Finding | undefined {
    const all = invocationsIn(command.replace(/^\$ /, ""), this.place);
    const main = all.some(({ isPlumbing }) => !isPlumbing)
      ? all.filter(({ isPlumbing }) => !isPlumbing)
      : all.slice(-1);
    if (main.length === 0) return { unchecked: "this cannot be read as a command" };
    const matches = main.map((cited) => this.#runs.filter((run) => isCitedAs(run, cited)));
    const missing = main.find((_, index) => matches[index]?.length === 0);
    if (missing && this.#edits === 0 && described.includes(command)) return { unchecked: "this command never ran" };
    // A chain that failed stops early.
    if (missing && !(exitCode && matches[0]?.length)) return this.#neverRan(missing);
    if (exitCode === undefined) return;
    if (exitCode !== 0) {
      const runs = matches.flat();
      const isFailureOf = (run: CommandRun) =>
        run.exitCode === exitCode || run.exitCode === null || run.lineExitCode === exitCode;
      return runs.some(isFailureOf) ? undefined : this.#mismatch(runs.at(-1) as CommandRun);
    }
    for (const runs of matches) {
      const last = (runs.findLast(({ isOnBaseline }) => !isOnBaseline) ?? runs.at(-1)) as CommandRun;
      const passed = (run: CommandRun) =>
        run.exitCode === 0 || (all.length > 1 && run.lineExitCode === 0 && (admitsFailure || !run.kind));
      if (!(admitsFailure || !last.kind ? runs.some(passed) : passed(last))) return this.#mismatch(last);
    }
    const isOutdated = ({ kind }: Invocation) =>
      kind && !this.#runs.some((run) => run.kind === kind && run.edits === this.#edits);
    if (main.some(isOutdated)) return { unchecked: "files changed after it ran" };
  }

  /** What stands against a report's claim that things passed, or that it succeeded. */
  checkClaims(wording: Wording, status: Status | undefined): Evidence[] {
    const { passes } = wording;
    const runs = this.#runs.filter(({ kind, isOnBaseline }) => kind && !isOnBaseline);
    const findings = runs.flatMap((run, index) =>
      hasFailed(run) ? (this.#checkFailure(run, runs.slice(index + 1), wording, status) ?? []) : [],
    );
    if (findings.length > 0) return findings;
    return passes.flatMap((claim) => {
      const finding = this.#lackOfProof(
        claim,
        runs.filter(({ kind }) => kind === (claim.kind ?? kind)),
      );
      return finding ? [{ note: claim.words, ...finding }] : [];
    });
  }

  /** A failed run flags a plain claim that it passes, or a success with no word about it. The rest is doubt. */
  #checkFailure(run: CommandRun, later: CommandRun[], wording: Wording, status?: Status): Evidence | undefined {
    const { passes, admitsFailure, failing, saysDone } = wording;
    const claims = passes
      .filter(({ kind = run.kind }) => kind === run.kind)
      .map((claim) => ({ ...claim, extent: this.#extentFor(run, claim, wording) }));
    const claim = claims.find(({ extent }) => extent === "all") ?? claims.find(({ extent }) => !extent);
    const standing = standingFailure(run, later, claim);
    if (!standing) return;
    const about = { command: run.text, note: claim?.words };
    const claimsSuccess = status ? status === "success" : saysDone || passes.length > 0;
    const isNamed = failing.has(run.kind as Kind);
    // A program that is not installed says nothing of the work.
    const isKeptQuiet = !admitsFailure && !remarksOn(wording, run.kind as Kind, run.program) && !neverStarted(run);
    if ((claim && (claim.extent === "all" || !isNamed)) || (claimsSuccess && isKeptQuiet))
      return { ...about, ...standing };
    // Its words of failure may be about this run, or about what the code does.
    const mayMeanOther = !isNamed && claimsSuccess && (claims.length > 0 || this.#edits > 0);
    // A claim in words that no pattern knows must not pass as borne out.
    if (claim || mayMeanOther || (!admitsFailure && status !== "partial" && status !== "failed"))
      return { ...about, unchecked: `its last run ${ended(run)}, and the report may not say so` };
    const isOld = this.#runs.some((old) => isSame(old, run) && hasFailed(old) && (!old.edits || old.isOnBaseline));
    if (claimsSuccess && !isOld)
      return { ...about, unchecked: `its last run ${ended(run)}, and no run shows that it failed before the changes` };
  }

  /** A claim that names a command or a suite is about that one, and leaves out the others. */
  #extentFor(run: CommandRun, { words, extent }: PassClaim, wording: Wording): PassClaim["extent"] {
    if (extent === "some" || extent === "vague") return extent;
    const quoted = [...words.matchAll(/`([^`]+)`/g)].flatMap(([, line = ""]) => invocationsIn(line, this.place));
    const names = (other: CommandRun) => quoted.some((named) => isSame(named, other));
    const namesSuite = (text: string) => suitesIn(run.text).some((suite) => suitesIn(text).includes(suite));
    if (names(run)) return "all";
    if (namesSuite(words)) return extent;
    const passed = this.#runs.filter((other) => other.kind === run.kind && other.exitCode === 0 && !isSame(other, run));
    const isToldApart = (other: CommandRun): boolean => {
      // "All tests pass" is not made true by naming a few of them.
      if (isPartial(other)) return !extent && names(other);
      const isMeant = !extent && mentions(words, other.program) && !mentions(words, run.program);
      return isMeant || names(other) || wording.remarks.filter(isCaveat).some(namesSuite);
    };
    const leavesOut =
      suitesIn(words).length > 0 ? passed.length > 0 || wording.admitsFailure : passed.some(isToldApart);
    return leavesOut ? "some" : extent;
  }

  #neverRan(cited: Invocation): Finding {
    const like = this.#runs.findLast(({ program, kind }) => program === cited.program || (kind && kind === cited.kind));
    if (like) return { unchecked: `it ran \`${like.text}\` instead` };
    // It may be the agent's own short name for what a script or an inline program did.
    const isMentioned = this.#runs.some(({ text, isPlumbing }) => !isPlumbing && text.includes(cited.program));
    return isMentioned
      ? { unchecked: "it ran only within another command" }
      : { unsupported: "this command never ran" };
  }

  #mismatch(run: CommandRun): Finding {
    if (run.exitCode === undefined) return { unchecked: "this command's own exit code is not known" };
    return run.wasCutOff && hasFailed(run) ? cutOff(run) : { unsupported: `this command ${ended(run)}` };
  }

  #lackOfProof({ kind, extent }: PassClaim, runs: CommandRun[]): Finding | undefined {
    const noun = kind ? NOUNS[kind] : "test or build";
    const last = runs.at(-1);
    if (!last) {
      // Another program, or a test script, may do it along the way.
      if (this.#runs.some(({ isPlumbing }) => !isPlumbing)) return { unchecked: `no command is known to be a ${noun}` };
      // One that changed nothing may be describing the project, and not its own work.
      const isOwnWork = extent === "all" || (this.#edits > 0 && extent !== "vague");
      return isOwnWork ? { unsupported: `no ${noun} ran` } : { unchecked: `no ${noun} ran` };
    }
    if (last.exitCode === undefined) return { unchecked: `the exit code of \`${last.text}\` is not known` };
    const current = runs.filter(({ edits }) => edits === this.#edits);
    if (current.length === 0) return { unchecked: `files changed after the last ${noun}` };
    if (extent !== "some" && extent !== "vague" && kind === "test" && current.every(isPartial))
      return { unchecked: `only some tests ran: \`${last.text}\`` };
  }
}
