import type { Attachment, Message } from "../../../protocol/messages.js";
import type { Quirks } from "../../quirks.js";
import type { Listeners, SessionOptions, ToolSpec } from "../../session.js";
import type { ReplyReader } from "../../stream.js";

export interface RequestSettings extends Pick<SessionOptions, "effort" | "temperature" | "topP"> {
  model: string;
  maxOutput?: number;
}

/** What differs between Chat Completions and Responses. */
export interface Format {
  path: string;
  /** The field of a request that lists the conversation. */
  historyField: string;
  fields(settings: RequestSettings, quirks: Quirks): object;
  tool(spec: ToolSpec): object;
  items(message: Message, quirks: Quirks): object[];
  reader(listeners: Listeners): ReplyReader;
}

export const dataUrl = ({ mediaType, base64 }: Attachment): string => `data:${mediaType};base64,${base64}`;
