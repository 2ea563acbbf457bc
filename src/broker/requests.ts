import { onAbort } from "../base/async.js";
import { messageOf, RetinueError } from "../base/errors.js";
import type { Recorder } from "../journal/recorder.js";
import type { Answer, Approval, ApprovalRequest, Question, Request } from "../protocol/calls.js";
import type { EventOf } from "../protocol/events.js";

/** Who answers when a rule says "ask". With none of these set, an ask is a refusal. */
export interface Answerers {
  /** Approves whatever does not need a person. */
  yes?: boolean;
  /** Requests stay open until `Run.answer` is called. */
  interactive?: boolean;
  /** The signal aborts when the request is withdrawn. */
  onApproval?(request: ApprovalRequest, signal: AbortSignal): Approval | Promise<Approval>;
  onQuestion?(question: Question, signal: AbortSignal): string | Promise<string>;
}

export type RequestOutcome = Pick<EventOf<"request_closed">, "answer" | "by">;

interface OpenRequest {
  request: Request;
  /** Whether the rules now settle it without an answer. */
  isMoot(): boolean;
  close(outcome: RequestOutcome): void;
}

const GRANTS = new Set(["once", "always", "save"]);

/** A run's queue of approvals and questions, which any front end can answer. */
export class Requests {
  readonly #open = new Map<number, OpenRequest>();

  constructor(
    private readonly recorder: Recorder,
    private readonly answerers: Answerers,
    private readonly allow: (rules: ApprovalRequest["rules"], save: boolean) => void,
  ) {}

  ask(
    unnumbered: Omit<ApprovalRequest, "id"> | Omit<Question, "id">,
    signal: AbortSignal,
    isMoot = (): boolean => false,
  ): Promise<RequestOutcome> {
    const request = { ...unnumbered, id: this.recorder.state.lastRequestId + 1 };
    const { id, agent } = request;
    const withdrawn = new AbortController();
    return new Promise((resolve) => {
      let stopListening = (): void => {};
      const close = (outcome: RequestOutcome): void => {
        if (!this.#open.delete(id)) return;
        stopListening();
        this.recorder.record({ type: "request_closed", agent, id, ...outcome });
        if (outcome.by !== "person") withdrawn.abort();
        resolve(outcome);
      };
      this.#open.set(id, { request, isMoot, close });
      this.recorder.record({ type: "request_opened", agent, request });
      stopListening = onAbort(signal, () => close({ by: "nobody" }));
      if (this.#open.has(id)) this.#offer(request, withdrawn.signal, close);
    });
  }

  /** An answer that comes after its request was closed is dropped. */
  answer(id: number, answer: Answer): void {
    const open = this.#open.get(id);
    if (!open) return;
    const { request } = open;
    const decision = answer?.decision;
    if (decision !== "no" && !(request.kind === "question" ? decision === "reply" : GRANTS.has(decision))) {
      const choices = request.kind === "question" ? '"reply"' : '"once", "always", "save"';
      throw new RetinueError("invalid_input", `The decision must be ${choices} or "no".`);
    }
    open.close({ answer, by: "person" });
    if (request.kind === "approval" && (decision === "always" || decision === "save") && request.rules.length > 0) {
      this.allow(request.rules, decision === "save");
      this.judgeAgain();
    }
  }

  judgeAgain(): void {
    for (const open of this.#open.values()) if (open.isMoot()) open.close({ by: "rule" });
  }

  #offer(request: Request, signal: AbortSignal, close: OpenRequest["close"]): void {
    const { yes, interactive, onApproval, onQuestion } = this.answerers;
    const answerWith = async (callback: () => Answer | Promise<Answer>): Promise<void> => {
      try {
        this.answer(request.id, await callback());
      } catch (error) {
        close({ by: "nobody", answer: { decision: "no", reason: `Asking failed: ${messageOf(error)}` } });
      }
    };
    if (request.kind === "approval" && yes && !request.needsPerson)
      close({ by: "--yes", answer: { decision: "once" } });
    else if (request.kind === "approval" && onApproval) void answerWith(() => onApproval(request, signal));
    else if (request.kind === "question" && onQuestion) {
      void answerWith(async () => ({ decision: "reply", text: String(await onQuestion(request, signal)) }));
    } else if (!interactive) close({ by: "nobody", answer: { decision: "no" } });
  }
}
