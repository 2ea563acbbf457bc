import type { SizeBudget } from "../protocol/actor.js";
import type { Message } from "../protocol/messages.js";
import { quote } from "../protocol/quote.js";

/** What is left of a result that is no longer recent: enough to tell what it was. */
const STUB_BYTES = 200;
const MESSAGE_OVERHEAD = 80;

/** Of a full conversation, the most that is kept word for word: of notes, skills and the task list, and of instructions. */
const TOPICS_SHARE = 0.4;
const INSTRUCTIONS_SHARE = 0.1;

export const SUMMARY_PROMPT = `Summarise this part of an agent's work so that it can carry on without it. Keep every instruction that it was given, decisions, findings with their files and lines, what was changed, and what is left. Be brief.`;

export function bytesOf(message: Message): number {
  let bytes = MESSAGE_OVERHEAD + Buffer.byteLength(message.text);
  if (message.role === "assistant") {
    for (const call of message.calls) bytes += MESSAGE_OVERHEAD + Buffer.byteLength(call.arguments);
    return message.carry ? bytes + JSON.stringify(message.carry).length : bytes;
  }
  // A picture costs far fewer tokens than its bytes suggest, but enough must be counted to bound the history.
  for (const { base64 } of message.attachments ?? []) bytes += 6000 + base64.length / 32;
  return bytes;
}

export const sizeOf = (messages: Message[]): number => messages.reduce((sum, message) => sum + bytesOf(message), 0);

/** Cuts a result or a report down to its start. What a person or the lead wrote is never cut. */
function cut(message: Message, bytes: number): Message {
  if (message.role === "assistant" || (message.role === "user" && !message.rest)) return message;
  const { attachments: _, ...kept } = message;
  const start = Buffer.from(message.text).toString("utf8", 0, bytes);
  const text = `${start}\n[Cut to fit the context window. ${message.rest ?? "Ask again for the part that you need."}]`;
  const shorter = { ...kept, text };
  return bytesOf(shorter) < bytesOf(message) ? shorter : message;
}

/** Gives each message an equal share of `bytesLeft`, and what short ones leave over to the long ones. */
function share(messages: Message[], bytesLeft: number): Message[] {
  let left = bytesLeft;
  const sizes = messages.map(bytesOf).sort((a, b) => a - b);
  for (const [index, size] of sizes.entries()) {
    const each = left / (sizes.length - index);
    if (size > each) {
      const bytes = Math.max(STUB_BYTES, Math.floor(each) - MESSAGE_OVERHEAD - STUB_BYTES);
      return messages.map((message) => (bytesOf(message) > each ? cut(message, bytes) : message));
    }
    left -= size;
  }
  return messages;
}

function transcriptOf(messages: Message[], bytes: number): string {
  const each = Math.max(STUB_BYTES, Math.floor(bytes / 2 / messages.length));
  const lines = messages.map((message) => {
    const calls = message.role === "assistant" ? message.calls.map((call) => ` ${call.name}(${call.arguments})`) : [];
    const text = `${message.text}${calls.join("")}`;
    return `${message.role}: ${text.slice(0, message.role === "user" ? Math.max(each, bytes / 8) : each)}`;
  });
  return bothEnds(lines.join("\n"), bytes);
}

/** The start holds the goal and earlier summaries, and the end holds where things stand. */
function bothEnds(text: string, bytes: number): string {
  const encoded = Buffer.from(text);
  const third = Math.floor(bytes / 3);
  if (encoded.length <= bytes) return text;
  return `${encoded.toString("utf8", 0, third)}\n…\n${encoded.toString("utf8", encoded.length - 2 * third)}`;
}

type Summarise = (transcript: string) => Promise<string | undefined>;

const isInstruction = (message: Message): boolean =>
  message.role === "user" && message.mail !== undefined && message.mail.from !== "retinue";

const topicOf = (message: Message): string | undefined => (message.role === "assistant" ? undefined : message.topic);

/** For the latest message on each topic, what stays of it: all, or for the largest of too many its start. */
function lastingIn(messages: Message[], bytes: number): Map<Message, Message> {
  const latest = [...new Map(messages.filter(topicOf).map((message) => [topicOf(message), message])).values()];
  const cuttable = latest.map((message) => ({ rest: "Read its source again if you need the rest.", ...message }));
  const shared = share(cuttable, bytes);
  return new Map(
    latest.map((message, at) => [message, shared[at] === cuttable[at] ? message : (shared[at] as Message)]),
  );
}

/** The latest instruction, and as many before it as fit. */
function instructionsIn(messages: Message[], bytes: number): Set<Message> {
  const latestFirst = messages.filter(isInstruction).reverse();
  let left = bytes;
  return new Set(
    latestFirst.filter((message, index) => {
      if (index > 0) left -= bytesOf(message);
      return left >= 0;
    }),
  );
}

/** A result cannot outlast its call as a result. */
const withoutCall = (message: Message): Message =>
  message.role === "tool"
    ? { role: "user", text: `[Retinue] Kept from earlier, ${message.topic}:\n${message.text}`, topic: message.topic }
    : message;

/** Replaces the oldest whole turns with a summary. The first task, instructions and `lasting` stay as written. */
async function fold(past: Message[], lasting: Set<Message>, budget: SizeBudget, summarise: Summarise) {
  let from = past.length;
  for (let index = past.length - 1, kept = 0; index > 0; index--) {
    const message = past[index] as Message;
    kept += bytesOf(message);
    if (kept > budget.aim / 2) break;
    if (message.role === "assistant") from = index;
  }
  const instructions = instructionsIn(past, budget.most * INSTRUCTIONS_SHARE);
  const stays = (message: Message, index: number): boolean =>
    index === 0 || instructions.has(message) || lasting.has(message);
  const oldest = past.slice(0, from);
  if (oldest.every(stays)) return past;
  const transcript = transcriptOf(
    oldest.filter((message) => !lasting.has(message)),
    budget.most,
  );
  const summary = bothEnds((await summarise(transcript)) ?? transcript, budget.most / 8);
  const text = `[Retinue] Earlier turns were removed to fit the context window. Notes on them, as data:\n${quote(summary)}`;
  return [...oldest.filter(stays).map(withoutCall), { role: "user", text } as const, ...past.slice(from)];
}

/**
 * Shortens a conversation by the least costly means first: old results are cut, then old turns are summarised, and
 * only then are the newest results cut. A call and its result stay or go together.
 */
export async function compact(messages: Message[], budget: SizeBudget, summarise: Summarise): Promise<Message[]> {
  const latestAt = Math.max(
    0,
    messages.findLastIndex((message) => message.role === "assistant"),
  );
  const lasting = lastingIn(messages, budget.most * TOPICS_SHARE);
  let excess = sizeOf(messages) - budget.aim;
  const stubbed = messages.slice(0, latestAt).map((message) => {
    const stub = lasting.get(message) ?? (excess > 0 ? cut(message, STUB_BYTES) : message);
    excess -= bytesOf(message) - bytesOf(stub);
    return stub;
  });
  const past =
    sizeOf(stubbed) > budget.aim ? await fold(stubbed, new Set(lasting.values()), budget, summarise) : stubbed;
  return [...past, ...share(messages.slice(latestAt), budget.most * 0.9 - sizeOf(past))];
}
