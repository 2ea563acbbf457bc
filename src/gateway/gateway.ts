import { sharedController } from "../base/async.js";
import type { Environment, ModelTarget } from "../config/settings.js";
import type { ModelFailure } from "../protocol/messages.js";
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
    const provider = this.#providerOf(options.target);
    // The client loads while the actor's thread starts. A failure is reported by the first request.
    provider.connect().catch(() => {});
    return new ProviderSession(provider, options, this.#closing.signal);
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

  #providerOf({ providerName, provider: settings }: ModelTarget): Provider {
    const { base_url, api, api_key_env, headers, quirks } = settings;
    const identity = JSON.stringify([providerName, base_url, api, api_key_env, headers, quirks]);
    const provider =
      this.#providers.get(identity) ??
      new Provider(providerName, settings, this.env, this.#closing.signal, this.sharedLimit);
    this.#providers.set(identity, provider);
    return provider;
  }
}
