import type { ModelFailure, Reply } from "../protocol/messages.js";
import type { Api } from "./api.js";
import { type Fault, faultOf } from "./faults.js";
import type { Connection, ModelFacts, Provider } from "./provider.js";
import { correctionsFor, type Quirks } from "./quirks.js";
import { replyOf } from "./reply.js";
import { BodyEncoder } from "./request-body.js";
import { Retries } from "./retries.js";
import type { Completion, ModelRequest, ModelSession, SessionOptions } from "./session.js";
import { readReply } from "./stream.js";
import { Exchange } from "./transport.js";

const DEFAULT_WINDOW = 128_000;
/** A conversation that stays smaller than this fits any model, so the server is not asked for its window. */
const TOKENS_WORTH_A_LISTING = 3000;
const MAX_CORRECTIONS = 8;

const ABORTED: Completion = { failure: { kind: "aborted", message: "The model request was stopped." } };

type Counted = ModelRequest & { count: number };

export class ProviderSession implements ModelSession {
  readonly #facts: ModelFacts;
  #encoder: { learned: Quirks; body: BodyEncoder } | undefined;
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

  async #persist(connection: Connection, request: Counted, retries: Retries): Promise<Completion> {
    const { throttle } = this.provider;
    const facts = this.#facts;
    // Kept for the model only once a request with them has succeeded.
    const corrections: Quirks[] = [];
    for (;;) {
      await throttle.admit(this.options.target.provider.requests_per_minute, request);
      if (this.#isStopped(request) || request.mayStart?.() === false) return ABORTED;
      const learned = corrections.length > 0 ? Object.assign({}, facts.quirks, ...corrections) : facts.quirks;
      if (!this.#encoder || this.#encoder.learned !== learned) {
        this.#encoder = { learned, body: this.#newEncoder(connection.api, learned) };
      }
      const encoder = this.#encoder.body;
      try {
        const reply = await this.#attempt(connection, encoder, request);
        if (corrections.length > 0) facts.quirks = { ...facts.quirks, ...learned };
        throttle.served++;
        return { reply };
      } catch (error) {
        const fault = faultOf(error);
        if (this.#isStopped(request)) return ABORTED;
        facts.enforcedWindow = fault.contextWindow ?? facts.enforcedWindow;
        const correction =
          corrections.length < MAX_CORRECTIONS && this.#correct(fault, connection.api, encoder, request);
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

  #newEncoder(api: Api, learned: Quirks): BodyEncoder {
    return new BodyEncoder(api, this.options, { ...learned, ...this.options.target.provider.quirks });
  }

  async #attempt({ api, client }: Connection, encoder: BodyEncoder, request: Counted): Promise<Reply> {
    const { provider, model, price } = this.options.target;
    const { pieces, estimatedTokens } = encoder.encode(request, request.count);
    const exchange = new Exchange(pieces, provider.idle_timeout_seconds, [request.signal, this.closing]);
    try {
      await client.post(api.path, { body: exchange }).asResponse();
      if (!this.#askedWindow && !this.#configuredWindow && estimatedTokens > TOKENS_WORTH_A_LISTING) {
        this.#askedWindow = true;
        void this.provider.learnWindow(model);
      }
      return replyOf(await readReply(exchange, api.reader(request)), encoder.origin, estimatedTokens, price);
    } finally {
      exchange.close();
    }
  }

  /** The first change that the refusal suggests and that makes the request a different one. */
  #correct(fault: Fault, api: Api, sent: BodyEncoder, request: Counted): Quirks | undefined {
    const { kind, status, refusal = "", contextWindow } = fault;
    const suggested: Quirks[] = [];
    // llama.cpp refuses with a 500.
    const refused = kind === "rejected" || (status === 500 && /not supported|must alternate/i.test(refusal));
    if (refused) suggested.push(...correctionsFor(refusal, sent.maxOutput));
    // Some servers count the output limit against the window, and then no shortening of the history is enough.
    if (contextWindow && (sent.maxOutput ?? 0) > contextWindow / 2) suggested.push({ no_output_limit: true });
    const bytesOf = (encoder: BodyEncoder) => Buffer.concat(encoder.encode(request, request.count).pieces);
    return suggested.find(
      (change) => !bytesOf(this.#newEncoder(api, { ...sent.quirks, ...change })).equals(bytesOf(sent)),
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
