import { getEventListeners, once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { proxyFor } from "../../src/gateway/proxy.js";
import { says } from "../../src/testing/index.js";
import { agentOn, HELLO, httpServer, KEY, listen, newGateway, serve, setUp, targetAt } from "./support.js";

const ONCE = { provider: { max_retries: 0 } };

test("each provider gets its own credentials, and nothing comes from the process's environment", async () => {
  for (const name of ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]) vi.stubEnv(`OPENAI_${name}`, "ambient");
  vi.stubEnv("OPENAI_CUSTOM_HEADERS", "x-extra: ambient\nauthorization: ambient");
  onTestFinished(() => vi.unstubAllEnvs());
  const model = await serve(says("ok"));
  const gateway = newGateway({ KEY: "key-a\r\n", OTHER: "key-b", OPENAI_ORG_ID: "org", OPENAI_PROJECT_ID: "project" });
  const providers = {
    openai: {},
    b: { api_key_env: "OTHER", headers: { "X-Team": "t" } },
    c: { api_key_env: undefined },
  };
  for (const [providerName, provider] of Object.entries(providers)) {
    await agentOn(gateway, targetAt(model.url, { providerName, provider })).turn();
  }
  const usual = /^(host|connection|accept|user-agent|content-.*)$/;
  const sent = model.requests().map(({ headers }) => Object.entries(headers).filter(([name]) => !usual.test(name)));
  expect(sent.map(Object.fromEntries)).toEqual([
    { authorization: "Bearer key-a", "openai-organization": "org", "openai-project": "project" },
    { authorization: "Bearer key-b", "x-team": "t" },
    {},
  ]);
  expect(process.env.OPENAI_CUSTOM_HEADERS).toBe("x-extra: ambient\nauthorization: ambient");
});

test.each([{}, { KEY: "secret-one\nsecret-two" }])(
  "the unusable key of %j is named by its variable alone",
  async (env) => {
    const model = await serve(says("ok"));
    const { failure } = await agentOn(newGateway(env), targetAt(model.url)).ask();
    expect(failure).toEqual({ kind: "auth", message: expect.stringContaining("Check the key in KEY.") });
    expect(failure.message).not.toContain("secret");
    expect(model.requestCount()).toBe(0);
  },
);

test("a query in the base URL is sent, and kept out of messages", async () => {
  const url = await httpServer((request, response) => response.writeHead(400).end(`No ${request.url}`));
  const { failure } = await agentOn(newGateway(), targetAt(`${url}/v1/?token=secret-token`)).ask();
  expect(failure.message).toContain("No /v1/chat/completions?token=[hidden]");
  expect(failure.message).not.toContain("secret");
});

test("a redirect is followed within the origin, and never to another", async () => {
  const elsewhere = await serve(says("ok"));
  const url = await httpServer((request, response) => {
    const locations = { old: "/new", away: `${elsewhere.url}/chat/completions`, loop: "/loop" };
    const location = locations[request.url.split("/")[1]];
    if (location) response.writeHead(307, { location }).end();
    else response.end(request.headers.authorization === `Bearer ${KEY}` ? HELLO : "");
  });
  const ask = (path) => agentOn(newGateway(), targetAt(`${url}/${path}`)).ask();
  expect(await ask("old")).toHaveProperty("reply");
  expect((await ask("away")).failure.message).toContain(`redirects to ${elsewhere.url}`);
  expect((await ask("loop")).failure.kind).toBe("rejected");
  expect(elsewhere.requestCount()).toBe(0);
});

test("a refused connection names the address and the remedy", async () => {
  const { agent, model } = await setUp(says("ok"), ONCE);
  await model.close();
  const { failure } = await agent.ask();
  expect(failure.kind).toBe("unavailable");
  expect(failure.message).toMatch(new RegExp(`${model.url}.*ECONNREFUSED.*server is running`));
});

test("https to a server that speaks http says so", async () => {
  const model = await serve(says("ok"));
  const { failure } = await agentOn(newGateway(), targetAt(model.url.replace("http", "https"))).ask();
  expect(failure).toEqual({ kind: "rejected", message: expect.stringContaining("http:// or https://") });
});

test("requests share a connection, leave no listener, and the connection ends with the gateway", async () => {
  const sockets = new Set();
  const url = await httpServer((request, response) => {
    sockets.add(request.socket);
    response.end(HELLO);
  });
  const gateway = newGateway();
  const agent = agentOn(gateway, targetAt(url));
  const { signal } = new AbortController();
  for (const _ of [1, 2, 3]) {
    await agent.ask({ signal });
    await new Promise(setImmediate);
  }
  expect([sockets.size, getEventListeners(signal, "abort")]).toEqual([1, []]);
  gateway.close();
  await once([...sockets][0], "close");
});

test("300 agents that wait at once keep their connections between requests", async () => {
  const sockets = new Set();
  const waiting = [];
  const url = await httpServer((request, response) => {
    sockets.add(request.socket);
    if (waiting.push(response) === 300) for (const each of waiting.splice(0)) each.end(HELLO);
  });
  const gateway = newGateway();
  const agents = Array.from({ length: 300 }, () => agentOn(gateway, targetAt(url)));
  for (const _ of [1, 2]) {
    await Promise.all(agents.map((agent) => agent.turn()));
    await new Promise(setImmediate);
  }
  expect(sockets.size).toBe(300);
});

test("a kept connection that the server has dropped costs no attempt", async () => {
  const used = new Set();
  const url = await httpServer(({ socket }, response) => {
    if (used.has(socket)) socket.destroy();
    else response.end(HELLO);
    used.add(socket);
  });
  const agent = agentOn(newGateway(), targetAt(url, ONCE));
  await agent.turn();
  await new Promise(setImmediate);
  expect(await agent.ask()).toHaveProperty("reply");
  expect(used.size).toBe(2);
});

test("an http address is asked through its proxy", async () => {
  const seen = [];
  const proxy = await httpServer((request, response) => {
    seen.push([request.url, request.headers["proxy-authorization"]]);
    response.end(HELLO);
  });
  const gateway = newGateway({ KEY, HTTP_PROXY: proxy.replace("//", "//me:pw@") });
  const agent = agentOn(gateway, targetAt("http://models.invalid/v1", ONCE));
  await agent.turn();
  await new Promise(setImmediate);
  await agent.turn();
  expect(seen).toEqual(Array(2).fill(["http://models.invalid/v1/chat/completions", `Basic ${btoa("me:pw")}`]));
});

test("a proxy that refuses a tunnel never sees the key", async () => {
  let seen = "";
  const server = createServer().on("connect", (request, socket) => {
    seen += request.url + request.rawHeaders;
    socket.on("data", (data) => {
      seen += data;
    });
    socket.end("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
  });
  const gateway = newGateway({ KEY, https_proxy: `127.0.0.1:${await listen(server)}` });
  const { failure } = await agentOn(gateway, targetAt("https://models.invalid/v1", ONCE)).ask();
  expect(failure.message).toMatch(/407.*proxy variable/);
  expect(seen).toContain("models.invalid:443");
  expect(seen).not.toContain(KEY);
});

test.each([
  ["https://api.example.com", "", true],
  ["http://127.0.0.1:8080", "", false],
  ["http://localhost", "", false],
  ["https://api.example.com", "*", false],
  ["https://api.example.com", "other.org, Example.com", false],
  ["https://api.example.com", ".example.com", false],
  ["https://api.example.com", "*.example.com", false],
  ["https://api.example.com", "ample.com", true],
  ["https://api.example.com", "example.com:443", false],
  ["https://api.example.com", "example.com:8443", true],
  ["http://10.1.2.3", "10.0.0.0/8", false],
  ["http://11.1.2.3", "10.0.0.0/8", true],
  ["http://[fd00::1]", "10.0.0.0/8,fd00::1", false],
])("%s with NO_PROXY=%s goes through the proxy: %s", (address, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(address), { ALL_PROXY: "proxy:3128", NO_PROXY })).toBe(
    proxied ? "http://proxy:3128" : undefined,
  );
});
