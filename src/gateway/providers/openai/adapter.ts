// What Chat Completions and Responses have in common.
import type { Adapter, Endpoint } from "../../adapter.js";
import { listedModelsIn } from "../../listing.js";
import type { Quirks } from "../../quirks.js";
import type { Listeners, SessionOptions } from "../../session.js";
import { type ReplyReader, readReply } from "../../stream.js";
import { BodyEncoder } from "../encoder.js";
import type { Format } from "../format.js";
import { getThroughClient, routeOf } from "./client.js";

interface Protocol {
  path: string;
  formatFor(options: SessionOptions, quirks: Quirks): Format;
  reader(listeners: Listeners): ReplyReader;
}

export async function openAiAdapter({ path, formatFor, reader }: Protocol, endpoint: Endpoint): Promise<Adapter> {
  const route = await routeOf(endpoint, "post", path);
  return {
    encoder: (options, quirks) => new BodyEncoder(formatFor(options, quirks), options, quirks),
    send: (exchange) => exchange.send(route, endpoint.agent),
    read: (exchange, listeners) => readReply(exchange, reader(listeners)),
    listModels: async (exchange) => listedModelsIn(await getThroughClient(endpoint, exchange, "/models")),
    listRoute: () => routeOf(endpoint, "get", "/models"),
  };
}
