import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text as bodyOf } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ReasoningFilter, takeOutReasoning } from "../../src/gateway/inline-reasoning.js";
import { callsInText } from "../../src/gateway/text-calls.js";
import { calls, inTurn, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { APIS, agentOn, delta, httpServer, newGateway, setUp, streams, targetAt } from "./support.js";

describe("calls written as text", () => {
  const properties = { path: { type: "string" }, limit: { type: "integer" } };
  const TOOLS = [{ name: "read", description: "", parameters: { properties } }];
  const JSON_CALL = '{"name": "read", "arguments": {"path": "12", "limit": 3}}';
  const HERMES = `<tool_call>\n${JSON_CALL}\n</tool_call>`;
  const QWEN = "<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=limit>\n3\n</parameter>\n</function>";
  const MARKED = [
    HERMES,
    `<tool_call>\n${QWEN}\n</tool_call>`,
    `${QWEN}\n</tool_call>`,
    '<function=read>{"path": "12", "limit": 3}</function>',
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>12</arg_value><arg_key>limit</arg_key><arg_value>3</arg_value></tool_call>",
    '<minimax:tool_call>\n<invoke name="read">\n<parameter name="path">12</parameter><parameter name="limit">3</parameter></invoke>\n</minimax:tool_call>',
    '[TOOL_CALLS]read[ARGS]{"path": "12", "limit": 3}',
    `[TOOL_CALLS] [${JSON_CALL}]`,
    '<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path": "12", "limit": 3}<|tool_call_end|><|tool_calls_section_end|>',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path": "12", "limit": 3}<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n{"path": "12", "limit": 3}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read">\n<｜DSML｜parameter name="path" string="true">12</｜DSML｜parameter>\n<｜DSML｜parameter name="limit" string="false">3</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
    '<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path": "12", "limit": 3}<|call|>',
    '<|start|>assistant<|channel|>commentary to=functions.read json<|message|>{"path": "12", "limit": 3}',
    '<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{"path": "12", "limit": 3}<|call|>',
  ];
  const read = (text) => {
    const found = callsInText(text, TOOLS);
    return found && [found.text, ...found.calls.map((call) => [call.name, JSON.parse(call.arguments)])];
  };
  const CALL = ["read", { path: "12", limit: 3 }];

  test.each(MARKED)("%j is read alone, twice, and after prose", (text) => {
    expect(read(text)).toEqual(["", CALL]);
    expect(read(`Let me look.\n${text}\n${text}\n`)).toEqual(["Let me look.", CALL, CALL]);
  });

  test.each([JSON_CALL, `\`\`\`json\n${JSON_CALL}\n\`\`\``])("%j is read if it is the whole reply", (text) => {
    expect(read(text)).toEqual(["", CALL]);
    expect(read(`It looks like this:\n${text}`)).toBeUndefined();
  });

  test.each([
    `The format is:\n\`\`\`\n${HERMES}\n\`\`\``,
    `The file holds this.\n${HERMES}\nI did not follow it.`,
    "Models write `<tool_call>` for that.",
    '{"name": "Ada", "arguments": {}}',
    "[1, 2]",
  ])("%j is only text", (text) => expect(callsInText(text, TOOLS)).toBeUndefined());

  test("any string survives as a value, and no text makes the reader throw", () => {
    const parts = fc.array(fc.oneof(fc.string(), fc.constantFrom(...MARKED.flatMap((text) => text.split(/(?=[<{])/)))));
    const property = fc.property(fc.string(), parts, (path, noise) => {
      callsInText(noise.join(""), TOOLS);
      expect(read(`<function=read><parameter=path>\n${path}\n</parameter></function>`)).toEqual([
        "",
        ["read", { path }],
      ]);
    });
    fc.assert(property, { seed: 1 });
  });

  test("a written call is made, and reasoning in the text stays out of the answer", async () => {
    const written =
      "<tool_call><function=write_file><parameter=path>a.txt</parameter><parameter=content>\nhi\n</parameter></function></tool_call>";
    const { run, root, model } = await harness({
      lead: [says(`<think>plan</think>\n${written}`), says("<think>so</think>\n\nDone.")],
    });
    expect((await run()).answer).toBe("Done.");
    expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("hi");
    expect(model.requests()[1].body.messages.findLast(({ role }) => role === "assistant").content).toContain(
      "<think>plan",
    );
  });
});

describe("reasoning in the content", () => {
  const cleaned = (text) => {
    const draft = { text, calls: [] };
    takeOutReasoning(draft);
    return draft.text;
  };

  test.each([
    ["\n<think>a</think>\n\nb", "b"],
    ["[THINK]a[/THINK]b", "b"],
    ["<think>never closed", ""],
    ["<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "b"],
    ["<|channel|>final<|message|>b", "b"],
    ["The template opened it.\n</think>\n\nb", "b"],
    ["Strip `</think>` and </think> tags.", "Strip `</think>` and </think> tags."],
    ["Use <think>a</think> here.", "Use <think>a</think> here."],
  ])("%j leaves %j", (text, left) => expect(cleaned(text)).toBe(left));

  test("what streams as text is the final text, however the reply is split", () => {
    const pieces = fc.array(fc.constantFrom("<think>", "</think>", "<|channel|>final<|message|>", "<", "a", " ", "\n"));
    const property = fc.property(
      fc.constantFrom("<think>", " <thinking>"),
      pieces,
      fc.integer({ min: 1, max: 9 }),
      (start, rest, size) => {
        const text = start + rest.join("");
        let shown = "";
        const filter = new ReasoningFilter({ onText: (piece) => (shown += piece) });
        for (let at = 0; at < text.length; at += size) filter.onText(text.slice(at, at + size));
        filter.end();
        expect(shown.trimStart()).toBe(cleaned(text));
      },
    );
    fc.assert(property, { seed: 1 });
  });

  test("Mistral's thinking chunks are shown, and go back", async () => {
    const thinking = (text) => ({ type: "thinking", thinking: [{ type: "text", text }] });
    const { agent, bodies } = await setUp(
      streams({ content: [thinking("a")] }, { content: [thinking("b")] }, { content: "ok" }),
    );
    const heard = [];
    await agent.turn({ onReasoning: (piece) => heard.push(piece) });
    await agent.turn();
    expect([heard, bodies()[1].messages[2].content]).toEqual([
      ["a", "b"],
      [thinking("ab"), { type: "text", text: "ok" }],
    ]);
  });
});

describe("replies that are cut off", () => {
  test.each([...APIS.map((api) => [api, "length"]), ["chat", "tool_calls"]])(
    "on %s, a call cut off with %s is named as that, and three in a row end the run",
    async (api, finish) => {
      const lead = ({ turn }) => calls("write_file", `{"path":"a.txt","content":"try ${turn}`, { finish });
      const { run, model, root } = await harness({ lead }, { config: { providers: { openai: { api } } } });
      expect(JSON.stringify(await run())).toContain("cut off by its output limit 3 times");
      expect(model.toolResults("lead")).toEqual(
        Array(2).fill(expect.stringMatching(/cut off by your output limit after 32 characters.*"a\.txt"/)),
      );
      expect(existsSync(join(root, "a.txt"))).toBe(false);
    },
  );

  test("a reply that the server broke off is asked for again, and one that filled the window is cut off", async () => {
    const full = says("half", { finish: "model_length", usage: { input: 8000, output: 192 } });
    const { agent } = await setUp(inTurn(says("par", { finish: "abort" }), full));
    expect(await agent.turn()).toMatchObject({ message: { text: "half" }, finish: "length" });
    expect(agent.session.contextWindow).toBe(8192);
  });
});

describe("a window that is cut in silence", () => {
  const prose = (words) => Array.from({ length: words }, (_, n) => `w${n % 97}`).join(" ");

  /** Like Ollama, it drops the oldest messages until the rest fit. */
  const cutting = ({ isOllama }) =>
    httpServer(async (request, response) => {
      if (request.method === "GET") {
        const running = { models: [{ name: "m:latest", context_length: 4096 }] };
        return void response.writeHead(isOllama && request.url === "/api/ps" ? 200 : 404).end(JSON.stringify(running));
      }
      const [system, ...rest] = JSON.parse(await bodyOf(request)).messages;
      const tokens = () => Math.ceil(JSON.stringify([system, rest]).length / 4);
      while (tokens() > 4096 && rest.length > 1) rest.shift();
      const usage = { prompt_tokens: Math.min(4096, tokens()), completion_tokens: 1 };
      const chunk = { ...delta({ content: "ok" }, "stop"), usage, system_fingerprint: isOllama ? "fp_ollama" : "" };
      response.end(`data: ${JSON.stringify(chunk)}\n\n`);
    });

  test.each([true, false])("the reply is thrown away and the window learned (Ollama: %s)", async (isOllama) => {
    const agent = agentOn(newGateway(), targetAt(`${await cutting({ isOllama })}/v1`));
    const notices = [];
    const request = { system: prose(1500), onNotice: (notice) => notices.push(notice) };
    await agent.turn(request);
    agent.messages.push({ role: "user", text: prose(2300) });
    await agent.turn(request);
    agent.messages.push({ role: "user", text: prose(700) });
    expect((await agent.ask(request)).failure).toEqual({
      kind: "context_overflow",
      message: expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
    });
    expect(agent.session.contextWindow).toBeGreaterThan(3500);
    expect(agent.session.contextWindow).toBeLessThanOrEqual(4096);
    expect(notices[0]).toContain("larger window");
  });

  test("a run whose task cannot fit fails with the remedy, and gives no answer to half of it", async () => {
    const { cli } = await harness(
      {},
      { env: { OPENAI_BASE_URL: `${await cutting({ isOllama: true })}/v1`, RETINUE_MODEL: "m" } },
    );
    expect(await cli(["run", prose(5000)])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
    });
  });

  test.each([
    ["a frugal tokenizer", ({ bytes }) => Math.ceil(bytes / 6)],
    ["a fixed count", () => 1500],
    ["a count without cached tokens", ({ turn }) => [1500, 30, 1600][turn]],
  ])("%s is no cut", async (_, count) => {
    const { agent } = await setUp((request) => says("ok", { usage: { input: count(request), output: 1 } }), {});
    for (const words of [2000, 5000, 1500]) {
      agent.messages.push({ role: "user", text: prose(words) });
      expect(await agent.turn()).toMatchObject({ finish: "stop" });
    }
  });
});
