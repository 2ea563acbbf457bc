import { expect, test } from "vitest";
import { responseFault } from "../../src/gateway/faults.js";
import { Retries } from "../../src/gateway/limits.js";
import { calls, fails, inTurn, says } from "../../src/testing/index.js";
import { delegatesTo, harness } from "../support/harness.js";
import { serve, setUp } from "./support.js";

test.each([
  [529, {}, 25, 40],
  [503, {}, 25, 40],
  [500, {}, 4, 7],
  [429, {}, 90, 115],
  [429, { "retry-after": "1" }, 90, 115],
])("a lasting %i with %j is waited out for %i to %i s, in few attempts", (status, headers, least, most) => {
  const retries = new Retries(undefined);
  const fault = responseFault(status, "{}", headers);
  let seconds = 0;
  for (let next = retries.after(fault, 0); next.again; next = retries.after(fault, 0)) seconds += next.waitMs / 1000;
  expect(seconds).toBeGreaterThanOrEqual(least);
  expect(seconds).toBeLessThanOrEqual(most);
  expect(retries.attempts).toBeLessThan(20);
  if (status === 500) expect(retries.attempts).toBe(5);
});

test.each([
  fails(
    429,
    {
      code: "insufficient_quota",
      message: "You exceeded your current quota. See https://help.invalid/error-code#token-limit",
    },
    { "retry-after-ms": "1" },
  ),
  fails(400, {
    code: "tool_use_failed",
    message: "Failed to call a function.",
    failed_generation: "the context window",
  }),
])("a refusal that passes is tried again (%#)", async (refusal) => {
  const { agent } = await setUp(inTurn(refusal, says("ok")));
  expect(await agent.ask()).toHaveProperty("reply");
});

test("DashScope's range of input is an overflow that names the window", async () => {
  const { agent } = await setUp(
    fails(400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30720]"),
  );
  expect([(await agent.ask()).failure.kind, agent.session.contextWindow]).toEqual(["context_overflow", 30_720]);
});

async function withFallback(scripts, spareScript) {
  const spare = await serve(spareScript);
  const providers = { openai: { max_retries: 0 }, spare: { base_url: spare.url, api: "anthropic", max_retries: 0 } };
  return { spare, ...(await harness(scripts, { config: { providers, fallback_model: "spare/m" } })) };
}

test("a fallback model carries on a conversation, for subagents too, and the person is told", async () => {
  const lead = [calls("glob", { pattern: "*" }), fails(529, "Overloaded")];
  const spareScript = ({ role, turn }) => (role === "lead" ? delegatesTo("explorer")[turn - 1] : says("seen"));
  const { run, model, eventsOf } = await withFallback({ lead }, spareScript);
  expect((await run()).answer).toBe("Done.");
  expect(model.requestCount()).toBe(2);
  expect(eventsOf("reply").map((event) => event.model)).toEqual(["scripted", "spare/m", "spare/m", "spare/m"]);
  expect(eventsOf("notice").filter(({ message }) => /spare\/m answers.*Overloaded/.test(message))).toHaveLength(1);
});

test("a refusal is not passed to the fallback, and a double failure names both causes", async () => {
  const { run, spare } = await withFallback(
    { lead: ({ task }) => fails(Number(/\d{3}/.exec(task)[0]), "first") },
    fails(401, "second"),
  );
  expect(JSON.stringify(await run("400"))).toContain("first");
  expect(spare.requestCount()).toBe(0);
  expect(JSON.stringify(await run("402"))).toMatch(/first.*second/);
});

test("a role's model that the lead's server turns out to lack gives way to the lead's", async () => {
  const files = { ".claude/agents/scout.md": "---\nname: scout\ndescription: Looks.\nmodel: gpt-5.4-mini\n---\nLook." };
  const scout = ({ body }) => (body.model === "scripted" ? says("seen") : fails(400, "Model Not Exist"));
  const { run, eventsOf } = await harness({ lead: delegatesTo("scout"), scout }, { files });
  expect((await run()).reports).toMatchObject([{ outcome: "completed", text: "seen" }]);
  expect(JSON.stringify(eventsOf("notice"))).toContain("gpt-5.4-mini");
});
