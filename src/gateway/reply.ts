import type { ModelTarget } from "../config/settings.js";
import type { AssistantMessage, Reply, ToolCall } from "../protocol/messages.js";
import { type Carry, type Draft, type Encoder, originOf } from "./adapter.js";
import { Fault } from "./faults.js";
import { takeOutReasoning } from "./inline-reasoning.js";
import { isJsonObject } from "./json.js";
import type { ToolSpec } from "./session.js";
import { callsInText, measureJson } from "./text-calls.js";
import { usageOf } from "./usage.js";

/** The reply filled what was left of the context window. */
export const WINDOW_FULL = /^(model_length|(model_)?context_(window|length)_exceeded)$/i;

const FAILED =
  /^(abort(ed)?|cancell?ed|(network_|server_)?error|timeout|insufficient_system_resource|malformed_function_call)$/i;
const FINISHES: [RegExp, string][] = [
  [/^(tool_calls|stop|end_turn|stop_sequence|eos(_token)?|tool_use|function_call)$/i, "stop"],
  [/^(length|max_(output_)?tokens|pause_turn)$/i, "length"],
  [WINDOW_FULL, "length"],
  [/^(content_filter|refusal|sensitive|safety|recitation|prohibited_content)/i, "content_filter"],
];

/** Nine letters and digits, which every provider accepts. */
const newCallId = (): string => Array.from({ length: 9 }, () => Math.floor(Math.random() * 36).toString(36)).join("");

/** Some servers say "tool_calls" even when the limit fell in the middle of a call's text. */
function isCutOff({ arguments: json }: ToolCall, finish: string): boolean {
  if (finish === "length") return json === "{}" || !isJsonObject(json);
  return !json.trimEnd().endsWith("}") && measureJson(json).endsInString === true;
}

function messageOf(draft: Draft, finish: string, origin: string, encoder: Encoder): AssistantMessage {
  const { text, calls, carry, thought, isBound } = draft;
  const ids = new Set<string>();
  const meant = calls.filter((call) => call.name || call.arguments);
  const mend = (call: ToolCall): ToolCall => {
    const id = !call.id || ids.has(call.id) ? newCallId() : call.id;
    ids.add(id);
    const args = call.arguments.trim() === "" || call.arguments === "null" ? "{}" : call.arguments;
    const mended: ToolCall = { id, name: call.name || "unnamed", arguments: args };
    if (call.carry) mended.carry = { origin, data: call.carry } satisfies Carry;
    if (call === meant.at(-1) && isCutOff(mended, finish)) mended.isCutOff = true;
    return mended;
  };
  const message: AssistantMessage = { role: "assistant", text, calls: meant.map(mend) };
  if (carry || thought)
    message.carry = { origin, data: carry, thought, prefix: isBound ? encoder.prefix() : undefined } satisfies Carry;
  return message;
}

interface Asked {
  target: ModelTarget;
  tools: readonly ToolSpec[];
  encoder: Encoder;
  estimatedTokens: number;
}

/** Fills in what the server left out, and reads what it left unread. Throws if the server broke the reply off. */
export function replyOf(draft: Draft, { target, tools, encoder, estimatedTokens }: Asked): Reply {
  const said = draft.finish ?? "stop";
  if (FAILED.test(said)) throw new Fault("unavailable", `ended its reply with "${said}"`);
  const finish = FINISHES.find(([words]) => words.test(said))?.[1] ?? said;
  const usage = usageOf(draft, estimatedTokens, target);
  if (draft.text) takeOutReasoning(draft);
  const written = draft.calls.length === 0 && tools.length > 0 && callsInText(draft.text, tools);
  if (written) Object.assign(draft, { text: written.text, calls: written.calls.map((call) => ({ id: "", ...call })) });
  const message = messageOf(draft, finish, originOf(target), encoder);
  return { message, finish: finish === "stop" && message.calls.length > 0 ? "tool_calls" : finish, usage };
}
