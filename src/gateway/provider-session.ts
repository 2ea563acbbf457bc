import type { Message, Reply } from "../protocol/messages.js";
import type { Adapter, Encoder } from "./adapter.js";
import { Fault, faultOf } from "./faults.js";
import { ReasoningFilter } from "./inline-reasoning.js";
import { Retries } from "./limits.js";
import type { ModelFacts, Provider } from "./provider.js";
import { correctionsFor, messagesBlamedBy, type Quirks } from "./quirks.js";
import { replyOf, WINDOW_FULL } from "./reply.js";
import type { Completion, ModelRequest, ModelSession, SessionOptions } from "./session.js";
import { type Judgement, PromptCounts } from "./silent-cuts.js";
import { Exchange } from "./transport.js";

const DEFAULT_WINDOW = 128_000;
/** A conversation that stays smaller than this fits any model, so the server is not asked for its window. */
const TOKENS_WORTH_A_LISTING = 3000;
const MAX_CORRECTIONS = 8;
/** How long a first request waits for a sibling's to fill the cache. */
const MOST_CACHE_WAIT_MS = 5000;
const LEAST_WINDOW = 2048;
/** Below this, the prompt and the tools leave an agent little room to work. */
const CRAMPED_WINDOW = 16_000;
const LARGER_WINDOW = "Give the model a larger window: for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more.";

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
  #refused: ReadonlySet<Message> | undefined;
  readonly #counts = new PromptCounts();

  constructor(
    private readonly provider: Provider,
    private readonly options: SessionOptions,
    private readonly closing: AbortSignal,
    private readonly isPatient: boolean,
  ) {
    this.#facts = provider.factsOf(options.target.model);
  }

  get #configuredWindow(): number | undefined {
    const { target } = this.options;
    return target.context_window ?? target.provider.context_window;
  }

  get contextWindow(): number {
    const { listedWindow, enforcedWindow } = this.#facts;
    const window =
      this.#configuredWindow ?? enforcedWindow ?? listedWindow ?? this.options.target.known?.window ?? DEFAULT_WINDOW;
    return Math.min(window, enforcedWindow ?? window);
  }

  async complete(asked: ModelRequest): Promise<Completion> {
    const request = { ...asked, count: asked.messages.length };
    const retries = new Retries(this.options.target.provider.max_retries, this.isPatient);
    try {
      return await this.#persist(await this.provider.connect(), request, retries);
    } catch (error) {
      const fault = faultOf(error);
      if (this.#isStopped(request) || fault.kind === "aborted") return ABORTED;
      const message = `The model ${this.options.target.label} failed: ${this.provider.explain(fault, retries.attempts)}`;
      return { failure: { kind: fault.kind, message } };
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
        if (corrections.length > 0) this.#keep(learned);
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

  #keep({ refused = this.#refused, ...ofModel }: Quirks): void {
    this.#refused = refused;
    this.#facts.quirks = { ...this.#facts.quirks, ...ofModel };
  }

  #newEncoder(adapter: Adapter, learned: Quirks): Encoder {
    return adapter.encoder(this.options, {
      refused: this.#refused,
      ...learned,
      ...this.options.target.provider.quirks,
    });
  }

  async #attempt(adapter: Adapter, encoder: Encoder, request: Counted): Promise<Reply> {
    const { target } = this.options;
    const { messages, count, tools, signal } = request;
    const { pieces, estimatedTokens } = encoder.encode(request, count);
    const prefix = encoder.marksCache ? this.provider.prefixes.use(target.model, request) : undefined;
    if (prefix?.written) await this.provider.throttle.waitFor(prefix.written, MOST_CACHE_WAIT_MS, signal);
    const exchange = new Exchange(pieces, target.provider.idle_timeout_seconds, [signal, this.closing]);
    try {
      await adapter.send(exchange);
      prefix?.done?.();
      if (!this.#askedWindow && !this.#configuredWindow && estimatedTokens > TOKENS_WORTH_A_LISTING) {
        this.#askedWindow = true;
        void this.provider.learnWindow(target.model);
      }
      const filter = new ReasoningFilter(request);
      const draft = await adapter.read(exchange, filter);
      filter.end();
      // Hosted models refuse what is too long.
      const counted = target.known
        ? undefined
        : this.#counts.judge({ messages, count, estimatedTokens }, draft.tokens?.input ?? 0);
      const mayBeCut =
        counted &&
        (counted.verdict !== "whole" || draft.isOllama || target.preset === "ollama" || this.#facts.runningWindow);
      if (mayBeCut) await this.#requireWholePrompt(counted, request);
      const reply = replyOf(draft, { target, tools, encoder, estimatedTokens });
      const filled = reply.usage.inputTokens + reply.usage.outputTokens;
      if (filled >= LEAST_WINDOW && WINDOW_FULL.test(draft.finish ?? "")) this.#facts.enforcedWindow = filled;
      return reply;
    } finally {
      prefix?.done?.();
      exchange.close();
    }
  }

  /** A reply to a prompt that the server cut is thrown away, as the overflow that it should have been. */
  async #requireWholePrompt({ verdict, expected }: Judgement, { onNotice, onWait }: ModelRequest): Promise<void> {
    const { model, label } = this.options.target;
    const facts = this.#facts;
    facts.runningWindow ??= this.provider.runningWindow(model);
    const running = await facts.runningWindow;
    if (running) {
      facts.enforcedWindow = Math.min(running, facts.enforcedWindow ?? running);
      if (running < CRAMPED_WINDOW)
        onNotice?.(`${label} runs with a window of only ${running} tokens. ${LARGER_WINDOW}`);
    }
    if (running ? expected < running : verdict !== "cut") return;
    const contextWindow = running ?? this.#counts.largest;
    const what = `cut a prompt of about ${Math.round(expected)} tokens to fit a window of ${running ? "" : "about "}${contextWindow}`;
    const fault = new Fault("context_overflow", what, { contextWindow, remedy: LARGER_WINDOW });
    if (!running)
      onNotice?.(
        `${label} drops what is past about ${contextWindow} tokens, so conversations are kept shorter. ${LARGER_WINDOW}`,
      );
    onWait?.(this.provider.describe(fault), 0);
    throw fault;
  }

  /** The first change that the refusal suggests and that makes the request a different one. */
  #correct(fault: Fault, adapter: Adapter, sent: CachedEncoder, request: Counted): Quirks | undefined {
    const { kind, status, refusal = "", contextWindow } = fault;
    const suggested: Quirks[] = [];
    // llama.cpp refuses with a 500.
    const refused = kind === "rejected" || (status === 500 && /not supported|must alternate/i.test(refusal));
    const blamed = refused ? messagesBlamedBy(refusal, request.messages) : [];
    if (blamed.length > 0) suggested.push({ refused: new Set([...(this.#refused ?? []), ...blamed]) });
    if (refused) suggested.push(...correctionsFor(refusal, sent.encoder.maxOutput));
    // Some servers count the output limit against the window, and then no shortening of the history is enough.
    if (contextWindow && (sent.encoder.maxOutput ?? 0) > contextWindow / 2) suggested.push({ no_output_limit: true });
    const bytesOf = (encoder: Encoder) => Buffer.concat(encoder.encode(request, request.count).pieces);
    return suggested.find(
      (change) => !bytesOf(this.#newEncoder(adapter, { ...sent.learned, ...change })).equals(bytesOf(sent.encoder)),
    );
  }
}
