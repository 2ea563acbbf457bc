import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../base/errors.js";
import { type Bill, PromptCache } from "./messages/cache.js";
import { readMessagesRequest } from "./messages/request.js";
import { type Api, readRequest, type ScriptedRequest } from "./request.js";
import { fails, type RawReply, raw, type Script, type Step } from "./steps.js";
import { encodeAnswer, outputTokensOf, tokensIn } from "./wire.js";

export interface ServerOptions {
  /** Added to the delay of every reply. */
  latencyMs?: number;
  /** In tokens of four bytes. A larger request gets the 400 that its API sends. */
  contextLimit?: number;
  /** `false` keeps no requests, so that memory stays level under load. */
  record?: boolean;
  /** What `GET /models` lists. */
  models?: { id: string; [field: string]: unknown }[];
  /** With it, a request that lacks this key gets a 401. */
  apiKey?: string;
}

export interface ScriptedServer {
  /** The base URL, ending in `/v1`. */
  readonly url: string;
  requests(role?: string): ScriptedRequest[];
  /** Also counts when requests are not recorded. */
  requestCount(role?: string): number;
  /** The texts of the tool results in the role's latest request. */
  toolResults(role: string): string[];
  /** The most requests that were open at one time. */
  peakConcurrent(role?: string): number;
  /** What the requests to the Messages API have cost so far. */
  bill(): Bill;
  /** Throws if a step was never used, a request had no step or was malformed, or a step threw. */
  assertScriptFinished(): void;
  close(): Promise<void>;
}

const MAX_PROBLEMS = 20;
const ROUTES: Record<string, Api> = {
  "/v1/chat/completions": "chat",
  "/v1/responses": "responses",
  "/v1/messages": "anthropic",
};

const isList = (script: Script | undefined): script is readonly Step[] => Array.isArray(script);

const overflow = (api: Api, limit: number, tokens: number): RawReply =>
  fails(400, {
    message:
      api === "anthropic"
        ? `prompt is too long: ${tokens} tokens > ${limit} maximum`
        : `This model's maximum context length is ${limit} tokens. However, your messages resulted in ${tokens} tokens. Please reduce the length of the messages.`,
    type: "invalid_request_error",
    param: "messages",
    code: "context_length_exceeded",
  });

/** Waits, but no longer than the client does. */
const pause = (ms: number, response: ServerResponse): Promise<void> =>
  new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      response.off("close", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    response.on("close", wake);
  });

async function send(reply: RawReply, response: ServerResponse, latencyMs = 0): Promise<void> {
  const delayMs = (reply.delayMs ?? 0) + latencyMs;
  if (delayMs > 0 && !response.closed) await pause(delayMs, response);
  reply.onStart?.();
  response.writeHead(reply.status ?? 200, { "content-type": "text/event-stream", ...reply.headers });
  let unsent = "";
  for (const chunk of reply.chunks) {
    if (response.closed) return;
    const text = typeof chunk === "string" ? chunk : `data: ${JSON.stringify(chunk)}\n\n`;
    if (reply.tokenDelayMs === undefined) unsent += text;
    else {
      response.write(text);
      await pause(reply.tokenDelayMs, response);
    }
  }
  if (reply.ending === "hang") response.write(unsent);
  else if (reply.ending === "cut") response.write(unsent, () => response.destroy());
  else response.end(unsent);
}

/** A server on loopback, for Chat Completions, Responses and Messages, that plays a script for each role; `*` serves every other role. */
export async function scriptedServer(
  scripts: Record<string, Script>,
  options: ServerOptions = {},
): Promise<ScriptedServer> {
  const recorded: ScriptedRequest[] = [];
  const cache = new PromptCache();
  const problems = new Set<string>();
  const usedSteps = new Set<string>();
  const traffic = new Map<string | undefined, { count: number; open: number; peak: number }>();

  function count(role: string | undefined, response: ServerResponse): void {
    const tally = traffic.get(role) ?? { count: 0, open: 0, peak: 0 };
    traffic.set(role, tally);
    tally.count++;
    tally.peak = Math.max(tally.peak, ++tally.open);
    response.once("close", () => tally.open--);
  }

  async function play(request: ScriptedRequest): Promise<RawReply> {
    const { role, turn } = request;
    const tokens = tokensIn(request.bytes);
    if (options.contextLimit && tokens > options.contextLimit)
      return overflow(request.api, options.contextLimit, tokens);
    const counted = request.api === "anthropic" ? cache.take(request.body) : undefined;
    const name = Object.hasOwn(scripts, role) ? role : "*";
    const script = scripts[name];
    let step = isList(script) ? script[turn] : script;
    if (isList(script) && step) usedSteps.add(`${name}\n${turn}`);
    while (typeof step === "function") step = await step(request);
    if (!step) throw new Error(`The script has no step ${turn + 1} for "${role}".`);
    if (step.kind === "raw") return step;
    const output = outputTokensOf(step);
    return { ...encodeAnswer(step, request, counted), onStart: () => counted?.begin(output) };
  }

  async function replyTo({ url = "", headers }: IncomingMessage, body: Buffer, response: ServerResponse) {
    const path = url.replace(/\?.*/, "");
    if (
      options.apiKey &&
      headers.authorization !== `Bearer ${options.apiKey}` &&
      headers["x-api-key"] !== options.apiKey
    ) {
      return fails(401, { message: "Incorrect API key provided.", code: "invalid_api_key" });
    }
    if (path === "/v1/models") {
      const list = { object: "list", data: options.models ?? [{ id: "scripted", object: "model" }] };
      return raw([JSON.stringify(list)], { headers: { "content-type": "application/json" } });
    }
    const api = ROUTES[path];
    if (!api) return fails(404, `There is nothing at ${path}.`);
    try {
      const request = api === "anthropic" ? readMessagesRequest(body, headers) : readRequest(api, body, headers);
      if (options.record !== false) recorded.push(request);
      count(undefined, response);
      count(request.role, response);
      return await play(request);
    } catch (error) {
      if (problems.size < MAX_PROBLEMS) problems.add(messageOf(error));
      return fails(400, { message: messageOf(error), type: "invalid_request_error" });
    }
  }

  const server = createServer({ keepAliveTimeout: 600_000, noDelay: true }, (incoming, response) => {
    const chunks: Buffer[] = [];
    incoming.on("data", (chunk) => chunks.push(chunk));
    incoming.on("end", () =>
      replyTo(incoming, Buffer.concat(chunks.splice(0)), response)
        .then((reply) => send(reply, response, options.latencyMs))
        .catch((error) => response.destroy(error)),
    );
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");

  const requests = (role?: string) => recorded.filter((request) => role === undefined || request.role === role);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    requestCount: (role) => traffic.get(role)?.count ?? 0,
    toolResults: (role) => (requests(role).at(-1)?.results ?? []).map((result) => result.text),
    peakConcurrent: (role) => traffic.get(role)?.peak ?? 0,
    bill: () => ({ ...cache.bill }),
    assertScriptFinished() {
      const unused = Object.entries(scripts).flatMap(([name, script]) =>
        (isList(script) ? script : []).flatMap((_, turn) =>
          usedSteps.has(`${name}\n${turn}`) ? [] : `Step ${turn + 1} for "${name}" was never used.`,
        ),
      );
      const all = [...problems, ...unused];
      if (all.length > 0) throw new Error(all.join("\n"));
    },
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
