import type { FunctionTool, ResponseInputContent } from "openai/resources/responses/responses";
import type { AssistantMessage, Attachment, Message } from "../../../protocol/messages.js";
import type { Adapter, Endpoint } from "../../adapter.js";
import { openAiAdapter } from "../openai/adapter.js";
import { dataUrl, type Format } from "../openai/format.js";
import { ResponsesReader } from "./reader.js";

const partOf = (attachment: Attachment): ResponseInputContent =>
  attachment.kind === "image"
    ? { type: "input_image", image_url: dataUrl(attachment), detail: "auto" }
    : { type: "input_text", text: "[Audio is left out: the Responses API takes none.]" };

const reasoningIn = (carry: AssistantMessage["carry"]): object[] => (carry?.reasoning as object[] | undefined) ?? [];

function assistantItems({ text, calls, carry }: AssistantMessage): object[] {
  const message = { type: "message", role: "assistant", content: [{ type: "output_text", text }], phase: carry?.phase };
  return [
    ...(text ? [...reasoningIn(carry), message] : []),
    ...calls.flatMap((call) => [
      ...reasoningIn(call.carry),
      { type: "function_call", call_id: call.id, name: call.name, arguments: call.arguments },
    ]),
  ];
}

function itemsOf(message: Message): object[] {
  if (message.role === "assistant") return assistantItems(message);
  const { text, attachments = [] } = message;
  if (message.role === "tool") return [{ type: "function_call_output", call_id: message.callId, output: text }];
  return [{ role: "user", content: [{ type: "input_text", text }, ...attachments.map(partOf)] }];
}

const FORMAT: Format = {
  path: "/responses",
  historyField: "input",
  fields: ({ model, maxOutput, effort, temperature, topP }, quirks) => ({
    model,
    stream: true,
    store: false,
    include: quirks.no_encrypted_reasoning ? undefined : ["reasoning.encrypted_content"],
    max_output_tokens: maxOutput,
    reasoning: effort === undefined ? undefined : { effort },
    temperature,
    top_p: topP,
  }),
  // Strict mode, the default here, would make every optional parameter required.
  tool: ({ name, description, parameters }): FunctionTool => ({
    type: "function",
    name,
    description,
    parameters: { ...parameters },
    strict: false,
  }),
  items: itemsOf,
  reader: (listeners) => new ResponsesReader(listeners),
};

export const connect = (endpoint: Endpoint): Promise<Adapter> => openAiAdapter(FORMAT, endpoint);
