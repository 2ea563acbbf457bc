import { describe, expect, test, vi } from "vitest";
import { cuts, fails, hangs, inTurn, raw, says } from "../../src/testing/index.js";
import { APIS, DONE, delta, KEY, setUp } from "./support.js";

const BUSY = { error: { code: 502, message: "upstream busy" } };
const partial = delta({ content: "par" });

function* forEver(chunk) {
  for (;;) yield chunk;
}

describe("passing faults", () => {
  test.each([
    ["a 500", "chat", fails(500, "oops")],
    ["an error in the stream", "chat", raw([partial, BUSY])],
    ["an error as the finish reason", "chat", raw([partial, delta({}, "error"), DONE])],
    ["a stream that just ends", "chat", raw([partial])],
    ["a stream with nothing in it", "chat", raw([DONE])],
    ["a damaged event", "chat", raw([partial, 'data: {"choi\n\n', delta({}, "stop"), DONE])],
    ["a dropped connection", "chat", cuts("par")],
    ["a dropped connection", "responses", cuts("par")],
    ["an error event", "responses", raw([{ type: "error", code: "server_error", message: "oops" }])],
    [
      "a failed response",
      "responses",
      raw([{ type: "response.failed", response: { error: { code: "server_error" } } }]),
    ],
  ])("%s on %s is retried, and its text is not kept", async (_, api, fault) => {
    const { agent } = await setUp(inTurn(fault, says("whole")), { api });
    expect((await agent.turn()).message.text).toBe("whole");
    expect([agent.shown, agent.waits.length]).toEqual(["whole", 1]);
  });

  test("one that never passes fails with its cause and the number of attempts", async () => {
    const { agent, model } = await setUp(raw([partial, BUSY]), { provider: { max_retries: 1 } });
    const { failure } = await agent.ask();
    expect(failure).toEqual({ kind: "unavailable", message: expect.stringMatching(/upstream busy \(2 attempts\)/) });
    expect(model.requestCount()).toBe(2);
  });

  test.each([
    ["nothing", () => says("late", { delayMs: 60_000 })],
    ["half a reply", () => hangs("par")],
    ["only comments", () => raw(forEver(": keep-alive\n\n"), { tokenDelayMs: 5 })],
    ["only empty events", () => raw(forEver(delta({})), { tokenDelayMs: 5 })],
  ])("a server that sends %s is given up at the limit", async (_, script) => {
    const { agent } = await setUp(script, { provider: { idle_timeout_seconds: 0.1, max_retries: 0 } });
    expect((await agent.ask()).failure).toEqual({
      kind: "unavailable",
      message: expect.stringContaining("silent for 0.1 s"),
    });
  });

  test("a reply may take longer than the limit while it keeps coming", async () => {
    const { agent } = await setUp(says("word ".repeat(30), { tokenDelayMs: 50 }), {
      provider: { idle_timeout_seconds: 1, max_retries: 0 },
    });
    expect(await agent.ask()).toHaveProperty("reply");
  });

  test("no other clock cuts off a model that is silent for twelve of its fifteen minutes", async () => {
    const slow = () => {
      vi.advanceTimersByTime(12 * 60_000);
      return says("late");
    };
    const { agent } = await setUp(slow, { provider: { idle_timeout_seconds: 900, max_retries: 0 } });
    await agent.ask({ mayStart: () => false });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    expect(await agent.ask().finally(() => vi.useRealTimers())).toHaveProperty("reply");
  });
});

describe("lasting faults", () => {
  const body = (status, value) => raw([typeof value === "string" ? value : JSON.stringify(value)], { status });
  const exceeded = "You exceeded your current quota, please check your plan and billing details.";

  test.each([
    ["quota", fails(429, { message: exceeded, code: "insufficient_quota" }), "add credit"],
    ["quota", fails(429, exceeded), exceeded],
    ["quota", fails(402, "Insufficient Balance"), "Insufficient Balance"],
    ["quota", fails(400, "Your credit balance is too low to access the API."), "too low"],
    ["quota", fails(429, "Slow down", { "retry-after": "7200" }), "120 minutes"],
    ["quota", raw([{ type: "error", error: { code: "insufficient_quota", message: "No credit" } }]), "No credit"],
    ["auth", fails(401, `Incorrect API key provided: ${KEY}`), "[hidden]. Check the key in KEY."],
    ["auth", body(400, [{ error: { message: "API key not valid." } }]), "400 API key not valid"],
    ["rejected", fails(404, "No such model"), "model's name"],
    ["rejected", body(400, { object: "error", message: "Bad role" }), "400 Bad role"],
    ["rejected", body(400, { error: "Bad role" }), "400 Bad role"],
    ["rejected", body(422, { detail: [{ msg: "Bad role" }] }), "Bad role"],
    ["rejected", fails(400, { message: "Provider returned error", metadata: { raw: "Bad role" } }), "Bad role"],
    ["rejected", fails(400, "Bad\u001b[2J\nrole"), "Bad role"],
    ["rejected", body(404, "<html><title>Not here</title></html>"), "404 Not here"],
    ["rejected", body(200, "<!doctype html><p>Chat</p>"), "most end in /v1"],
  ])("%s (%#) is not retried, and says why", async (kind, reply, words) => {
    const { agent, model } = await setUp(reply);
    expect((await agent.ask()).failure).toEqual({ kind, message: expect.stringContaining(words) });
    expect(model.requestCount()).toBe(1);
  });

  test("a quota that renews within the minute is a rate limit", async () => {
    const { agent } = await setUp(inTurn(fails(429, `${exceeded} Please retry in 0.05s.`), says("ok")));
    expect(await agent.ask()).toHaveProperty("reply");
  });
});

describe("the context window", () => {
  test.each([
    ["prompt is too long: 213462 tokens > 200000 maximum", 200_000],
    ["The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).", 1_048_575],
    ["This model's maximum prompt length is 131072 but the request contains 537812 tokens.", 131_072],
    ["request (69716 tokens) exceeds the available context size (65536 tokens), try increasing it", 65_536],
    ["Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768],
    ["Your input exceeds the context window of this model.", 128_000],
    ["Please reduce the length of the messages or completion.", 128_000],
  ])("%s is an overflow", async (refusal, window) => {
    const { agent, another } = await setUp(fails(400, refusal));
    expect((await agent.ask()).failure.kind).toBe("context_overflow");
    expect(another().session.contextWindow).toBe(window);
  });

  test("an overflow is recognised inside a stream too", async () => {
    const { agent } = await setUp(
      raw([{ error: { message: "request exceeds the available context size (8192 tokens)" } }]),
    );
    expect([(await agent.ask()).failure.kind, agent.session.contextWindow]).toEqual(["context_overflow", 8192]);
  });

  test.each(APIS)(
    "on %s, an overflow lowers a configured window, and a shortened conversation fits again",
    async (api) => {
      const { agent } = await setUp(says("ok"), {
        api,
        server: { contextLimit: 500 },
        model: { context_window: 9000 },
      });
      agent.messages.push({ role: "user", text: "x".repeat(3000) });
      expect(agent.session.contextWindow).toBe(9000);
      expect([(await agent.ask()).failure.kind, agent.session.contextWindow]).toEqual(["context_overflow", 500]);
      agent.messages = [];
      agent.messages.push({ role: "user", text: "short" });
      expect(await agent.ask()).toHaveProperty("reply");
    },
  );

  test.each([{ max_model_len: 40_000 }, { context_length: 40_000 }, { meta: { n_ctx: 40_000 } }])(
    "a long conversation learns it from a listing with %j",
    async (listed) => {
      const models = [
        { id: "other", context_length: 5 },
        { id: "m", ...listed },
      ];
      const { another } = await setUp(says("ok"), { server: { models } });
      await another("x".repeat(20_000)).turn();
      await expect.poll(() => another().session.contextWindow, { timeout: 20_000 }).toBe(40_000);
    },
  );
});

describe("stopping", () => {
  test.each([
    ["a reply is streaming", hangs("par"), "onText"],
    ["a rate limit is waited out", fails(429, "wait", { "retry-after": "300" }), "onWait"],
  ])("an abort or a close ends the request while %s", async (_, reply, moment) => {
    const { agent, another, gateway } = await setUp(reply);
    const stop = new AbortController();
    expect((await agent.ask({ signal: stop.signal, [moment]: () => stop.abort() })).failure.kind).toBe("aborted");
    expect((await another().ask({ [moment]: () => setImmediate(() => gateway.close()) })).failure.kind).toBe("aborted");
  });

  test("no attempt starts without leave", async () => {
    const { agent, model } = await setUp(fails(500, "oops"));
    expect((await agent.ask({ signal: AbortSignal.abort() })).failure.kind).toBe("aborted");
    expect((await agent.ask({ mayStart: () => model.requestCount() === 0 })).failure.kind).toBe("aborted");
    expect(model.requestCount()).toBe(1);
  });
});

test("a probe passes a working model, and reports a broken one at its first attempt", async () => {
  const { gateway, target, model } = await setUp(inTurn(hangs("OK"), fails(503, "loading")));
  expect(await gateway.probe(target)).toBeUndefined();
  expect(await gateway.probe(target)).toEqual({ kind: "unavailable", message: expect.stringContaining("loading") });
  expect(model.requestCount()).toBe(2);
});
