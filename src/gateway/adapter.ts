// The seam between the gateway and a provider's protocol. Addresses, headers, bodies and events all lie behind it.
import type { Agent } from "node:http";
import type { Environment } from "../config/settings.js";
import type { AssistantMessage } from "../protocol/messages.js";
import type { Quirks } from "./quirks.js";
import type { Listeners, Prompt, SessionOptions } from "./session.js";
import type { Exchange, Route } from "./transport.js";

export const BYTES_PER_TOKEN = 4;

/** What an adapter is made from. */
export interface Endpoint {
  providerName: string;
  url: URL;
  key?: string;
  headers?: Record<string, string>;
  env: Environment;
  agent: Agent;
}

/** Speaks one protocol to one provider. It makes single attempts, and throws a `Fault` for whatever the server refuses. */
export interface Adapter {
  encoder(options: SessionOptions, quirks: Quirks): Encoder;
  /** Sends the exchange's body, which one of its encoders made. Resolves once the server has accepted it. */
  send(exchange: Exchange): Promise<void>;
  read(exchange: Exchange, listeners: Listeners): Promise<Draft>;
  /** All that the server offers, for a person to choose from. */
  listModels(exchange: Exchange): Promise<ListedModel[]>;
  /** Where that list is, for the look-ups that the gateway makes while agents work. */
  listRoute(): Promise<Route>;
}

/** Makes the requests of one session under one set of quirks. What it keeps between them is only a cache. */
export interface Encoder {
  /** The output limit that its requests ask for. */
  readonly maxOutput: number | undefined;
  /** Whether its requests ask the provider to cache their start. */
  readonly marksCache: boolean;
  /** Takes the first `count` messages. */
  encode(prompt: Prompt, count: number): { pieces: Buffer[]; estimatedTokens: number };
  /** Stands for the system prompt, tools and messages of the latest request, to which signed reasoning is bound. */
  prefix(): string;
}

/** A reply as the server sent it. Its calls may lack ids or arguments. */
export interface Draft extends Omit<AssistantMessage, "role"> {
  finish?: string;
  /** `input` includes those read from the cache, and those written to it. */
  tokens?: { input?: number; output?: number; cached?: number; cacheWrite?: number };
  /** What the server says that it charged. */
  cost?: number;
  /** Whether `carry` holds reasoning that is valid only after the very prefix that led to it. */
  isBound?: boolean;
  /** Reasoning that was cut from the start of the text, with its tags. */
  thought?: string;
  /** Whether the reply bears Ollama's mark. */
  isOllama?: boolean;
}

export interface ListedModel {
  id?: string;
  contextWindow?: number;
}

/** What the gateway keeps in a message's or a call's `carry`. */
export type Carry = {
  origin: string;
  data?: Record<string, unknown>;
  /** `data` goes back only after this prefix. */
  prefix?: string;
  thought?: string;
};

/** Names a model and its protocol. A message's `carry` goes back only to where it came from. */
export const originOf = ({ provider, providerName, model }: SessionOptions["target"]): string =>
  `${provider.api} ${providerName}/${model}`;
