import type { ModelTarget } from "../config/settings.js";
import type { ModelFailure } from "../protocol/messages.js";
import type { Completion, ModelRequest, ModelSession } from "./session.js";

/** How long a model that failed is left alone. */
const REST_MS = 5 * 60_000;

export const isOutage = ({ kind }: ModelFailure): boolean =>
  kind === "unavailable" || kind === "rate_limit" || kind === "quota";

export const isUnknownModel = ({ kind, message }: ModelFailure): boolean =>
  kind === "rejected" && /answered (404|4\d\d .*\bmodel)/i.test(message);

export interface Standby {
  target: ModelTarget;
  open(): ModelSession;
  takesOverAfter(failure: ModelFailure): boolean;
  /** Shared by the sessions of the first model, so that each need not find out for itself. */
  rest: { until: number; reason: string };
}

/** Asks a second model while the first cannot answer. */
export class FallbackSession implements ModelSession {
  #second: ModelSession | undefined;

  constructor(
    private readonly first: ModelSession,
    private readonly standby: Standby,
  ) {}

  get #isResting(): boolean {
    return performance.now() < this.standby.rest.until;
  }

  get #standbySession(): ModelSession {
    this.#second ??= this.standby.open();
    return this.#second;
  }

  get contextWindow(): number {
    return (this.#isResting ? this.#standbySession : this.first).contextWindow;
  }

  async complete(request: ModelRequest): Promise<Completion> {
    const { target, rest, takesOverAfter } = this.standby;
    if (!this.#isResting) {
      const completion = await this.first.complete(request);
      if ("reply" in completion || !takesOverAfter(completion.failure)) return completion;
      if (!this.#isResting)
        Object.assign(rest, { until: performance.now() + REST_MS, reason: completion.failure.message });
      request.onWait?.(`${target.label} takes over`, 0);
    }
    request.onNotice?.(`${target.label} answers in place of another model for now. ${rest.reason}`);
    const completion = await this.#standbySession.complete(request);
    if ("reply" in completion) return { model: target.label, ...completion };
    const { kind, message } = completion.failure;
    if (kind === "aborted" || kind === "context_overflow") return completion;
    rest.until = 0;
    return { failure: { kind, message: `${rest.reason} ${message}` } };
  }
}
