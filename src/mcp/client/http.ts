import type { IncomingMessage } from "node:http";
import { ProtocolErrorCode, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { unlessAborted } from "../../base/async.js";
import { messageOf, systemCodeOf } from "../../base/errors.js";
import { Fetcher } from "../../gateway/fetcher.js";
import { MOST_MESSAGE_BYTES } from "../identity.js";
import type { HttpLaunch } from "./launch.js";
import type { Link, LinkListener } from "./link.js";
import type { Credentials } from "./oauth.js";

const endsAnEvent = (chunk: Buffer): boolean => chunk.includes("\n\n") || chunk.includes("\n\r\n");

export function openAddress(
  { url, headers, env }: HttpLaunch,
  overSse: boolean,
  credentials: Credentials | undefined,
  { heard, lost }: LinkListener,
): Link {
  const address = new URL(url);
  const fetcher = new Fetcher(env);

  async function* bodyOf(response: IncomingMessage, sent: unknown): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    try {
      for await (const chunk of response) {
        // A stream may last for the whole run, so its limit is for one event.
        bytes = endsAnEvent(chunk) ? chunk.length : bytes + chunk.length;
        if (bytes > MOST_MESSAGE_BYTES) throw new Error("it is too large");
        heard(chunk.length);
        yield chunk;
      }
    } catch (error) {
      // The SDK would leave this one call waiting for its time limit.
      const { id } = JSON.parse(String(sent ?? "{}"));
      const failure = { code: ProtocolErrorCode.InternalError, message: `Its reply broke off: ${messageOf(error)}` };
      if (id !== undefined) transport.onmessage?.({ jsonrpc: "2.0", id, error: failure });
    }
    // The older transport's session ends with its stream.
    if (overSse && !sent && response.statusCode === 200) lost("closed its event stream");
  }

  const fetch = (target: string | URL, init?: RequestInit): Promise<Response> =>
    fetcher
      .fetch(target, init, (response) => bodyOf(response, init?.body))
      .catch((error) => {
        if (systemCodeOf(error) === "ECONNREFUSED") lost(`refuses connections at ${address.host}`);
        throw error;
      });

  const options = { fetch, requestInit: { headers }, authProvider: credentials };
  const transport = new (overSse ? SSEClientTransport : StreamableHTTPClientTransport)(address, options);
  return {
    transport,
    async end(graceMs) {
      if (graceMs > 0 && "terminateSession" in transport)
        await unlessAborted(transport.terminateSession(), AbortSignal.abort(), graceMs).catch(() => {});
      await transport.close();
      await fetcher.close();
    },
  };
}
