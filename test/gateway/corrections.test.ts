import { expect, test } from "vitest";
import { calls, fails, inTurn, says } from "../../src/testing/index.js";
import { agentOn, setUp } from "./support.js";

const SETTINGS = { session: { temperature: 0.2, topP: 0.9, effort: "low" }, model: { max_output_tokens: 32_000 } };
const NEW_NAME =
  "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
const TEMPERATURE =
  "Unsupported value: 'temperature' does not support 0.2 with this model. Only the default (1) value is supported.";
const unless =
  (accepts, refusal, status = 400) =>
  ({ body }) =>
    accepts(body) ? says("ok") : fails(status, refusal);
const atLimit = (body) => body.max_tokens === 8192;

test.each([
  [NEW_NAME, (body) => !body.max_tokens && body.max_completion_tokens === 32_000],
  [TEMPERATURE, (body) => !("temperature" in body)],
  [{ message: "Not allowed.", param: "temperature" }, (body) => !("temperature" in body)],
  ["`temperature` and `top_p` cannot both be specified for this model.", (body) => body.temperature && !body.top_p],
  ["Unrecognized request argument supplied: reasoning_effort", (body) => !body.reasoning_effort],
  ["Unknown parameter: 'stream_options'.", (body) => !body.stream_options],
  ["Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", atLimit],
  ["<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]", atLimit],
  ["max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for claude-20241022", atLimit],
  ["max_tokens is too large: 32000. This model supports at most 8,192 completion tokens.", atLimit],
  [
    "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window` for this model",
    atLimit,
  ],
  ["max_tokens is too large", (body) => !body.max_tokens],
  [
    "This model's maximum context length is 32768 tokens. However, you requested 33000 tokens (1000 in the messages, 32000 in the completion).",
    (body) => !body.max_tokens,
  ],
])("%j is corrected once for the model", async (refusal, accepts) => {
  const { agent, another, model } = await setUp(unless(accepts, refusal), SETTINGS);
  await agent.turn();
  await another().turn();
  expect(model.requestCount()).toBe(3);
});

test("several corrections add up, for agents that meet them at the same time", async () => {
  const script = ({ body }) => {
    if (body.max_tokens) return fails(400, NEW_NAME);
    if (body.temperature) return fails(400, TEMPERATURE);
    return body.max_completion_tokens === 8192 ? says("ok") : fails(400, "max_completion_tokens must be <= 8192");
  };
  const { another, model } = await setUp(script, SETTINGS);
  await Promise.all([1, 2, 3].map(() => another().turn()));
  const before = model.requestCount();
  await another().turn();
  expect(model.requestCount()).toBe(before + 1);
});

test("a correction is not applied to another model", async () => {
  const accepts = (body) => body.model === "other" || !body.temperature;
  const { agent, gateway, target, bodies } = await setUp(unless(accepts, TEMPERATURE), SETTINGS);
  await agent.turn();
  await agentOn(gateway, { ...target, model: "other" }, SETTINGS.session).turn();
  expect(bodies().at(-1).temperature).toBe(0.2);
});

test("a correction that did not help is not kept", async () => {
  const script = ({ task }) => (task === "task" ? fails(400, "Prompts about temperature are refused.") : says("ok"));
  const { agent, another, bodies } = await setUp(script, SETTINGS);
  expect((await agent.ask()).failure.kind).toBe("rejected");
  await another("other").turn();
  expect(bodies().map((body) => body.temperature)).toEqual([0.2, undefined, 0.2]);
});

test.each(["The schema of tool 3 is invalid.", TEMPERATURE])(
  "a 400 about nothing that was sent is final: %s",
  async (refusal) => {
    const { agent, model } = await setUp(fails(400, refusal));
    expect((await agent.ask()).failure).toEqual({ kind: "rejected", message: expect.stringContaining(refusal) });
    expect(model.requestCount()).toBe(1);
  },
);

test("configured quirks apply from the start and are never corrected", async () => {
  const provider = { quirks: { max_completion_tokens: true, no_temperature: false } };
  const { agent, bodies } = await setUp(fails(400, TEMPERATURE), { ...SETTINGS, provider });
  expect((await agent.ask()).failure.kind).toBe("rejected");
  expect(bodies()).toMatchObject([{ max_completion_tokens: 32_000, temperature: 0.2 }]);
});

test("Responses drops the request for encrypted reasoning where it is refused", async () => {
  const refusal = { message: "Encrypted content is not supported with this model.", param: "include" };
  const { agent } = await setUp(
    unless((body) => !body.include, refusal),
    { api: "responses" },
  );
  expect(await agent.ask()).toHaveProperty("reply");
});

test.each([
  [
    "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
    400,
    ({ messages }) => /^[a-z0-9]{9}$/i.test(messages[3].tool_call_id),
  ],
  ["Unexpected role 'user' after role 'tool'", 400, ({ messages }) => messages[4].role === "assistant"],
  [
    "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
    500,
    ({ messages }) => String(messages[4].content).includes("takes no image input"),
  ],
])("the history is mended for a server that says: %s", async (refusal, status, accepts) => {
  const { agent, model } = await setUp((request) =>
    request.turn === 0 ? calls("read") : unless(accepts, refusal, status),
  );
  await agent.turn();
  agent.messages.push({
    role: "user",
    text: "see",
    attachments: [{ kind: "image", mediaType: "image/png", base64: "AA==" }],
  });
  expect((await agent.turn()).message.text).toBe("ok");
  expect(model.requestCount()).toBe(3);
});

test("a misspelt quirk is an error that lists the known ones", async () => {
  const { agent } = await setUp(says("ok"), { provider: { quirks: { no_temprature: true } } });
  expect((await agent.ask()).failure.message).toMatch(/unknown quirk, "no_temprature".*no_temperature/);
});

test("a server error that mentions a parameter corrects nothing", async () => {
  const { agent, bodies } = await setUp(inTurn(fails(500, "GPU temperature too high"), says("ok")), SETTINGS);
  await agent.turn();
  expect(bodies()[1].temperature).toBe(0.2);
});
