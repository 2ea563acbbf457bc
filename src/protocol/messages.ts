// A conversation, in a form that belongs to no provider.

export interface ToolCall {
  /** Not empty, and distinct within its reply. */
  id: string;
  name: string;
  /** JSON text, as the model wrote it. */
  arguments: string;
  /** The output limit fell in the middle of it. */
  isCutOff?: boolean;
  /** Provider data that must go back unchanged. Only the gateway reads it. */
  carry?: Record<string, unknown>;
}

export interface Attachment {
  kind: "image" | "audio";
  mediaType: string;
  base64: string;
}

export interface UserMessage {
  role: "user";
  text: string;
  attachments?: Attachment[];
  /** Set when the message came through the mailbox: with the subagent whose `report` it is, or the `call` that sent it. */
  mail?: { id: number; from: Sender; report?: string; call?: string };
  /** Set when the text may be cut to save room: how to get the rest. */
  rest?: string;
  /** What it is about. Compaction keeps the latest message on each such topic. */
  topic?: string;
}

export type Sender = "person" | "lead" | "retinue";

export interface AssistantMessage {
  role: "assistant";
  text: string;
  calls: ToolCall[];
  /** Provider data, such as reasoning, that must go back unchanged. Only the gateway reads it. */
  carry?: Record<string, unknown>;
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  text: string;
  attachments?: Attachment[];
  /** How to get the rest of the text, should it be cut to save room. */
  rest?: string;
  topic?: string;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  /** The part of `inputTokens` that the provider served from its cache. */
  cachedTokens: number;
  /** The part that it wrote to its cache, if it charges for that. */
  cacheWriteTokens?: number;
  /** In US dollars, or the currency of the configured prices. Absent if no price is known. */
  cost?: number;
  /** Whether any of the counts is Retinue's guess, because the server gave none. */
  estimated: boolean;
}

export interface Reply {
  message: AssistantMessage;
  /** Why the model stopped: `stop`, `tool_calls`, `length`, `content_filter`, or the server's own word. */
  finish: string;
  usage: Usage;
}

export interface ModelFailure {
  /** Only `unavailable` is a passing fault that another attempt at the task may get past. */
  kind: "context_overflow" | "rate_limit" | "quota" | "auth" | "rejected" | "unavailable" | "aborted";
  message: string;
}

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, estimated: false };

export const totalTokens = (usage: Usage): number => usage.inputTokens + usage.outputTokens;

export function addUsage(a: Usage, b: Usage): Usage {
  const sum: Usage = {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    estimated: a.estimated || b.estimated,
  };
  if (a.cacheWriteTokens || b.cacheWriteTokens)
    sum.cacheWriteTokens = (a.cacheWriteTokens ?? 0) + (b.cacheWriteTokens ?? 0);
  if (a.cost !== undefined || b.cost !== undefined) sum.cost = (a.cost ?? 0) + (b.cost ?? 0);
  return sum;
}
