import type { Agent, IncomingMessage } from "node:http";
import { onAbort } from "../base/async.js";
import type { Environment } from "../config/settings.js";
import { agentFor } from "./transport.js";

const WITHOUT_BODY = [202, 204, 205, 304];

/** Reads a body, and fails if it has more bytes than this. */
export const atMost = (most: number) =>
  async function* (response: IncomingMessage): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    for await (const chunk of response) {
      bytes += chunk.length;
      if (bytes > most) throw new Error("the reply is too large");
      yield chunk;
    }
  };

/** Requests over node:http, since `fetch` heeds no proxy setting and gives up on a call that is silent for five minutes. */
export class Fetcher {
  readonly #agents = new Map<string, Promise<Agent>>();

  constructor(private readonly env: Environment) {}

  /** `read` passes the body on, within its limits. Redirects are the caller's to follow. */
  async fetch(
    target: string | URL,
    { method, body, signal, headers }: RequestInit = {},
    read: (response: IncomingMessage) => AsyncIterable<Uint8Array>,
  ): Promise<Response> {
    const url = new URL(target);
    const opening = this.#agents.get(url.origin) ?? agentFor(url, this.env);
    this.#agents.set(url.origin, opening);
    const options = { method, agent: await opening, headers: Object.fromEntries(new Headers(headers)) };
    signal?.throwIfAborted();
    const { request } = process.getBuiltinModule(url.protocol === "https:" ? "node:https" : "node:http");
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(url, options, resolve).on("error", reject);
      const stopListening = onAbort(signal ?? undefined, () => sent.destroy());
      sent.on("close", stopListening).end(body?.toString());
    });
    const { statusCode: status = 500 } = response.on("error", () => {});
    const isEmpty = WITHOUT_BODY.includes(status);
    if (isEmpty) response.resume();
    const pairs = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
    return new Response(isEmpty ? null : read(response), { status, headers: pairs });
  }

  /** Ends every request. */
  async close(): Promise<void> {
    for (const agent of await Promise.allSettled(this.#agents.values()))
      if (agent.status === "fulfilled") agent.value.destroy();
  }
}
