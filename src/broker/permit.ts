import { keyOf } from "../policy/rules.js";
import type { Access, ApprovalRequest } from "../protocol/calls.js";
import { type Caller, type Tool, ToolError } from "../tools/tool.js";
import { describe, type Judged, judge } from "./judge.js";
import type { RequestOutcome, Requests } from "./requests.js";

export class PolicyDenial extends ToolError {
  constructor(
    readonly verdict: Judged,
    message: string,
  ) {
    super("refused", message);
  }
}

export interface PendingCall {
  key: string;
  caller: Caller;
  tool: Tool;
  args: unknown;
  signal: AbortSignal;
  /** Throws if the call is not to be put to the person. */
  beforeAsking?(): Promise<void>;
}

const sentence = (text: string): string => (/[.!?。！？]$/.test(text) ? text : `${text}.`);

function whyNot({ answer, by }: RequestOutcome, verdict: Judged): string {
  const given = answer?.decision === "no" ? answer.reason : undefined;
  if (by === "person") return `The person said no${given ? `: ${sentence(given)}` : "."} Do not try it another way.`;
  const remedy = "Carry on without it, and say in your answer that it is needed.";
  return `This needs a person's approval. ${given ?? "Nobody is here to ask."} ${describe(verdict)} ${remedy}`;
}

function rulesThatWouldAllow(asks: Judged[]): ApprovalRequest["rules"] {
  if (asks.some(({ patterns, needsPerson }) => needsPerson || !patterns)) return [];
  // An approval under a key covers the key's tools too.
  const needed = asks.filter(({ key }) => key === keyOf(key) || !asks.some((other) => other.key === keyOf(key)));
  return needed.flatMap(({ key, patterns = [] }) => patterns.map((pattern) => ({ key, pattern })));
}

const isSettled = (verdicts: Judged[]): boolean =>
  verdicts.some(({ action }) => action === "deny") || verdicts.every(({ action }) => action === "allow");

/** Judges a call, and asks once for all of it where a rule says so. Throws `PolicyDenial` unless it may go ahead. */
export async function permit(
  pending: PendingCall,
  accesses: Access[],
  requests: Pick<Requests, "ask">,
): Promise<Judged[]> {
  const { caller, tool, args, signal } = pending;
  const judgeAll = (): Judged[] =>
    accesses
      .map((access) => judge(caller.scope.policy, access))
      .filter(({ key, rule }) => !(tool.isMessaging && key === tool.name && rule?.key === "*"));
  const unlessDenied = (): Judged[] => {
    const verdicts = judgeAll();
    const denial = verdicts.find(({ action }) => action === "deny");
    if (denial) throw new PolicyDenial(denial, describe(denial));
    return verdicts;
  };
  const verdicts = unlessDenied();
  const asks = verdicts.filter(({ action }) => action === "ask");
  const [first] = asks;
  if (!first) return verdicts;

  if (pending.beforeAsking) await pending.beforeAsking();
  const diff = await tool.preview?.(args, caller);
  const request: Omit<ApprovalRequest, "id"> = {
    kind: "approval",
    agent: caller.id,
    agentName: caller.name,
    call: pending.key,
    tool: tool.name,
    arguments: args,
    subject: first.subject,
    // It goes to the journal and to whoever listens, as a result does.
    diff: diff && (await caller.workspace.secrets.redact(diff, caller, caller.env)),
    reason: [...new Set(asks.map(describe))].join(" "),
    part: first.part,
    needsPerson: asks.some(({ needsPerson }) => needsPerson),
    rules: rulesThatWouldAllow(asks),
  };
  const outcome = await requests.ask(request, signal, () => isSettled(judgeAll()));
  signal.throwIfAborted();
  if (outcome.answer?.decision === "no") throw new PolicyDenial(first, whyNot(outcome, first));
  // The rules may have changed while it waited, and an approval never beats a deny.
  return unlessDenied();
}
