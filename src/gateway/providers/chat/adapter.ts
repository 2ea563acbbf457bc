import type { ChatCompletionContentPart, ChatCompletionFunctionTool } from "openai/resources/chat/completions";
import type { AssistantMessage, Attachment, Message } from "../../../protocol/messages.js";
import type { Adapter, Endpoint } from "../../adapter.js";
import { wantsCacheMarks } from "../../caching.js";
import type { Quirks } from "../../quirks.js";
import { CACHE_MARK, dataUrl, type Format, moreItems, openList, type RequestSettings } from "../format.js";
import { openAiAdapter } from "../openai/adapter.js";
import { ChatReader } from "./reader.js";

/** What Gemini accepts on a call that another model made. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

function partOf(attachment: Attachment): ChatCompletionContentPart {
  if (attachment.kind === "image") return { type: "image_url", image_url: { url: dataUrl(attachment) } };
  const subtype = attachment.mediaType.replace(/^audio\/(x-)?/, "");
  const format = (subtype === "mpeg" ? "mp3" : subtype) as "mp3" | "wav";
  return { type: "input_audio", input_audio: { data: attachment.base64, format } };
}

function assistantOf({ text, calls, carry }: AssistantMessage, quirks: Quirks): object {
  const toolCalls = calls.map((call, position) => ({
    id: call.id,
    type: "function" as const,
    function: { name: call.name, arguments: call.arguments },
    ...(call.carry ?? (quirks.requires_thought_signature && position === 0 && UNSIGNED)),
  }));
  // Mistral's reasoning is a part of the content.
  const { thinking, ...fields } = carry ?? {};
  const parts = thinking && [
    { type: "thinking", thinking: [{ type: "text", text: thinking }] },
    ...(text ? [{ type: "text", text }] : []),
  ];
  return {
    role: "assistant",
    content: parts || text || null,
    ...(quirks.requires_reasoning_content && { reasoning_content: " " }),
    ...fields,
    tool_calls: calls.length > 0 ? toolCalls : undefined,
  };
}

function messageOf(message: Message, quirks: Quirks): object {
  if (message.role === "assistant") return assistantOf(message, quirks);
  const { text, attachments } = message;
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: text };
  return { role: "user", content: attachments?.length ? [{ type: "text", text }, ...attachments.map(partOf)] : text };
}

/** Ends with a text part, on which a cache mark can go. */
function markableMessageOf(message: Message, quirks: Quirks): object {
  if (message.role === "assistant") return assistantOf(message, quirks);
  const text = { type: "text", text: message.text.trim() ? message.text : "(empty)" };
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: [text] };
  return { role: "user", content: [...(message.attachments ?? []).map(partOf), text] };
}

const openingWith = (content: unknown, settings: RequestSettings, quirks: Quirks): string =>
  openList({
    model: settings.target.model,
    stream: true,
    stream_options: quirks.no_stream_options ? undefined : { include_usage: true },
    [quirks.max_completion_tokens ? "max_completion_tokens" : "max_tokens"]: settings.maxOutput,
    reasoning_effort: settings.effort,
    temperature: settings.temperature,
    top_p: settings.topP,
    prompt_cache_key: settings.cacheKey,
    messages: [{ role: "system", content }],
  });

const PLAIN: Format = {
  tool: ({ name, description, parameters }): ChatCompletionFunctionTool => ({
    type: "function",
    function: { name, description, parameters: { ...parameters } },
  }),
  noCalls: "none",
  opening: openingWith,
  message: (message, quirks) => moreItems([messageOf(message, quirks)]),
  end: "]}",
};

const MARKED: Format = {
  ...PLAIN,
  opening: (text, settings, quirks) => openingWith([{ type: "text", text, ...CACHE_MARK }], settings, quirks),
  message: (message, quirks) => moreItems([markableMessageOf(message, quirks)]),
  markAt: "}]}".length,
};

export const connect = (endpoint: Endpoint): Promise<Adapter> =>
  openAiAdapter(
    {
      path: "/chat/completions",
      formatFor: ({ target }, quirks) => (wantsCacheMarks(target) && !quirks.no_cache_marks ? MARKED : PLAIN),
      reader: (listeners) => new ChatReader(listeners),
    },
    endpoint,
  );
