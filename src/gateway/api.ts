import type { AssistantMessage, Message } from "../protocol/messages.js";
import type { Quirks } from "./quirks.js";
import type { Listeners, SessionOptions, ToolSpec } from "./session.js";

/** A reply as the server sent it. Its calls may lack ids or arguments. */
export interface Draft extends Omit<AssistantMessage, "role"> {
  finish?: string;
  tokens?: { input?: number; output?: number; cached?: number };
}

/** Assembles one reply. */
export interface ReplyReader<Event = never> {
  /** Takes a stream event or a whole body, and returns how many characters it added. Throws the errors it holds. */
  take(event: Event): number;
  /** Whether the server has said why the model stopped. */
  readonly finished: boolean;
  /** Whether nothing more can follow. */
  readonly closed: boolean;
  draft(): Draft;
}

export interface RequestSettings extends Pick<SessionOptions, "effort" | "temperature" | "topP"> {
  model: string;
  maxOutput?: number;
}

/** What differs between Chat Completions and Responses. */
export interface Api {
  path: string;
  /** The field of a request that lists the conversation. */
  historyField: string;
  fields(settings: RequestSettings, quirks: Quirks): object;
  tool(spec: ToolSpec): object;
  system(text: string): object;
  items(message: Message, quirks: Quirks): object[];
  reader(listeners: Listeners): ReplyReader;
}

export const dataUrl = ({ mediaType, base64 }: { mediaType: string; base64: string }): string =>
  `data:${mediaType};base64,${base64}`;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const isJsonObject = (text: string): boolean => text.trimEnd().endsWith("}") && parseJson(text) !== undefined;

/** Servers send objects and numbers where text belongs, a call's arguments above all. */
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);
