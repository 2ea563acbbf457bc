// The seam between the gateway and a provider's protocol. Addresses, headers, bodies and events all lie behind it.
import type { Agent } from "node:http";
import type { Environment } from "../config/settings.js";
import type { AssistantMessage } from "../protocol/messages.js";
import type { Quirks } from "./quirks.js";
import type { Listeners, Prompt, SessionOptions } from "./session.js";
import type { Exchange } from "./transport.js";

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
  listModels(exchange: Exchange): Promise<ListedModel[]>;
}

/** Makes the requests of one session under one set of quirks. What it keeps between them is only a cache. */
export interface Encoder {
  /** The output limit that its requests ask for. */
  readonly maxOutput: number | undefined;
  /** Takes the first `count` messages. */
  encode(prompt: Prompt, count: number): { pieces: Buffer[]; estimatedTokens: number };
}

/** A reply as the server sent it. Its calls may lack ids or arguments. */
export interface Draft extends Omit<AssistantMessage, "role"> {
  finish?: string;
  tokens?: { input?: number; output?: number; cached?: number };
}

export interface ListedModel {
  id?: string;
  contextWindow?: number;
}

/** Names a model and its protocol. A message's `carry` goes back only to where it came from. */
export const originOf = ({ provider, providerName, model }: SessionOptions["target"]): string =>
  `${provider.api} ${providerName}/${model}`;
