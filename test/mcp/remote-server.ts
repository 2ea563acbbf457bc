import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { tool } from "./support.js";

/**
 * A server on `/mcp`, or with `sse` on the older transport alone. With `oauth` it is also its own authorization server,
 * whose refresh tokens are good for one use.
 */
export async function remoteServer({ sse = false, oauth = false } = {}) {
  const state = { issued: 0, valid: "", refresh: "", registrations: 0, stream: undefined };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    const body = await text(request);
    const json = (value, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (pathname.includes("oauth-protected-resource")) return json({ resource: url, authorization_servers: [origin] });
    if (pathname.includes("oauth-authorization-server")) {
      const endpoints = ["authorization", "token", "registration"].map((name) => [
        `${name}_endpoint`,
        `${origin}/${name}`,
      ]);
      const supported = { response_types_supported: ["code"], code_challenge_methods_supported: ["S256"] };
      return json({ issuer: origin, ...Object.fromEntries(endpoints), ...supported });
    }
    if (pathname === "/registration")
      return json({ ...JSON.parse(body), client_id: `client-${++state.registrations}` }, 201);
    if (pathname === "/authorization") {
      const location = `${searchParams.get("redirect_uri")}?code=granted&state=${searchParams.get("state")}`;
      return response.writeHead(302, { location }).end();
    }
    if (pathname === "/token") {
      const form = new URLSearchParams(body);
      if (form.get("code") !== "granted" && form.get("refresh_token") !== state.refresh)
        return json({ error: "invalid_grant" }, 400);
      state.valid = `access-0123456789-${++state.issued}`;
      state.refresh = `refresh-0123456789-${state.issued}`;
      return json({ access_token: state.valid, refresh_token: state.refresh, token_type: "Bearer" });
    }
    if (oauth && request.headers.authorization !== `Bearer ${state.valid}`) return response.writeHead(401).end();
    if (sse && request.method === "GET") {
      state.stream = response.writeHead(200, { "content-type": "text/event-stream" });
      return response.write("event: endpoint\ndata: /messages\n\n");
    }
    if (request.method !== "POST" || (sse && pathname !== "/messages")) return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "docs", version: "1" } },
      "tools/list": { tools: [tool("get", { readOnlyHint: true })] },
      "tools/call": { content: [{ type: "text", text: `sent ${request.headers.authorization}` }] },
    }[method];
    if (id !== undefined && !sse) return json({ jsonrpc: "2.0", id, result });
    if (id !== undefined) state.stream.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
    response.writeHead(202).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const url = `${origin}/mcp`;
  return { url, state };
}
