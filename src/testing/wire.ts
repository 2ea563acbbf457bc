// Scripted answers as each API puts them on the wire.
import { parseJson } from "../gateway/json.js";
import type { InputCounts } from "./messages/cache.js";
import { positionsOf, signatureOf } from "./messages/request.js";
import type { ScriptedRequest } from "./request.js";
import type { Answer, RawReply } from "./steps.js";

let serial = 0;
const newId = (prefix: string): string => `${prefix}_${process.pid}_${++serial}`;

export const tokensIn = (bytes: number): number => Math.ceil(bytes / 4);

const piecesOf = (text: string | undefined, { tokenDelayMs }: Answer): string[] =>
  !text ? [] : tokenDelayMs === undefined ? [text] : text.split(/(?<=\s)(?=\S)/);

export const outputTokensOf = ({ text = "", reasoning = "", calls }: Answer): number =>
  tokensIn(Buffer.byteLength(text + reasoning + calls.map((call) => call.name + call.arguments).join("")));

function usageOf(answer: Answer, request: ScriptedRequest, counted?: InputCounts): Exclude<Answer["usage"], false> {
  if (answer.usage !== undefined) return answer.usage || undefined;
  return { input: tokensIn(request.bytes), ...counted, output: outputTokensOf(answer) };
}

interface Wire {
  whole: object;
  /** The events that an interrupted stream also has. */
  opening: (string | object)[];
  closing: (string | object)[];
}

function chatWire(answer: Answer, request: ScriptedRequest): Wire {
  const head = { id: newId("chatcmpl"), created: Math.floor(Date.now() / 1000), model: request.body.model };
  const counts = usageOf(answer, request);
  const usage = counts && {
    prompt_tokens: counts.input,
    completion_tokens: counts.output,
    total_tokens: counts.input + counts.output,
    prompt_tokens_details: { cached_tokens: counts.cached ?? 0, cache_write_tokens: counts.cacheWrite },
  };
  const calls = answer.calls.map((call) => ({ id: newId("call"), type: "function", function: call }));
  const finish = answer.finish ?? (calls.length > 0 ? "tool_calls" : "stop");
  const message = {
    role: "assistant",
    content: answer.text ?? null,
    reasoning_content: answer.reasoning,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  const chunk = (fields: object) => ({ ...head, object: "chat.completion.chunk", ...fields });
  const delta = (delta: object, finish_reason: string | null = null) =>
    chunk({ choices: [{ index: 0, delta, finish_reason }] });
  return {
    whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason: finish }], usage },
    opening: [
      delta({ role: "assistant" }),
      ...piecesOf(answer.reasoning, answer).map((reasoning_content) => delta({ reasoning_content })),
      ...piecesOf(answer.text, answer).map((content) => delta({ content })),
      ...calls.map((call, index) => delta({ tool_calls: [{ index, ...call }] })),
    ],
    closing: [
      delta({}, finish),
      ...(usage && request.body.stream_options?.include_usage ? [chunk({ choices: [], usage })] : []),
      "data: [DONE]\n\n",
    ],
  };
}

function responsesWire(answer: Answer, request: ScriptedRequest): Wire {
  const { text, reasoning, finish } = answer;
  const counts = usageOf(answer, request);
  const output: { type: string; id: string; [field: string]: unknown }[] = [];
  if (reasoning) output.push({ type: "reasoning", id: newId("rs"), summary: [], encrypted_content: reasoning });
  if (text) {
    const content = [{ type: "output_text", text, annotations: [] }];
    output.push({ type: "message", id: newId("msg"), role: "assistant", status: "completed", content });
  }
  for (const call of answer.calls) {
    output.push({ type: "function_call", id: newId("fc"), call_id: newId("call"), status: "completed", ...call });
  }
  const reason = finish === "length" ? "max_output_tokens" : finish === "content_filter" ? finish : undefined;
  const head = { id: newId("resp"), object: "response", created_at: Math.floor(Date.now() / 1000) };
  const response = {
    ...head,
    model: request.body.model,
    status: reason ? "incomplete" : "completed",
    incomplete_details: reason ? { reason } : null,
    output,
    usage: counts && {
      input_tokens: counts.input,
      output_tokens: counts.output,
      total_tokens: counts.input + counts.output,
      input_tokens_details: { cached_tokens: counts.cached ?? 0, cache_write_tokens: counts.cacheWrite },
    },
  };
  let sequence = 0;
  const event = (name: string, fields: object): string => {
    const type = `response.${name}`;
    return `event: ${type}\ndata: ${JSON.stringify({ type, sequence_number: sequence++, ...fields })}\n\n`;
  };
  const itemEvents = (item: (typeof output)[number], output_index: number): string[] => {
    const isMessage = item.type === "message";
    const place = { item_id: item.id, output_index, content_index: 0 };
    return [
      event("output_item.added", { output_index, item: isMessage ? { ...item, content: [] } : item }),
      ...piecesOf(isMessage ? text : "", answer).map((delta) => event("output_text.delta", { ...place, delta })),
      ...(answer.ending === "end" ? [event("output_item.done", { output_index, item })] : []),
    ];
  };
  return {
    whole: response,
    opening: [
      event("created", { response: { ...head, status: "in_progress", output: [] } }),
      ...output.flatMap(itemEvents),
    ],
    closing: [event(response.status, { response })],
  };
}

const STOP_REASONS: Record<string, string> = {
  stop: "end_turn",
  tool_calls: "tool_use",
  length: "max_tokens",
  content_filter: "refusal",
};

function messagesWire(answer: Answer, request: ScriptedRequest, counted?: InputCounts): Wire {
  const { text, reasoning, calls, finish = calls.length > 0 ? "tool_calls" : "stop" } = answer;
  const { input = 0, output = 0, cached = 0, cacheWrite = 0 } = usageOf(answer, request, counted) ?? {};
  const usage = {
    input_tokens: input - cached - cacheWrite,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: cacheWrite,
    output_tokens: output,
  };
  const blocks: { whole: object; start: object; deltas: object[] }[] = [];
  if (reasoning) {
    const signature = signatureOf(reasoning, positionsOf(request.body).at(-1)?.digest);
    const pieces = piecesOf(reasoning, answer).map((thinking) => ({ type: "thinking_delta", thinking }));
    const deltas = [...pieces, { type: "signature_delta", signature }];
    const start = { type: "thinking", thinking: "", signature: "" };
    blocks.push({ whole: { ...start, thinking: reasoning, signature }, start, deltas });
  }
  if (text) {
    const deltas = piecesOf(text, answer).map((text) => ({ type: "text_delta", text }));
    blocks.push({ whole: { type: "text", text }, start: { type: "text", text: "" }, deltas });
  }
  for (const { name, arguments: json } of calls) {
    const start = { type: "tool_use", id: newId("toolu"), name, input: {} };
    const deltas = ["", json].map((partial_json) => ({ type: "input_json_delta", partial_json }));
    blocks.push({ whole: { ...start, input: parseJson(json) ?? {} }, start, deltas });
  }
  const head = { id: newId("msg"), type: "message", role: "assistant", model: request.body.model };
  const stop = { stop_reason: STOP_REASONS[finish] ?? finish, stop_sequence: null };
  const event = (type: string, fields?: object) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  return {
    whole: { ...head, content: blocks.map(({ whole }) => whole), ...stop, usage },
    opening: [
      event("message_start", {
        message: { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 0 } },
      }),
      event("ping"),
      ...blocks.flatMap(({ start, deltas }, index) => [
        event("content_block_start", { index, content_block: start }),
        ...deltas.map((delta) => event("content_block_delta", { index, delta })),
        ...(answer.ending === "end" ? [event("content_block_stop", { index })] : []),
      ]),
    ],
    closing: [event("message_delta", { delta: stop, usage: { output_tokens: output } }), event("message_stop")],
  };
}

const WIRES = { chat: chatWire, responses: responsesWire, anthropic: messagesWire };

export function encodeAnswer(answer: Answer, request: ScriptedRequest, counted?: InputCounts): RawReply {
  const { whole, opening, closing } = WIRES[request.api](answer, request, counted);
  const { delayMs, tokenDelayMs, ending } = answer;
  const reply = { kind: "raw", delayMs, tokenDelayMs, ending } as const;
  if (request.body.stream) return { ...reply, chunks: ending === "end" ? [...opening, ...closing] : opening };
  const chunks = ending === "end" ? [JSON.stringify(whole)] : [];
  return { ...reply, chunks, headers: { "content-type": "application/json" } };
}
