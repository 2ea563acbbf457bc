import type { Attachment, Message } from "../../protocol/messages.js";
import type { Quirks } from "../quirks.js";
import type { SessionOptions, ToolSpec } from "../session.js";

export interface RequestSettings extends Pick<SessionOptions, "target" | "effort" | "temperature" | "topP"> {
  maxOutput?: number;
  /** Tells the provider which requests share a start. */
  cacheKey?: string;
  /** The model is in the middle of a turn whose first reply goes back without reasoning. */
  lacksOpeningThought: boolean;
}

/** How a protocol spells a request. A body is its tools, its opening, its messages and its `end`, in that order. */
export interface Format {
  tool(spec: ToolSpec): object;
  /** The value of `tool_choice` that allows no calls. */
  noCalls: unknown;
  /** From the first setting up to the conversation's first message. */
  opening(system: string, settings: RequestSettings, quirks: Quirks): string;
  /** Continues the body after a message of the role `previous`. */
  message(message: Message, quirks: Quirks, previous: Message["role"] | undefined): string;
  end: string;
  /** Set if requests carry cache marks: how many bytes before the end of a user's or tool's message one goes. */
  markAt?: number;
  /** The output limit to ask for when the config names none, if the protocol needs one. */
  defaultOutput?(options: SessionOptions, quirks: Quirks): number;
  /** Whether call ids must be plain and differ throughout a conversation, and a turn must open with reasoning. */
  isStrict?: boolean;
}

export const CACHE_MARK = { cache_control: { type: "ephemeral" } } as const;

/** The JSON of `fields` without its braces, and with its last field, a list, left open. */
export const openList = (fields: object): string => JSON.stringify(fields).slice("{".length, -"]}".length);

/** Continues an open list that is not empty. */
export const moreItems = (items: readonly object[]): string => items.map((item) => `,${JSON.stringify(item)}`).join("");

export const dataUrl = ({ mediaType, base64 }: Attachment): string => `data:${mediaType};base64,${base64}`;
