import type { Agent } from "node:http";
import { oneLine } from "../base/text.js";
import type { Environment, ProviderSettings } from "../config/settings.js";
import type { Adapter, Endpoint, ListedModel } from "./adapter.js";
import { WarmPrefixes } from "./caching.js";
import type { Standby } from "./fallback.js";
import { Fault } from "./faults.js";
import { Throttle } from "./limits.js";
import { listedModelsIn } from "./listing.js";
import { QUIRKS, type Quirks } from "./quirks.js";
import type { SharedLimit } from "./session.js";
import { agentFor, Exchange } from "./transport.js";

/** What has been learned of one model. */
export interface ModelFacts {
  quirks: Quirks;
  listedWindow?: number;
  /** The window that an overflow error named. */
  enforcedWindow?: number;
  /** The window that Ollama runs the model with, past which it cuts. Set once it has been asked for. */
  runningWindow?: Promise<number | undefined>;
  /** While the model is down, or unknown to the server, another may answer for it. */
  outage: Standby["rest"];
  absence: Standby["rest"];
}

/** Each protocol loads on first use. */
const ADAPTERS: Record<ProviderSettings["api"], () => Promise<{ connect(endpoint: Endpoint): Promise<Adapter> }>> = {
  chat: () => import("./providers/chat/adapter.js"),
  responses: () => import("./providers/responses/adapter.js"),
  anthropic: () => import("./providers/anthropic/adapter.js"),
};

const LISTING_SECONDS = 10;
/** Anything shorter is a placeholder, and hiding it would garble messages. */
const SHORTEST_SECRET = 6;

/** What all sessions to one provider share: connections, the rate limit, and what is known of its models. */
export class Provider {
  readonly throttle: Throttle;
  readonly prefixes = new WarmPrefixes();
  readonly #key: string | undefined;
  readonly #facts = new Map<string, ModelFacts>();
  #agent: Agent | undefined;
  #adapter: Promise<Adapter> | undefined;
  #listing: Promise<ListedModel[]> | undefined;

  constructor(
    private readonly name: string,
    private readonly settings: ProviderSettings,
    private readonly env: Environment,
    private readonly closing: AbortSignal,
    sharedLimit?: SharedLimit,
  ) {
    this.throttle = new Throttle(name, closing, sharedLimit);
    this.#key = (settings.api_key_env && env[settings.api_key_env]?.trim()) || undefined;
    closing.addEventListener("abort", () => this.#agent?.destroy());
  }

  connect(): Promise<Adapter> {
    this.#adapter ??= this.#connect();
    return this.#adapter;
  }

  async #connect(): Promise<Adapter> {
    const { env, settings } = this;
    const key = this.#key;
    if (!settings.base_url) throw new Fault("rejected", "has no address", { remedy: "Set the provider's base_url." });
    if (settings.api_key_env && !key) throw new Fault("auth", "needs a key, and none is set");
    if (key && /[^ -~]/.test(key)) throw new Fault("auth", "cannot be sent a key with line breaks or odd characters");
    const unknown = Object.keys(settings.quirks ?? {}).find((name) => !QUIRKS.includes(name));
    if (unknown) {
      const remedy = `Choose from: ${QUIRKS.join(", ")}.`;
      throw new Fault("rejected", `is configured with an unknown quirk, "${unknown}"`, { remedy });
    }
    const url = new URL(settings.base_url);
    const [{ connect }, agent] = await Promise.all([ADAPTERS[settings.api](), agentFor(url, env)]);
    this.#agent = agent;
    return connect({ providerName: this.name, url, key, headers: settings.headers, env, agent });
  }

  factsOf(model: string): ModelFacts {
    const facts = this.#facts.get(model) ?? {
      quirks: {},
      outage: { until: 0, reason: "" },
      absence: { until: 0, reason: "" },
    };
    this.#facts.set(model, facts);
    return facts;
  }

  /** Notes the window that the server lists for a model, if it does. The list is fetched once. */
  async learnWindow(model: string): Promise<void> {
    this.#listing ??= this.#lookUp();
    const models = await this.#listing;
    // A server with one model answers to any name.
    const listed = models.length === 1 ? models[0] : models.find((entry) => entry.id === model);
    this.factsOf(model).listedWindow = listed?.contextWindow;
  }

  /** The window of a model that Ollama has loaded. Other servers give nothing. */
  async runningWindow(model: string): Promise<number | undefined> {
    const running = await this.#lookUp((url) => new URL(url.href.replace(/(\/v1)?\/models(\?|$)/, "/api/ps$2")));
    return running.find(({ id }) => id === model || id === `${model}:latest`)?.contextWindow;
  }

  listModels(): Promise<ListedModel[]> {
    return this.#briefly((adapter, exchange) => adapter.listModels(exchange));
  }

  /** For use while agents work, so it loads nothing more, and a failure is an empty list. */
  #lookUp(move = (url: URL) => url): Promise<ListedModel[]> {
    return this.#briefly(async (adapter, exchange) => {
      const route = await adapter.listRoute();
      return listedModelsIn(await exchange.json({ ...route, url: move(route.url) }, this.#agent as Agent));
    }).catch(() => []);
  }

  async #briefly<Result>(ask: (adapter: Adapter, exchange: Exchange) => Promise<Result>): Promise<Result> {
    const adapter = await this.connect();
    const exchange = new Exchange([], LISTING_SECONDS, [this.closing]);
    try {
      return await ask(adapter, exchange);
    } finally {
      exchange.close();
    }
  }

  /** A fault in one line, with no secret in it. */
  describe(fault: Fault): string {
    const { base_url, headers = {} } = this.settings;
    const address = base_url.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/, "");
    const headerValues = Object.values(headers).flatMap((value) => [value, value.replace(/^\w+ /, "")]);
    const query = new URLSearchParams(/\?(.*)/.exec(base_url)?.[1]);
    let what = fault.message;
    for (const secret of [this.#key ?? "", ...headerValues, ...query.values()]) {
      if (secret.length >= SHORTEST_SECRET) what = what.replaceAll(secret, "[hidden]");
    }
    return `${this.name} (${address}) ${oneLine(what, 600)}`;
  }

  /** A fault and its remedy, as sentences. */
  explain(fault: Fault, attempts = 1): string {
    const cause = `${this.describe(fault).replace(/\.$/, "")}${attempts > 1 ? ` (${attempts} attempts)` : ""}.`;
    return [cause, this.#remedyFor(fault)].filter(Boolean).join(" ");
  }

  #remedyFor({ kind, remedy }: Fault): string | undefined {
    const variable = this.settings.api_key_env;
    if (remedy) return remedy;
    if (kind === "auth" && variable) return `Check the key in ${variable}.`;
    if (kind === "auth") {
      return "No key was sent: set the provider's api_key_env, or OPENAI_API_KEY for OPENAI_BASE_URL.";
    }
    if (kind === "quota") return "The quota is used up: add credit or wait for it to renew, then resume.";
    if (kind === "rate_limit") return "Lower max_threads, or set the provider's requests_per_minute.";
    return undefined;
  }
}
