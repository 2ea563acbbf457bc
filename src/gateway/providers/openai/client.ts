// The `openai` client gives each path its address and headers, once, through its `fetch` option.
// Sending every request through it is too slow: docs/architecture.md has the reason.
import { type ClientOptions, OpenAI } from "openai/client";
import type { Endpoint } from "../../adapter.js";
import type { Exchange, Route } from "../../transport.js";

const POST_HEADERS = { "content-type": "application/json", accept: "text/event-stream, */*" };

function clientFor({ providerName, url, key, headers, env }: Endpoint, fetch: ClientOptions["fetch"]): OpenAI {
  const account = providerName === "openai" ? env : {};
  // No option turns this variable off, and its headers would go to every provider.
  const ambient = process.env.OPENAI_CUSTOM_HEADERS;
  delete process.env.OPENAI_CUSTOM_HEADERS;
  try {
    // Whatever is left undefined here, the client would take from process.env.
    return new OpenAI({
      baseURL: url.href.replace(/\/*([?#].*)?$/, ""),
      defaultQuery: Object.fromEntries(url.searchParams),
      defaultHeaders: { ...(key === undefined && { authorization: null }), ...headers },
      apiKey: key ?? "unused",
      adminAPIKey: null,
      organization: account.OPENAI_ORG_ID ?? null,
      project: account.OPENAI_PROJECT_ID ?? null,
      webhookSecret: null,
      logLevel: "off",
      maxRetries: 0,
      fetch,
    });
  } finally {
    if (ambient !== undefined) process.env.OPENAI_CUSTOM_HEADERS = ambient;
  }
}

function routeFrom(url: unknown, init: RequestInit | undefined): Route {
  const headers = [...new Headers(init?.headers)].filter(([name]) => !name.startsWith("x-stainless-"));
  return { url: new URL(String(url)), method: init?.method ?? "GET", headers: Object.fromEntries(headers) };
}

/** A whole request through the client. Its `fetch` is the gateway's transport, which knows the proxy and the faults. */
export async function getThroughClient(endpoint: Endpoint, exchange: Exchange, path: string): Promise<unknown> {
  const client = clientFor(endpoint, async (url, init) =>
    Response.json((await exchange.json(routeFrom(url, init), endpoint.agent)) ?? null),
  );
  return client.get(path).catch((error) => {
    throw error.cause ?? error;
  });
}

/** Where the client would send a request, and with what headers. Nothing is sent. */
export function routeOf(endpoint: Endpoint, method: "get" | "post", path: string): Promise<Route> {
  return new Promise((resolve, reject) => {
    const client = clientFor(endpoint, async (url, init) => {
      resolve(routeFrom(url, init));
      throw new Error("Only the route was wanted.");
    });
    client[method](path, { headers: method === "post" ? POST_HEADERS : {} }).catch(reject);
  });
}
