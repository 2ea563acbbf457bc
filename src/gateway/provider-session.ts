import type { ModelFailure, Reply } from "../protocol/messages.js";
import type { Adapter, Encoder } from "./adapter.js";
import { type Fault, faultOf } from "./faults.js";
import { Retries } from "./limits.js";
import type { ModelFacts, Provider } from "./provider.js";
import { correctionsFor, type Quirks } from "./quirks.js";
import { replyOf } from "./reply.js";
import type { Completion, ModelRequest, ModelSession, SessionOptions } from "./session.js";
import { Exchange } from "./transport.js";

const DEFAULT_WINDOW = 128_000;
/** A conversation that stays smaller than this fits any model, so the server is not asked for its window. */
const TOKENS_WORTH_A_LISTING = 3000;
const MAX_CORRECTIONS = 8;

const ABORTED: Completion = { failure: { kind: "aborted", message: "The model request was stopped." } };

/** A request, with how many messages it had when it was made. */
type Counted = ModelRequest & { count: number };

interface CachedEncoder {
  /** The quirks that it was made with, apart from the configured ones. */
  learned: Quirks;
  encoder: Encoder;
}

/** Tries each request until it is answered, corrected, stopped or out of retries. */
export class ProviderSession implements ModelSession {
  readonly #facts: ModelFacts;
  #cache: CachedEncoder | undefined;
  #askedWindow = false;

  constructor(
    private readonly provider: Provider,
    private readonly options: SessionOptions,
    private readonly closing: AbortSignal,
  ) {
    this.#facts = provider.factsOf(options.target.model);
  }

  get #configuredWindow(): number | undefined {
    const { target } = this.options;
    return target.context_window ?? target.provider.context_window;
  }

  get contextWindow(): number {
    const { listedWindow, enforcedWindow } = this.#facts;
    const window = this.#configuredWindow ?? enforcedWindow ?? listedWindow ?? DEFAULT_WINDOW;
    return Math.min(window, enforcedWindow ?? window);
  }

  async complete(asked: ModelRequest): Promise<Completion> {
    const request = { ...asked, count: asked.messages.length };
    const retries = new Retries(this.options.target.provider.max_retries);
    try {
      return await this.#persist(await this.provider.connect(), request, retries);
    } catch (error) {
      const fault = faultOf(error);
      return this.#isStopped(request) || fault.kind === "aborted"
        ? ABORTED
        : { failure: this.#failure(fault, retries) };
    }
  }

  #isStopped({ signal }: ModelRequest): boolean {
    return signal.aborted || this.closing.aborted;
  }

  async #persist(adapter: Adapter, request: Counted, retries: Retries): Promise<Completion> {
    const { throttle } = this.provider;
    const facts = this.#facts;
    // Kept for the model only once a request with them has succeeded.
    const corrections: Quirks[] = [];
    for (;;) {
      await throttle.admit(this.options.target.provider.requests_per_minute, request);
      if (this.#isStopped(request) || request.mayStart?.() === false) return ABORTED;
      const learned = corrections.length > 0 ? Object.assign({}, facts.quirks, ...corrections) : facts.quirks;
      if (!this.#cache || this.#cache.learned !== learned) {
        this.#cache = { learned, encoder: this.#newEncoder(adapter, learned) };
      }
      const { encoder } = this.#cache;
      try {
        const reply = await this.#attempt(adapter, encoder, request);
        if (corrections.length > 0) facts.quirks = { ...facts.quirks, ...learned };
        throttle.served++;
        return { reply };
      } catch (error) {
        const fault = faultOf(error);
        if (this.#isStopped(request)) return ABORTED;
        facts.enforcedWindow = fault.contextWindow ?? facts.enforcedWindow;
        const correction =
          corrections.length < MAX_CORRECTIONS && this.#correct(fault, adapter, { learned, encoder }, request);
        if (correction) {
          corrections.push(correction);
          request.onWait?.(`${this.provider.describe(fault)} (corrected)`, 0);
          continue;
        }
        const { again, waitMs } = retries.after(fault, throttle.served);
        const holdsAll = waitMs > 0 && (fault.kind === "rate_limit" || fault.retryAfterMs !== undefined);
        if (holdsAll) throttle.hold(waitMs, this.provider.describe(fault));
        if (!again) throw fault;
        if (!holdsAll || !throttle.isHeld) await throttle.wait(this.provider.describe(fault), waitMs, request);
      }
    }
  }

  #newEncoder(adapter: Adapter, learned: Quirks): Encoder {
    return adapter.encoder(this.options, { ...learned, ...this.options.target.provider.quirks });
  }

  async #attempt(adapter: Adapter, encoder: Encoder, request: Counted): Promise<Reply> {
    const { target } = this.options;
    const { pieces, estimatedTokens } = encoder.encode(request, request.count);
    const exchange = new Exchange(pieces, target.provider.idle_timeout_seconds, [request.signal, this.closing]);
    try {
      await adapter.send(exchange);
      if (!this.#askedWindow && !this.#configuredWindow && estimatedTokens > TOKENS_WORTH_A_LISTING) {
        this.#askedWindow = true;
        void this.provider.learnWindow(target.model);
      }
      return replyOf(await adapter.read(exchange, request), target, estimatedTokens);
    } finally {
      exchange.close();
    }
  }

  /** The first change that the refusal suggests and that makes the request a different one. */
  #correct(fault: Fault, adapter: Adapter, sent: CachedEncoder, request: Counted): Quirks | undefined {
    const { kind, status, refusal = "", contextWindow } = fault;
    const suggested: Quirks[] = [];
    // llama.cpp refuses with a 500.
    const refused = kind === "rejected" || (status === 500 && /not supported|must alternate/i.test(refusal));
    if (refused) suggested.push(...correctionsFor(refusal, sent.encoder.maxOutput));
    // Some servers count the output limit against the window, and then no shortening of the history is enough.
    if (contextWindow && (sent.encoder.maxOutput ?? 0) > contextWindow / 2) suggested.push({ no_output_limit: true });
    const bytesOf = (encoder: Encoder) => Buffer.concat(encoder.encode(request, request.count).pieces);
    return suggested.find(
      (change) => !bytesOf(this.#newEncoder(adapter, { ...sent.learned, ...change })).equals(bytesOf(sent.encoder)),
    );
  }

  #failure(fault: Fault, { attempts }: Retries): ModelFailure {
    const tries = attempts > 1 ? ` (${attempts} attempts)` : "";
    const cause = `${this.provider.describe(fault).replace(/\.$/, "")}${tries}.`;
    const remedy = this.provider.remedyFor(fault);
    return {
      kind: fault.kind,
      message: `The model ${this.options.target.label} failed: ${cause}${remedy ? ` ${remedy}` : ""}`,
    };
  }
}
