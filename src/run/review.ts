// The turn of `/review`. Retinue runs it and writes its answer, so that no model can pass off a finding as confirmed.
import { hash } from "node:crypto";
import * as z from "zod/mini";
import { mayUse } from "../agents/definition.js";
import { nameKey } from "../agents/find.js";
import { type ResultCheck, resultCheckOf } from "../api/result-check.js";
import { messageOf } from "../base/errors.js";
import { quoted } from "../base/shell-quote.js";
import { oneLine, plural } from "../base/text.js";
import type { Place } from "../policy/rules.js";
import type { Ending } from "../protocol/actor.js";
import type { Review } from "../protocol/events.js";
import type { UserMessage } from "../protocol/messages.js";
import { quote } from "../protocol/quote.js";
import type { Report } from "../protocol/report.js";
import type { Roles } from "../roles/roles.js";
import type { Lead } from "../team/lead.js";
import { runShellCommand } from "../tools/run-shell-command.js";

/** Of one reviewer. The rest are listed as not checked. */
const MOST_CHECKED = 20;
const SEVERITIES = ["high", "medium", "low"] as const;

const FINDINGS = z.object({
  findings: z.array(z.object({ file: z.string(), line: z.int(), severity: z.enum(SEVERITIES), fault: z.string() })),
  not_reviewed: z.optional(z.array(z.string())),
});
const VERDICT = z.object({ verdict: z.enum(["confirmed", "refuted", "unsure"]), reason: z.string() });

type Finding = z.infer<typeof FINDINGS>["findings"][number];
type Verdict = z.infer<typeof VERDICT>;
type Judged = Finding & Verdict & { finder: string; checker?: string };

interface PartResult {
  report: Report;
  findings: Judged[];
  /** Files, with the reason. */
  gap?: string;
}

function howToSee({ subject, from, to }: Review, { root, cwd }: Place, files: string[]): string {
  const range = [from, to].flatMap((commit) => commit?.slice(0, 12) ?? []);
  const diff = `git${cwd === root ? "" : ` -C ${quoted(root)}`} diff ${range.join(" ")} -- ${files.map(quoted).join(" ")}`;
  const rest = to
    ? `The files on disk may be of another version. Read this one with: git show ${range[1]}:PATH`
    : "A file that it does not show is untracked and new: read it whole.";
  return `The change is ${subject}. See it with:\n${diff}\n${rest}`;
}

const reviewerTask = (review: Review, place: Place, files: string[]): string =>
  [
    `Review ${files.length === 1 ? oneLine(files[0] as string) : `${files.length} files`} for faults.`,
    howToSee(review, place, files),
    `Read the code around it, and its callers. Report only real faults that the change brings in, each with its place and how it goes wrong: no style, and no praise. Finding none is a good answer.${review.parts.length > 1 ? " Others review the rest of the change." : ""} List in not_reviewed any file that you could not review.`,
    review.focus && `The person adds: ${review.focus}`,
  ]
    .filter(Boolean)
    .join("\n");

const gravestFirst = (a: Finding, b: Finding): number =>
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);

const placeOf = ({ file, line }: Finding): string => `${oneLine(file, 300)}:${line}`;

const checkerTask = (review: Review, place: Place, files: string[], finding: Finding): string =>
  `Confirm or refute a finding at ${placeOf(finding)}.
Another reviewer claims:
${quote(finding.fault)}
${howToSee(review, place, files)}
Read the code yourself, and try to prove the claim wrong. Confirm it only if the fault can really happen and this change brings it in. Give your reason in a sentence or two.`;

/** Why its result cannot be relied on, if it cannot. */
function doubtAbout({ id, outcome, result, reason, failed, observed }: Report): string | undefined {
  if (result === undefined || failed)
    return `${id} ${outcome === "stopped" ? "was stopped" : "failed"}. ${reason ?? ""}`;
  if (observed.calls <= observed.refused.length) return `${id} read nothing.`;
}

function verdictOf(report: Report): Verdict {
  const flagged = report.unsupported.length > 0 ? `${report.id} cited what it had not seen.` : undefined;
  const doubt = doubtAbout(report) ?? flagged;
  return doubt ? { verdict: "unsure", reason: doubt } : (report.result as Verdict);
}

/** Each text of a model's is one line within its own item, so it cannot add an item or a heading. */
function answerOf({ subject, parts }: Review, results: PartResult[]): string {
  const all = results.flatMap(({ findings }) => findings);
  all.sort(gravestFirst);
  const items = (verdict: Verdict["verdict"], says: string): string[] =>
    all
      .filter((finding) => finding.verdict === verdict)
      .map(
        (finding) =>
          `- \`${placeOf(finding)}\` (${finding.severity}, found by ${finding.finder}): ${oneLine(finding.fault, 2000)}\n  - ${finding.checker && verdict !== "unsure" ? `${finding.checker} ${says}` : says}: ${oneLine(finding.reason, 1000)}`,
      );
  const sections = Object.entries({
    Confirmed: items("confirmed", "confirms"),
    "Not checked": items("unsure", "Why not"),
    Refuted: items("refuted", "refutes"),
    "Not reviewed": results.flatMap(({ gap }) => (gap ? `- ${gap}` : [])),
  });
  const confirmed = all.filter(({ verdict }) => verdict === "confirmed").length;
  const tally =
    all.length > 0 ? `${confirmed} of ${plural(all.length, "finding")} confirmed by a second subagent` : "no findings";
  const gaps = results.some(({ gap }) => gap) ? ", but not all of it was reviewed" : "";
  return [
    `Review of ${subject} (${plural(parts.flat().length, "file")}): ${tally}${gaps}.`,
    ...sections.flatMap(([title, rows]) => (rows.length > 0 ? `## ${title}\n\n${rows.join("\n")}` : [])),
  ].join("\n\n");
}

/** The person's own general reviewer, if it can run git. */
function reviewerOf(roles: Roles): string {
  const isReviewer = (name: string): boolean => ["reviewer", "code-reviewer"].map(nameKey).includes(nameKey(name));
  const own = roles
    .delegable()
    .find(
      (agent) =>
        isReviewer(agent.name) &&
        !agent.unusable &&
        !agent.worktree &&
        !agent.inputs &&
        mayUse(agent, runShellCommand.name),
    );
  return own?.name ?? "explorer";
}

/** After a resume or a stop it is run again, and takes up the subagents that it has by their keys. */
export async function runReview(
  review: Review,
  lead: Lead,
  roles: Roles,
  carryOn: () => UserMessage,
  signal: AbortSignal,
): Promise<Ending> {
  const { team } = lead;
  const { place } = roles.project;
  const agent = reviewerOf(roles);
  const [findingsCheck, verdictCheck] = [await resultCheckOf(FINDINGS), await resultCheckOf(VERDICT)];

  async function delegate(agent: string, task: string, resultCheck: ResultCheck): Promise<Report> {
    const key = `review:${review.id}:${hash("sha256", task)}`;
    const subagent = team.delegate(
      { agent, task: `${task}\nPut the JSON in submit_report's conclusion.`, readOnly: true },
      { key, reportsBy: "host", from: "lead", resultCheck },
    );
    if (!subagent.working && subagent.record.report?.outcome !== "completed") team.send(subagent, carryOn());
    return team.reportOf(subagent);
  }

  async function check(files: string[], finding: Finding, index: number): Promise<Verdict & { checker?: string }> {
    if (signal.aborted) return { verdict: "unsure", reason: "The review was stopped." };
    if (index >= MOST_CHECKED)
      return { verdict: "unsure", reason: `Only ${MOST_CHECKED} of one reviewer's are checked.` };
    const role = roles.delegable().some(({ name }) => name === "explorer") ? "explorer" : agent;
    const report = await delegate(role, checkerTask(review, place, files, finding), verdictCheck);
    return { ...verdictOf(report), checker: report.id };
  }

  async function reviewPart(files: string[]): Promise<PartResult> {
    const report = await delegate(agent, reviewerTask(review, place, files), findingsCheck);
    const { findings = [], not_reviewed = [] } = (report.result ?? {}) as Partial<z.infer<typeof FINDINGS>>;
    const judged = findings
      .toSorted(gravestFirst)
      .map(async (found, at) => ({ ...found, ...(await check(files, found, at)), finder: report.id }));
    const doubt = doubtAbout(report);
    const isPartial = report.status === "partial" && not_reviewed.length === 0;
    const missed = doubt || isPartial ? files : not_reviewed;
    const why = oneLine(doubt ?? `${report.id} left ${isPartial ? "some of " : ""}this out.`, 400);
    const gap = missed.length > 0 ? `${oneLine(missed.join(", "), 4000)}: ${why}` : undefined;
    return { report, findings: await Promise.all(judged), gap };
  }

  if (signal.aborted) return lead.stopCause as Ending;
  try {
    const results = await Promise.all(review.parts.map(reviewPart));
    const text = answerOf(review, results);
    lead.note("the latest review", `The person had /review run. Its result, as data:\n${quote(text)}`);
    const reports = results.map(({ report }) => report);
    // It has failed only if every reviewer has.
    const { outcome, reason } = reports.find((report) => report.outcome === "completed") ?? (reports[0] as Report);
    return { ...(lead.stopCause ?? { outcome, reason }), text };
  } catch (error) {
    return { outcome: "crashed", text: "", reason: messageOf(error) };
  }
}
