import { STRICTNESS } from "../policy/rulebook.js";
import type { Policy } from "../policy/rules.js";
import type { Access, Verdict } from "../protocol/calls.js";

export type Judged = Pick<Access, "key" | "subject"> & Verdict;

export const strictest = <V extends Verdict>(verdicts: V[]): V =>
  verdicts.reduce((worst, verdict) => (STRICTNESS[verdict.action] > STRICTNESS[worst.action] ? verdict : worst));

export function judge(policy: Policy, { key, subject, caution, mustAsk, needsPerson }: Access): Judged {
  const verdict = policy.decide(key, subject, caution);
  if (!(needsPerson || mustAsk) || verdict.action === "deny") return { key, subject, ...verdict };
  const reason = [needsPerson, mustAsk, verdict.reason].filter(Boolean).join(" ");
  const byPerson = Boolean(needsPerson || verdict.needsPerson);
  return { key, subject, ...verdict, action: "ask", reason, needsPerson: byPerson, patterns: undefined };
}

/** What a tool declares, and its own name, since rules may name a tool as well as its key. */
export function withToolName(tool: string, accesses: Access[]): Access[] {
  const [first] = accesses;
  if (accesses.some(({ key }) => key === tool)) return accesses;
  const subjects = first ? accesses.filter(({ key }) => key === first.key) : [{ subject: "" }];
  return [...accesses, ...subjects.map(({ subject }) => ({ key: tool, subject }))];
}

/** What the model and the person are told about a verdict that is not an allow. */
export function describe({ reason, rule, part, subject }: Verdict & { subject?: string }): string {
  const named = rule && !reason?.includes(rule.source) ? `Rule: ${rule.key} "${rule.pattern}" in ${rule.source}.` : "";
  const about = part && part !== subject && !reason?.includes(part) ? `It applies to: ${part}` : "";
  return [reason, named, about].filter(Boolean).join(" ");
}
