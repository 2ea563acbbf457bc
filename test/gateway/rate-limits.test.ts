import { expect, test } from "vitest";
import { fails, inTurn, says } from "../../src/testing/index.js";
import { agentOn, newGateway, serve, setUp, targetAt } from "./support.js";

const limited = (ms) => fails(429, "Rate limit reached", { "retry-after-ms": String(ms) });

test("one Retry-After holds back every agent of the provider, and they return at different moments", async () => {
  const arrivals = [];
  const script = () =>
    arrivals.push(performance.now()) === 1 ? fails(429, "Rate limit", { "retry-after": "1" }) : says("ok");
  const { agent, another } = await setUp(script);
  const siblings = Array.from({ length: 7 }, () => another());
  let turns = [];
  const first = await agent.ask({
    onWait: () => {
      turns = turns.length > 0 ? turns : siblings.map((sibling) => sibling.turn());
    },
  });
  await Promise.all(turns);
  expect(first).toHaveProperty("reply");
  expect(arrivals).toHaveLength(9);
  expect(arrivals[1] - arrivals[0]).toBeGreaterThanOrEqual(1000);
  expect(siblings.map(({ waits }) => waits[0].reason)).toEqual(
    Array(7).fill(expect.stringContaining("429 Rate limit")),
  );
  expect(new Set(siblings.map(({ waits }) => waits[0].ms)).size).toBeGreaterThan(3);
});

test("another provider is not held back", async () => {
  const { agent, gateway } = await setUp(limited(300_000));
  await new Promise((onWait) => agent.ask({ onWait }));
  const other = agentOn(gateway, targetAt((await serve(says("ok"))).url, { providerName: "other" }));
  await other.turn();
  expect(other.waits).toEqual([]);
});

test.each([
  [() => fails(429, "wait", { "retry-after": new Date(Date.now() + 100_000).toUTCString() })],
  [() => fails(429, "Please try again in 1m39.5s.")],
  [() => fails(503, "overloaded", { "retry-after": "100" })],
])("a wait is understood in each form (%#)", async (script) => {
  const { agent } = await setUp(script);
  const ms = await new Promise((resolve) => agent.ask({ onWait: (_, ms) => resolve(ms) }));
  expect(ms).toBeGreaterThan(90_000);
  expect(ms).toBeLessThanOrEqual(105_001);
});

test("a limit that never lifts fails each agent after its retries", async () => {
  const { another, model } = await setUp(limited(5), { provider: { max_retries: 5 } });
  const failure = { kind: "rate_limit", message: expect.stringContaining("Rate limit reached (6 attempts)") };
  expect(await Promise.all([another().ask(), another().ask()])).toEqual([{ failure }, { failure }]);
  expect(model.requestCount()).toBe(12);
});

test("an agent that keeps losing its place to siblings goes on trying", async () => {
  let refusals = 0;
  const { agent, another } = await setUp(async ({ task }) => {
    if (task === "sibling" || refusals++ === 8) return says("ok");
    await another("sibling").turn();
    return limited(5);
  });
  expect(await agent.ask()).toHaveProperty("reply");
});

test("requests_per_minute spaces out the requests of all agents", async () => {
  const { another } = await setUp(says("ok"), { provider: { requests_per_minute: 600 } });
  const start = performance.now();
  await Promise.all([1, 2, 3, 4].map(() => another().turn()));
  expect(performance.now() - start).toBeGreaterThan(295);
});

test("a shared limit is asked before each attempt and told of each pause", async () => {
  const log = [];
  const shared = {
    claim: async (...args) => (log.push(["claim", ...args]) === 1 ? 10 : 0),
    pause: async (...args) => void log.push(["pause", ...args]),
  };
  const model = await serve(inTurn(limited(20), says("ok")));
  const target = targetAt(model.url, { provider: { requests_per_minute: 60_000 } });
  await agentOn(newGateway(undefined, shared), target).turn();
  const claim = ["claim", "local", 60_000];
  expect(log.slice(0, 4)).toEqual([claim, claim, ["pause", "local", 20], claim]);
});

test("a shared limit that fails stops no request", async () => {
  const down = () => Promise.reject(new Error("down"));
  const model = await serve(inTurn(limited(5), says("ok")));
  const agent = agentOn(newGateway(undefined, { claim: down, pause: down }), targetAt(model.url));
  expect(await agent.ask()).toHaveProperty("reply");
});
