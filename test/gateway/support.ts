import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { Gateway } from "../../src/gateway/gateway.js";
import { introduction } from "../../src/protocol/identity.js";
import { raw, scriptedServer } from "../../src/testing/index.js";

export const APIS = ["chat", "responses", "anthropic"];
export const KEY = "sk-test-0123456789";
export const TOOLS = [{ name: "read", description: "Reads a file.", parameters: { type: "object" } }];

export const targetAt = (base_url, { provider = {}, ...model } = {}) => ({
  label: "local/m",
  model: "m",
  providerName: "local",
  ...model,
  provider: { base_url, api: "chat", api_key_env: "KEY", idle_timeout_seconds: 30, ...provider },
});

export function newGateway(env = { KEY }, sharedLimit?) {
  const gateway = new Gateway(env, sharedLimit);
  onTestFinished(() => gateway.close());
  return gateway;
}

/** A session and a conversation with a task in it, and what an actor would do with it. */
export function agentOn(gateway, target, { task = "task", ...options } = {}) {
  const session = gateway.open({ target, ...options });
  const waits = [];
  const agent = {
    session,
    messages: [{ role: "user", text: task }],
    waits,
    shown: "",
    ask(request?) {
      agent.shown = "";
      return session.complete({
        system: introduction("lead"),
        tools: TOOLS,
        messages: agent.messages,
        signal: new AbortController().signal,
        onText: (delta) => {
          agent.shown += delta;
        },
        onWait: (reason, ms) => {
          agent.shown = "";
          waits.push({ reason, ms });
        },
        ...request,
      });
    },
    /** Asks, then appends the reply, as the journal would give it back, and a result for each call. */
    async turn(request?) {
      const { reply, failure } = await agent.ask(request);
      if (failure) throw new Error(failure.message);
      const results = reply.message.calls.map((call) => ({ role: "tool", callId: call.id, text: "ok" }));
      agent.messages.push(JSON.parse(JSON.stringify(reply.message)), ...results);
      return reply;
    },
  };
  return agent;
}

export async function serve(script, options?) {
  const model = await scriptedServer({ "*": script }, options);
  onTestFinished(() => model.close());
  return model;
}

export async function setUp(script, { api = "chat", provider = {}, model: settings = {}, server, session } = {}) {
  const model = await serve(script, server);
  const gateway = newGateway();
  const target = targetAt(model.url, { ...settings, provider: { api, ...provider } });
  const another = (task?) => agentOn(gateway, target, { ...session, task });
  return { model, gateway, target, another, agent: another(), bodies: () => model.requests().map(({ body }) => body) };
}

/** Listens on loopback until the test ends, and returns the port. */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return server.address().port;
}

export const httpServer = async (handler) => `http://127.0.0.1:${await listen(createServer(handler))}`;

export const DONE = "data: [DONE]\n\n";
export const delta = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] });
export const streams = (...deltas) => raw([...deltas.map((each) => delta(each)), delta({}, "stop"), DONE]);
export const HELLO = `data: ${JSON.stringify(delta({ content: "hello" }, "stop"))}\n\n${DONE}`;
