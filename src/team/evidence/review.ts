// Holds what a subagent cites and claims against what the broker saw it do. A flag must mean something, so where the
// record cannot tell, the finding is "not checked".
import type { Scope } from "../../policy/scope.js";
import type { RunEvent } from "../../protocol/events.js";
import type { Claim, Evidence, Observed, Report } from "../../protocol/report.js";
import type { CommandHistory } from "./claims.js";
import type { Result } from "./commands.js";
import { FilesSeen } from "./files.js";
import { citationsIn, wordingOf } from "./wording.js";

const MOST_FINDINGS = 200;

export interface Reviewed {
  claim?: Claim;
  text: string;
  /** What one that was cut short had said so far is no claim of success. */
  completed?: boolean;
}

export interface Basis {
  observed: Observed;
  scope: Scope;
  transcript(): RunEvent[];
  /** It has reported before. */
  isFollowUp: boolean;
}

export type Review = Pick<Report, "claim" | "unsupported" | "unchecked">;

function proseOf({ claim, text }: Reviewed): string {
  if (!claim) return text;
  const { conclusion, evidence = [], impact, unknowns } = claim;
  return [conclusion, impact, unknowns, ...evidence.map(({ note }) => note)].filter(Boolean).join("\n");
}

function statementOf(report: Reviewed) {
  const { claim, text, completed = true } = report;
  const cited = [...(claim?.evidence ?? []), ...citationsIn(claim?.conclusion ?? text)];
  const wording = wordingOf(completed || claim ? proseOf(report) : "");
  const evidence = cited.map(({ unsupported: _, unchecked: __, ...piece }): Evidence => piece);
  return { evidence, wording, status: claim?.status ?? (completed ? undefined : ("partial" as const)) };
}

type Statement = ReturnType<typeof statementOf>;

function resultOf(event: RunEvent): Result[] {
  if (event.type === "tool_ended") return [event];
  if (event.type !== "job_ended") return [];
  const { command } = event.facts;
  // A job that was stopped, such as a test watcher, has neither passed nor failed.
  const stopped = command?.exitCode === null && { ...command, exitCode: 0, parts: [{ command: command.command }] };
  return [{ facts: { command: stopped || command }, text: "" }];
}

export async function review(report: Reviewed, basis: Basis): Promise<Review> {
  const { claim } = report;
  const statement = statementOf(report);
  const { observed, scope, isFollowUp } = basis;
  // A command that passed matters only to a claim. One from before a follow-up is not among these, and may have failed.
  const mayHaveFailed = observed.commands.some(
    ({ exitCode, parts }) => isFollowUp || exitCode !== 0 || parts?.some((part) => part.exitCode),
  );
  const concernsCommands = ({ evidence, wording }: Statement): boolean =>
    mayHaveFailed || wording.passes.length > 0 || evidence.some(({ command }) => command);
  if (statement.evidence.length === 0 && !isFollowUp && !concernsCommands(statement)) return { claim, unsupported: [] };

  const transcript = basis.transcript();
  const statements = [statement, ...stillStanding(statement, transcript)];
  const results = transcript.flatMap(resultOf);
  const files = new FilesSeen(results, observed, scope);
  // It needs the shell parser, which a run that only reads never loads.
  const commands = statements.some(concernsCommands)
    ? new (await import("./claims.js")).CommandHistory(results, scope)
    : undefined;
  const [own = [], ...earlier] = statements.map((each) => judge(each, files, commands));
  const findings = distinct([...own, ...earlier.flat().filter(({ unsupported }) => unsupported)]);
  const flagged = new Set(findings.flatMap(({ command, unsupported }) => (unsupported && command) || []));
  const unchecked = findings
    .filter(({ command = "", unchecked }) => unchecked && !flagged.has(command))
    .slice(0, MOST_FINDINGS);
  return {
    claim: claim && { ...claim, evidence: own.slice(0, claim.evidence?.length ?? 0) },
    unsupported: findings.filter((piece) => piece.unsupported).slice(0, MOST_FINDINGS),
    unchecked: unchecked.length > 0 ? unchecked : undefined,
  };
}

/** A flag outlasts a follow-up, until the record bears the claim out or the subagent reports anew or takes it back. */
function stillStanding(latest: Statement, transcript: RunEvent[]): Statement[] {
  const standing: Statement[] = [];
  let later = latest;
  for (const event of transcript.toReversed()) {
    if (event.type !== "agent_ended" || event.report.interrupted) continue;
    const reportsAnew = later.status && later.evidence.length > 0;
    if (event.report.unsupported.length === 0 || later.wording.admitsFailure || reportsAnew) break;
    later = statementOf(event.report);
    standing.push(later);
  }
  return standing;
}

/** Each piece of evidence, marked; and then the findings on its claims. */
function judge({ evidence, wording, status }: Statement, files: FilesSeen, commands?: CommandHistory): Evidence[] {
  const admitsFailure = wording.admitsFailure || (status !== undefined && status !== "success");
  const citesFailureOf = (command: string) => evidence.some((piece) => piece.command === command && piece.exitCode);
  const marked = evidence.map((piece): Evidence => {
    const { file, line, command, exitCode } = piece;
    let unsupported: string | undefined;
    try {
      unsupported = file && files.problemWith(file, line);
    } catch {
      unsupported = "this path cannot be opened";
    }
    if (unsupported) return { ...piece, unsupported };
    if (!command) return piece;
    const said = { ...wording, admitsFailure: admitsFailure || citesFailureOf(command) };
    return { ...piece, ...commands?.checkCitation(command, exitCode, said) };
  });
  // One false claim gets one flag.
  if (marked.some(({ command, unsupported }) => command && unsupported)) return marked;
  // A failure that it cites last is admitted, whatever the prose says.
  const lastCited = new Map(evidence.flatMap(({ command, exitCode }) => (command ? [[command, exitCode]] : [])));
  const admitted = [...lastCited.values()].some(Boolean) ? "partial" : status;
  return [...marked, ...(commands?.checkClaims(wording, admitted) ?? [])];
}

function distinct(pieces: Evidence[]): Evidence[] {
  const keyOf = ({ file, line, command, unsupported, unchecked }: Evidence) =>
    JSON.stringify([file, line, command, unsupported, unchecked]);
  return [...new Map(pieces.map((piece) => [keyOf(piece), piece])).values()];
}
