import { sharedController } from "../base/async.js";
import type { Environment, ModelTarget } from "../config/settings.js";
import type { ModelFailure } from "../protocol/messages.js";
import type { ListedModel } from "./adapter.js";
import { FallbackSession, isOutage, isUnknownModel } from "./fallback.js";
import { faultOf } from "./faults.js";
import { Provider } from "./provider.js";
import { ProviderSession } from "./provider-session.js";
import type { ModelSession, SessionOptions, SharedLimit } from "./session.js";

const PROBE_SECONDS = 60;

/** Makes every model request. It alone holds the keys. */
export class Gateway {
  readonly #providers = new Map<string, Provider>();
  readonly #closing = sharedController();

  constructor(
    private readonly env: Environment,
    private readonly sharedLimit?: SharedLimit,
  ) {}

  open(options: SessionOptions): ModelSession {
    const { target, fallback } = options;
    const provider = this.#providerOf(target);
    // The client loads while the actor's thread starts. A failure is reported by the first request.
    provider.connect().catch(() => {});
    const { outage, absence } = provider.factsOf(target.model);
    const hasFallback = fallback !== undefined && fallback.label !== target.label;
    let session: ModelSession = new ProviderSession(provider, options, this.#closing.signal, !hasFallback);
    const standby = (target: ModelTarget) => ({
      target,
      open: () => this.open({ ...options, target, fallback: undefined }),
    });
    if (target.ifUnknown)
      session = new FallbackSession(session, {
        ...standby(target.ifUnknown),
        takesOverAfter: isUnknownModel,
        rest: absence,
      });
    if (!hasFallback) return session;
    return new FallbackSession(session, { ...standby(fallback), takesOverAfter: isOutage, rest: outage });
  }

  /** What a provider's server offers, or why it did not say. */
  async listModels(at: Pick<ModelTarget, "providerName" | "provider">): Promise<ListedModel[] | string> {
    const provider = this.#providerOf(at);
    return provider.listModels().catch((error) => provider.explain(faultOf(error)));
  }

  /** Asks the model for one word, once: that alone shows that the address, the key and the name are right. */
  async probe(target: ModelTarget): Promise<ModelFailure | undefined> {
    const idle_timeout_seconds = Math.min(PROBE_SECONDS, target.provider.idle_timeout_seconds);
    const provider = { ...target.provider, max_retries: 0, idle_timeout_seconds };
    const answered = new AbortController();
    const completion = await this.open({ target: { ...target, provider } }).complete({
      system: "This is a connection check.",
      tools: [],
      messages: [{ role: "user", text: "Reply with OK." }],
      signal: answered.signal,
      onText: () => answered.abort(),
    });
    return "failure" in completion && !answered.signal.aborted ? completion.failure : undefined;
  }

  /** Ends every request, wait and connection. */
  close(): void {
    this.#closing.abort();
  }

  #providerOf({ providerName, provider: settings }: Pick<ModelTarget, "providerName" | "provider">): Provider {
    const { base_url, api, api_key_env, headers, quirks } = settings;
    const identity = JSON.stringify([providerName, base_url, api, api_key_env, headers, quirks]);
    const provider =
      this.#providers.get(identity) ??
      new Provider(providerName, settings, this.env, this.#closing.signal, this.sharedLimit);
    this.#providers.set(identity, provider);
    return provider;
  }
}
