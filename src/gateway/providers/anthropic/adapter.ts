// Anthropic's Messages API. Its SDK only checks the tests' server: importing it would add 58 ms to each start.
import type { Adapter, Endpoint } from "../../adapter.js";
import { listedModelsIn } from "../../listing.js";
import { readReply } from "../../stream.js";
import type { Route } from "../../transport.js";
import { BodyEncoder } from "../encoder.js";
import { formatFor } from "./format.js";
import { MessagesReader } from "./reader.js";

const VERSION = "2023-06-01";
const LARGEST_PAGE = "1000";

function routeOf({ url: base, key, headers = {}, env }: Endpoint, method: string, path: string): Route {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/*$/, path);
  const isToken = key === env.ANTHROPIC_AUTH_TOKEN?.trim();
  const own = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  return {
    url,
    method,
    headers: {
      "anthropic-version": VERSION,
      "user-agent": "retinue",
      ...(method === "POST" && { "content-type": "application/json" }),
      ...(key && (isToken ? { authorization: `Bearer ${key}` } : { "x-api-key": key })),
      ...Object.fromEntries(own),
    },
  };
}

export async function connect(endpoint: Endpoint): Promise<Adapter> {
  const route = routeOf(endpoint, "POST", "/messages");
  const listRoute = routeOf(endpoint, "GET", "/models");
  listRoute.url.searchParams.set("limit", LARGEST_PAGE);
  return {
    encoder: (options, quirks) => new BodyEncoder(formatFor(options, quirks), options, quirks),
    send: (exchange) => exchange.send(route, endpoint.agent),
    read: (exchange, listeners) => readReply(exchange, new MessagesReader(listeners)),
    listModels: async (exchange) => listedModelsIn(await exchange.json(listRoute, endpoint.agent)),
    listRoute: async () => listRoute,
  };
}
