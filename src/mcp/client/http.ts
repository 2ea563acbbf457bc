import type { IncomingMessage } from "node:http";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { unlessAborted } from "../../base/async.js";
import { messageOf, systemCodeOf } from "../../base/errors.js";
import { agentFor } from "../../gateway/transport.js";
import { MOST_MESSAGE_BYTES } from "../identity.js";
import type { HttpLaunch } from "./launch.js";
import type { Link, LinkListener } from "./link.js";

const WITHOUT_BODY = [202, 204, 205, 304];

/** Over node:http, since `fetch` heeds no proxy setting and gives up on a call that is silent for five minutes. */
export async function openAddress({ url, headers, env }: HttpLaunch, { heard, lost }: LinkListener): Promise<Link> {
  const address = new URL(url);
  const agent = await agentFor(address, env);

  async function* bodyOf(response: IncomingMessage, sent: string | undefined): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    try {
      for await (const chunk of response) {
        bytes += chunk.length;
        if (bytes > MOST_MESSAGE_BYTES) throw new Error("it is too large");
        heard(chunk.length);
        yield chunk;
      }
    } catch (error) {
      // The SDK would leave this one call waiting for its time limit.
      const { id } = JSON.parse(sent ?? "{}");
      const failure = { code: ErrorCode.InternalError, message: `Its reply broke off: ${messageOf(error)}` };
      if (id !== undefined) transport.onmessage?.({ jsonrpc: "2.0", id, error: failure });
    }
  }

  async function send(target: string | URL, { method, body, signal, ...init }: RequestInit = {}): Promise<Response> {
    signal?.throwIfAborted();
    const given = new Headers(init.headers);
    // Retinue has no use for the stream on which a server speaks unasked.
    if (method === "GET" && !given.has("last-event-id")) return new Response(null, { status: 405 });
    const { request } = process.getBuiltinModule(address.protocol === "https:" ? "node:https" : "node:http");
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(target, { method, agent, headers: Object.fromEntries(given) }, resolve)
        .on("error", (error) => {
          if (systemCodeOf(error) === "ECONNREFUSED") lost(`refuses connections at ${address.host}`);
          reject(error);
        })
        .end(body);
    });
    const { statusCode: status = 500 } = response;
    const isEmpty = WITHOUT_BODY.includes(status);
    if (isEmpty) response.resume();
    const pairs = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
    return new Response(isEmpty ? null : bodyOf(response, body as string | undefined), { status, headers: pairs });
  }

  const transport = new StreamableHTTPClientTransport(address, { fetch: send, requestInit: { headers } });
  return {
    transport,
    async end(graceMs) {
      if (graceMs > 0) await unlessAborted(transport.terminateSession(), AbortSignal.abort(), graceMs).catch(() => {});
      await transport.close();
      agent.destroy();
    },
  };
}
