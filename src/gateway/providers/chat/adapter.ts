import type {
  ChatCompletionContentPart,
  ChatCompletionFunctionTool,
  ChatCompletionMessageParam,
} from "openai/resources/chat/completions";
import type { AssistantMessage, Attachment, Message } from "../../../protocol/messages.js";
import type { Adapter, Endpoint } from "../../adapter.js";
import type { Quirks } from "../../quirks.js";
import { openAiAdapter } from "../openai/adapter.js";
import { dataUrl, type Format } from "../openai/format.js";
import { ChatReader } from "./reader.js";

/** What Gemini accepts on a call that another model made. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

function partOf(attachment: Attachment): ChatCompletionContentPart {
  if (attachment.kind === "image") return { type: "image_url", image_url: { url: dataUrl(attachment) } };
  const subtype = attachment.mediaType.replace(/^audio\/(x-)?/, "");
  const format = (subtype === "mpeg" ? "mp3" : subtype) as "mp3" | "wav";
  return { type: "input_audio", input_audio: { data: attachment.base64, format } };
}

function assistantOf({ text, calls, carry }: AssistantMessage, quirks: Quirks): ChatCompletionMessageParam {
  const toolCalls = calls.map((call, position) => ({
    id: call.id,
    type: "function" as const,
    function: { name: call.name, arguments: call.arguments },
    ...(call.carry ?? (quirks.requires_thought_signature && position === 0 && UNSIGNED)),
  }));
  return {
    role: "assistant",
    content: text || null,
    ...(quirks.requires_reasoning_content && { reasoning_content: " " }),
    ...carry,
    tool_calls: calls.length > 0 ? toolCalls : undefined,
  };
}

function messageOf(message: Message, quirks: Quirks): ChatCompletionMessageParam {
  if (message.role === "assistant") return assistantOf(message, quirks);
  const { text, attachments } = message;
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: text };
  return { role: "user", content: attachments?.length ? [{ type: "text", text }, ...attachments.map(partOf)] : text };
}

const FORMAT: Format = {
  path: "/chat/completions",
  historyField: "messages",
  fields: ({ model, maxOutput, effort, temperature, topP }, quirks) => ({
    model,
    stream: true,
    stream_options: quirks.no_stream_options ? undefined : { include_usage: true },
    [quirks.max_completion_tokens ? "max_completion_tokens" : "max_tokens"]: maxOutput,
    reasoning_effort: effort,
    temperature,
    top_p: topP,
  }),
  tool: ({ name, description, parameters }): ChatCompletionFunctionTool => ({
    type: "function",
    function: { name, description, parameters: { ...parameters } },
  }),
  items: (message, quirks) => [messageOf(message, quirks)],
  reader: (listeners) => new ChatReader(listeners),
};

export const connect = (endpoint: Endpoint): Promise<Adapter> => openAiAdapter(FORMAT, endpoint);
