import type { ModelSettings, ModelTarget } from "../config/settings.js";
import type { AssistantMessage, Reply, ToolCall, Usage } from "../protocol/messages.js";
import { BYTES_PER_TOKEN, type Draft, originOf } from "./adapter.js";

/** Nine letters and digits, which every provider accepts. */
const newCallId = (): string => Array.from({ length: 9 }, () => Math.floor(Math.random() * 36).toString(36)).join("");

const countOf = (value: unknown): number => (Number.isFinite(value) ? Math.max(0, value as number) : 0);

function messageOf({ text, calls, carry }: Draft, origin: string): AssistantMessage {
  const stamped = (data: ToolCall["carry"]) => data && { carry: { origin, data } };
  const ids = new Set<string>();
  const mend = (call: ToolCall): ToolCall => {
    const id = !call.id || ids.has(call.id) ? newCallId() : call.id;
    ids.add(id);
    const args = call.arguments.trim() === "" || call.arguments === "null" ? "{}" : call.arguments;
    return { id, name: call.name || "unnamed", arguments: args, ...stamped(call.carry) };
  };
  const meant = calls.filter((call) => call.name || call.arguments);
  return { role: "assistant", text, calls: meant.map(mend), ...stamped(carry) };
}

function usageOf({ text, calls, carry, tokens }: Draft, estimatedInput: number, price: ModelSettings["price"]): Usage {
  const input = countOf(tokens?.input);
  const output = countOf(tokens?.output);
  const inputTokens = input || estimatedInput;
  const outputTokens = output || Math.ceil(Buffer.byteLength(text + JSON.stringify([calls, carry])) / BYTES_PER_TOKEN);
  const cachedTokens = Math.min(inputTokens, countOf(tokens?.cached));
  const usage: Usage = { inputTokens, outputTokens, cachedTokens, estimated: !input || !output };
  if (price) {
    const inputCost = (inputTokens - cachedTokens) * price.input + cachedTokens * (price.cached_input ?? price.input);
    usage.cost = (inputCost + outputTokens * price.output) / 1e6;
  }
  return usage;
}

/** Fills in what the server left out. */
export function replyOf(draft: Draft, target: ModelTarget, estimatedInput: number): Reply {
  const message = messageOf(draft, originOf(target));
  const finish = draft.finish ?? "stop";
  return {
    message,
    finish: finish === "stop" && message.calls.length > 0 ? "tool_calls" : finish,
    usage: usageOf(draft, estimatedInput, target.price),
  };
}
