import type { FunctionTool, ResponseInputContent } from "openai/resources/responses/responses";
import type { AssistantMessage, Attachment, Message } from "../../../protocol/messages.js";
import type { Adapter, Endpoint } from "../../adapter.js";
import { dataUrl, type Format, moreItems, openList } from "../format.js";
import { openAiAdapter } from "../openai/adapter.js";
import { type CallCarry, ResponsesReader, TEXT_GAP, type TextCarry } from "./reader.js";

const partOf = (attachment: Attachment): ResponseInputContent =>
  attachment.kind === "image"
    ? { type: "input_image", image_url: dataUrl(attachment), detail: "auto" }
    : { type: "input_text", text: "[Audio is left out: the Responses API takes none.]" };

/** The items of a reply, in the order and with the fields that they came with. */
function assistantItems({ text, calls, carry }: AssistantMessage): object[] {
  // Release 0.1.0 stored one text's reasoning and phase at the top.
  const whole = { reasoning: carry?.reasoning, fields: { phase: carry?.phase }, callsBefore: 0, length: text.length };
  const texts = (carry?.texts ?? [whole]) as TextCarry[];
  const groups = calls.map(({ id, name, arguments: json, carry }): object[] => {
    const { reasoning = [], fields } = (carry ?? {}) as CallCarry;
    return [...reasoning, { ...fields, type: "function_call", call_id: id, name, arguments: json }];
  });
  let start = 0;
  for (const [index, { reasoning = [], fields, callsBefore, length }] of texts.entries()) {
    const part = text.slice(start, index === texts.length - 1 ? undefined : start + length);
    start += length + TEXT_GAP.length;
    const content = [{ type: "output_text", text: part, ...(fields?.id !== undefined && { annotations: [] }) }];
    const message = { ...fields, type: "message", role: "assistant", content };
    groups.splice(callsBefore + index, 0, part ? [...reasoning, message] : []);
  }
  return groups.flat();
}

function itemsOf(message: Message): object[] {
  if (message.role === "assistant") return assistantItems(message);
  const { text, attachments = [] } = message;
  if (message.role === "tool") return [{ type: "function_call_output", call_id: message.callId, output: text }];
  return [{ role: "user", content: [{ type: "input_text", text }, ...attachments.map(partOf)] }];
}

const FORMAT: Format = {
  opening(system, { target, maxOutput, effort, temperature, topP, cacheKey }, quirks) {
    // A model that does not reason refuses the field.
    const reasons = (target.known?.reasons ?? effort !== undefined) && effort !== "none";
    const summary = reasons && !quirks.no_reasoning_summary && !quirks.no_reasoning_effort ? "auto" : undefined;
    return openList({
      model: target.model,
      stream: true,
      store: false,
      include: quirks.no_encrypted_reasoning ? undefined : ["reasoning.encrypted_content"],
      max_output_tokens: maxOutput,
      reasoning: (effort ?? summary) && { effort, summary },
      temperature,
      top_p: topP,
      prompt_cache_key: cacheKey,
      input: [{ role: "system", content: system }],
    });
  },
  // Strict mode, the default here, would make every optional parameter required.
  tool: ({ name, description, parameters }): FunctionTool => ({
    type: "function",
    name,
    description,
    parameters: { ...parameters },
    strict: false,
  }),
  noCalls: "none",
  message: (message) => moreItems(itemsOf(message)),
  end: "]}",
};

export const connect = (endpoint: Endpoint): Promise<Adapter> =>
  openAiAdapter(
    { path: "/responses", formatFor: () => FORMAT, reader: (listeners) => new ResponsesReader(listeners) },
    endpoint,
  );
