// HTTP without fetch, whose web streams cost more than the rest of a request and whose timeouts cannot be lifted.
import type { Agent, ClientRequest, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { onAbort, timerFor } from "../base/async.js";
import { messageOf } from "../base/errors.js";
import type { Environment } from "../config/settings.js";
import { connectionFault, Fault, isDropped, responseFault } from "./faults.js";
import { parseJson } from "./json.js";

// Importing node:http as a module would evaluate its lazy exports, which load undici on Node 22.
const builtin = (url: URL) => process.getBuiltinModule(url.protocol === "https:" ? "node:https" : "node:http");

const CONNECT_MS = 20_000;
const MAX_REDIRECTS = 3;
const MAX_ERROR_CHARACTERS = 100_000;
const MAX_JSON_CHARACTERS = 8_000_000;
/** By default only 256 idle connections are kept, and further agents would connect anew for each request. */
const KEEP_ALL = { keepAlive: true, maxFreeSockets: Number.POSITIVE_INFINITY };

export interface Route {
  url: URL;
  method: string;
  headers: OutgoingHttpHeaders;
}

export async function agentFor(url: URL, env: Environment): Promise<Agent> {
  const mayProxy = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name));
  const proxied = mayProxy && (await (await import("./proxy.js")).proxyAgentFor(url, env, KEEP_ALL));
  return proxied || new (builtin(url).Agent)(KEEP_ALL);
}

/** One request and its response, ended by an abort or by silence. Its owner must `close` it. */
export class Exchange {
  readonly #silence: NodeJS.Timeout;
  readonly #stopListening: (() => void)[];
  #request: ClientRequest | undefined;
  #response: IncomingMessage | undefined;
  #failure: Error | undefined;
  #reject: ((error: Error) => void) | undefined;

  constructor(
    private readonly pieces: readonly Buffer[],
    idleSeconds: number,
    signals: readonly AbortSignal[],
  ) {
    const remedy = "If the model is only slow, raise the provider's idle_timeout_seconds.";
    const giveUp = () => this.#fail(new Fault("unavailable", `was silent for ${idleSeconds} s`, { remedy }));
    this.#silence = timerFor(idleSeconds * 1000, giveUp);
    const abort = () => this.#fail(new Fault("aborted", "was not waited for"));
    this.#stopListening = signals.map((signal) => onAbort(signal, abort));
  }

  /** Resolves once a successful response's head has come. Anything else is a `Fault`. */
  async send(route: Route, agent: Agent): Promise<void> {
    const { statusCode = 0, headers } = await this.#follow(route, agent).catch((error) => {
      throw error instanceof Fault ? error : connectionFault(error);
    });
    if (statusCode >= 300)
      throw responseFault(statusCode, await this.text(MAX_ERROR_CHARACTERS).catch(messageOf), headers);
  }

  /** Redirects are followed within the origin only, as the key goes along. */
  async #follow({ url, method, headers }: Route, agent: Agent): Promise<IncomingMessage> {
    const length = this.pieces.reduce((sum, piece) => sum + piece.length, 0);
    const options = { method, agent, headers: length > 0 ? { ...headers, "content-length": length } : headers };
    for (let redirects = 0; ; ) {
      const response = await this.#start(url, options).catch((error) => {
        // The server may have closed a kept connection just as it was taken up again, which is no fault.
        if (!this.#request?.reusedSocket || !isDropped(error)) throw error;
        return this.#start(url, options);
      });
      const { statusCode = 0, headers } = response;
      if (statusCode < 300 || statusCode >= 400 || !headers.location) return response;
      response.destroy();
      const next = new URL(headers.location, url);
      if (next.origin !== url.origin || ++redirects > MAX_REDIRECTS) {
        const remedy = "If you trust that address, make it the provider's base URL.";
        throw new Fault("rejected", `redirects to ${next.origin}${next.pathname}`, { remedy });
      }
      url = next;
    }
  }

  #start(url: URL, options: object): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      this.#reject = reject;
      const request = builtin(url).request(url, options, (response) => {
        this.#response = response;
        resolve(response);
      });
      this.#request = request;
      request.on("error", reject);
      request.once("socket", (socket) => {
        if (!socket.connecting) return;
        const timer = setTimeout(() => request.destroy(new Error("no connection was made")), CONNECT_MS).unref();
        socket.once("connect", () => clearTimeout(timer));
      });
      for (const piece of this.pieces) request.write(piece);
      request.end();
    });
  }

  /** Passes on the body until it ends or `onText` returns true. */
  read(onText: (text: string) => boolean): Promise<void> {
    const response = this.#response as IncomingMessage;
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      this.#reject = reject;
      const onData = (text: string): void => {
        try {
          if (!onText(text)) return;
          response.off("data", onData);
          resolve();
        } catch (error) {
          response.off("data", onData);
          this.#fail(error as Error);
        }
      };
      const onClose = () =>
        response.readableEnded ? resolve() : reject(new Fault("unavailable", "dropped the connection mid-reply"));
      if (response.destroyed) return onClose();
      response.setEncoding("utf8").on("data", onData).on("close", onClose);
    });
  }

  /** The body, or about `limit` characters of it. */
  async text(limit: number): Promise<string> {
    let body = "";
    await this.read((text) => {
      body += text;
      return body.length > limit;
    });
    return body;
  }

  /** Sends the request, and gives the body's value, or nothing if it is not JSON. */
  async json(route: Route, agent: Agent): Promise<unknown> {
    await this.send(route, agent);
    return parseJson(await this.text(MAX_JSON_CHARACTERS));
  }

  /** Starts the wait for silence again. */
  heard(): void {
    this.#silence.refresh();
  }

  close(): void {
    clearTimeout(this.#silence);
    for (const stop of this.#stopListening) stop();
    const response = this.#response;
    if (!response || response.resume().complete || response.destroyed) return;
    // The last bytes usually follow at once, and then the connection can be used again.
    const timer = setTimeout(() => response.destroy(), 1000).unref();
    response.once("close", () => clearTimeout(timer));
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.#reject?.(error);
    this.#request?.destroy();
  }
}
