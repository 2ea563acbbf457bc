import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { making, mcpToolsOf, tool } from "./support.js";

const GET = "mcp__docs__get";
const TOKEN = "a-token-0123456789";
const STREAM = { "content-type": "text/event-stream" };

/** Answers in plain JSON, and only to the token. */
async function httpServer() {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(request);
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(401).end();
    if (request.method !== "POST") return response.end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const { fault } = params.arguments ?? {};
    const sessions = requests.filter(({ headers }) => !headers["mcp-session-id"]).length;
    if (fault === "forget" && sessions === 1) return response.writeHead(404).end();
    if (fault === "drop") return response.writeHead(200, STREAM).write("data: {", () => response.destroy());
    if (fault === "endless") return pour(response.writeHead(200, STREAM));
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "docs", version: "1" } },
      "tools/list": { tools: [tool("get", { readOnlyHint: true, openWorldHint: false })] },
      "tools/call": { content: [{ type: "text", text: `sent ${request.headers.authorization}` }] },
    }[method];
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": "one" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  const pour = (response) => response.write("x".repeat(1e6), (error) => error || pour(response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { requests, close, url: `http://127.0.0.1:${server.address().port}/mcp` };
}

const withDocs = (scripts, docs) => harness(scripts, { env: { DOCS: TOKEN }, config: { mcp_servers: { docs } } });

test("the token and headers are sent, the token is kept from the model, and the session is ended", async () => {
  const { url, requests } = await httpServer();
  const settings = { url, bearer_token_env_var: "DOCS", headers: { "X-Team": `\${TEAM:-core}` } };
  const { run, model } = await withDocs({ lead: making([GET]) }, settings);
  await run();
  expect(model.toolResults("lead")).toEqual(["sent Bearer [retinue-redacted:token]"]);
  expect(requests.at(-1)).toMatchObject({ method: "DELETE", headers: { "x-team": "core", "mcp-session-id": "one" } });
});

test("a refused login and a closed port each cost one warning", async () => {
  const { url, close } = await httpServer();
  const { run, eventsOf } = await withDocs({ lead: [says("Done.")] }, { url });
  await run();
  close();
  await run();
  expect(eventsOf("notice").map(({ message }) => message)).toEqual([
    expect.stringContaining("HTTP 401; give it a token"),
    expect.stringContaining("refuses connections"),
  ]);
});

test.each(["drop", "endless"])("a reply that fails (%s) fails its own call alone", async (fault) => {
  const { url } = await httpServer();
  const { run, model } = await withDocs(
    { lead: [calls(GET, { fault }), ...making([GET])] },
    { url, bearer_token_env_var: "DOCS" },
  );
  await run();
  expect(model.toolResults("lead")).toEqual([expect.stringContaining("broke off"), expect.stringMatching(/^sent/)]);
});

test("a session that the server has forgotten is renewed", async () => {
  const { url } = await httpServer();
  const settings = { url, bearer_token_env_var: "DOCS" };
  const { run, model } = await withDocs({ lead: making([GET, { fault: "forget" }]) }, settings);
  await run();
  expect(model.toolResults("lead")).toEqual([expect.stringMatching(/^sent/)]);
});

test("a server is reached through the proxy that the environment names", async () => {
  const { url, requests } = await httpServer();
  const docs = { url: "http://docs.invalid/mcp", bearer_token_env_var: "DOCS" };
  const { run, model } = await harness(
    { lead: making([GET]) },
    { env: { DOCS: TOKEN, HTTP_PROXY: new URL(url).origin }, config: { mcp_servers: { docs } } },
  );
  await run();
  expect([requests[0].url, model.toolResults("lead")]).toEqual([docs.url, [expect.stringMatching(/^sent/)]]);
});

test("an offline agent contacts no HTTP server", async () => {
  const { url, requests } = await httpServer();
  const { delegate, model } = await withDocs({ worker: making([GET]) }, { url, bearer_token_env_var: "DOCS" });
  await delegate({ agent: "worker", offline: true });
  expect([mcpToolsOf(model, "worker"), requests]).toEqual([[], []]);
});
