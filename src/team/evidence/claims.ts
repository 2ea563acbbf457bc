// Holds cited commands, and claims of success, against the commands that really ran.
import type { Place } from "../../policy/rules.js";
import type { Evidence, Status } from "../../protocol/report.js";
import { type CommandRun, type Invocation, invocationsIn, isPartial, type Result, runsIn } from "./commands.js";
import { type Kind, type PassClaim, remarksOn, type Wording } from "./wording.js";

type Finding = Pick<Evidence, "unsupported" | "unchecked">;

const NOUNS = { test: "test", build: "build", lint: "linter" } as const;

const ended = ({ exitCode }: CommandRun): string =>
  exitCode === null ? "was killed" : `ended with exit code ${exitCode}`;
const cutOff = (run: CommandRun): Finding => ({ unchecked: `it ${ended(run)}, perhaps as its output was cut off` });
const hasFailed = ({ exitCode }: CommandRun): boolean => exitCode !== 0 && exitCode !== undefined;
const isSame = (a: Invocation, b: Invocation): boolean => a.program === b.program && `${a.targets}` === `${b.targets}`;

/** A citation may leave words out, but not those that make a test run a smaller one. */
const isCitedAs = (run: Invocation, cited: Invocation): boolean =>
  cited.kind
    ? isSame(run, cited)
    : run.program === cited.program && cited.args.every((word) => run.args.includes(word));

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
  checkCitation(command: string, exitCode: number | undefined, admitsFailure: boolean): Finding | undefined {
    const all = invocationsIn(command.replace(/^\$ /, ""), this.place);
    const main = all.some(({ isPlumbing }) => !isPlumbing)
      ? all.filter(({ isPlumbing }) => !isPlumbing)
      : all.slice(-1);
    if (main.length === 0) return { unchecked: "this cannot be read as a command" };
    const matches = main.map((cited) => this.#runs.filter((run) => isCitedAs(run, cited)));
    const missing = main.find((_, index) => matches[index]?.length === 0);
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
  }

  /** What stands against a report's claim that things passed, or that it succeeded. */
  checkClaims(wording: Wording, status: Status | undefined): Evidence[] {
    const { passes, admitsFailure, failing, saysDone } = wording;
    const runs = this.#runs.filter(({ kind, isOnBaseline }) => kind && !isOnBaseline);
    const claimsSuccess = status ? status === "success" : saysDone || passes.length > 0;
    const findings = runs.flatMap((run, index): Evidence[] => {
      if (!hasFailed(run)) return [];
      const claims = passes.filter(({ kind = run.kind }) => kind === run.kind);
      const claim = claims.find(({ extent }) => extent === "all") ?? claims.find(({ extent }) => !extent);
      const isNamed = failing.has(run.kind as Kind);
      const isSilent = !admitsFailure && !remarksOn(wording, run.kind as Kind, run.program);
      const isContradicted = (claim && (claim.extent === "all" || !isNamed)) || (claimsSuccess && isSilent);
      // Its words of failure may be about this run, or about what the code does.
      const mayMeanOther = !isNamed && claimsSuccess && (claims.length > 0 || this.#edits > 0);
      // A claim in words that no pattern knows must not pass as borne out.
      const isInDoubt = claim || mayMeanOther || (!admitsFailure && status !== "partial" && status !== "failed");
      if (!(isContradicted || isInDoubt)) return [];
      const later = runs.slice(index + 1).filter(({ kind }) => kind === run.kind);
      const finding = this.#standingFailure(run, later, claim);
      const doubt = { unchecked: `its last run ${ended(run)}, and the report may not say so` };
      return finding ? [{ command: run.text, note: claim?.words, ...(isContradicted ? finding : doubt) }] : [];
    });
    if (findings.length > 0) return findings;
    return passes.flatMap((claim) => {
      const finding = this.#lackOfProof(
        claim,
        runs.filter(({ kind }) => kind === (claim.kind ?? kind)),
      );
      return finding ? [{ note: claim.words, ...finding }] : [];
    });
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

  /** Nothing, if a later run has taken the failed one's place. */
  #standingFailure(failed: CommandRun, later: CommandRun[], claim: PassClaim | undefined): Finding | undefined {
    const neverStarted = failed.exitCode === 126 || failed.exitCode === 127;
    const replaces = (run: CommandRun): boolean =>
      neverStarted || (run.folder === failed.folder && (isSame(run, failed) || (isPartial(failed) && !isPartial(run))));
    if (later.some(replaces)) return;
    if (failed.wasCutOff) return cutOff(failed);
    const passed = later.filter(({ exitCode }) => exitCode === 0);
    const mayBeMended = passed.some(
      (run) =>
        failed.seemsMistyped ||
        isSame(run, failed) ||
        !isPartial(run) ||
        (isPartial(failed) && run.edits > failed.edits) ||
        (run.edits > failed.edits && claim?.extent !== "all"),
    );
    return mayBeMended
      ? { unchecked: `its last run ${ended(failed)}, and only another command passed after that` }
      : { unsupported: `success is claimed, and its last run ${ended(failed)}` };
  }

  #lackOfProof({ kind, extent }: PassClaim, runs: CommandRun[]): Finding | undefined {
    const noun = kind ? NOUNS[kind] : "test or build";
    const last = runs.at(-1);
    if (!last) {
      // Another program, or a test script, may do it along the way.
      if (this.#runs.some(({ isPlumbing }) => !isPlumbing)) return { unchecked: `no command is known to be a ${noun}` };
      // One that changed nothing may be describing the project, and not its own work.
      return this.#edits > 0 || extent === "all" ? { unsupported: `no ${noun} ran` } : { unchecked: `no ${noun} ran` };
    }
    if (last.exitCode === undefined) return { unchecked: `the exit code of \`${last.text}\` is not known` };
    const current = runs.filter(({ edits }) => edits === this.#edits);
    if (current.length === 0) return { unchecked: `files changed after the last ${noun}` };
    if (extent !== "some" && kind === "test" && current.every(isPartial))
      return { unchecked: `only some tests ran: \`${last.text}\`` };
  }
}
