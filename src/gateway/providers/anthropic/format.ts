/// <reference lib="es2024.string" />
import { nearestEffort } from "../../../config/effort.js";
import type { AssistantMessage, Attachment, Message, ToolCall } from "../../../protocol/messages.js";
import type { Quirks } from "../../quirks.js";
import type { SessionOptions } from "../../session.js";
import { CACHE_MARK, type Format, moreItems, openList, type RequestSettings } from "../format.js";
import type { Slot } from "./reader.js";

const OUTPUT = { unknown: 32_000, most: 64_000, afterRefusal: 4096 };
const EFFORTS = ["low", "medium", "high", "xhigh", "max"];
/** For models that take a number of tokens in place of an effort. */
const BUDGETS: Record<string, number> = {
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 32_768,
};
const LEAST_BUDGET = 1024;
const MOST_IMAGE_CHARACTERS = 5 * 2 ** 20;

const isClaude = (model: string): boolean => /claude/i.test(model);

/** The API refuses a block with nothing to read in it. */
const textBlocks = (text: string): object[] => (text.trim() ? [{ type: "text", text }] : []);

function attachmentBlock({ kind, mediaType, base64 }: Attachment): object {
  const leftOut = (why: string) => ({ type: "text", text: `[An attachment is left out: this model takes ${why}.]` });
  if (kind === "audio") return leftOut("no audio input");
  if (!/^image\/(jpeg|png|gif|webp)$/.test(mediaType)) return leftOut("only JPEG, PNG, GIF and WebP images");
  if (base64.length > MOST_IMAGE_CHARACTERS) return leftOut("images of up to 3.75 MB");
  return { type: "image", source: { type: "base64", media_type: mediaType, data: base64 } };
}

function callBlock({ id, name, arguments: json }: ToolCall): object {
  const input = JSON.parse(json, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  return { type: "tool_use", id, name, input };
}

/** Thinking goes back in its place among the text and the calls. */
function assistantBlocks({ text, calls, carry }: AssistantMessage): object[] {
  const waiting = calls.map(callBlock);
  let rest = text;
  const placed = ((carry?.slots ?? []) as Slot[]).flatMap((slot) => {
    if (slot === "call") return waiting.splice(0, 1);
    if (typeof slot !== "number") return [slot];
    const part = rest.slice(0, slot);
    rest = rest.slice(slot);
    return textBlocks(part);
  });
  const isBlank = calls.length === 0 && !text.trim();
  return [...placed, ...textBlocks(isBlank ? "(no reply)" : rest), ...waiting];
}

function blocksOf(message: Message): object[] {
  if (message.role === "assistant") return assistantBlocks(message);
  const text = message.text.trim() ? message.text : "(empty)";
  if (message.role === "tool") return [{ type: "tool_result", tool_use_id: message.callId, content: text }];
  return [...textBlocks(text), ...(message.attachments ?? []).map(attachmentBlock)];
}

const sideOf = (role: Message["role"]): string => (role === "assistant" ? role : "user");

/** Roles must alternate, so a message's list of blocks stays open for the results and the mail that follow it. */
function continuation(message: Message, _: Quirks, previous: Message["role"] | undefined): string {
  const blocks = moreItems(blocksOf(message));
  const side = sideOf(message.role);
  if (previous && sideOf(previous) === side) return blocks;
  return `${previous ? "]}," : ""}{"role":"${side}","content":[${blocks.slice(",".length)}`;
}

function thinkingOf(settings: RequestSettings, quirks: Quirks): object | undefined {
  const { target, effort, temperature, topP, maxOutput = 0, lacksOpeningThought } = settings;
  const isAdaptive =
    quirks.requires_adaptive_thinking || (target.known ? target.known.adaptive : isClaude(target.model));
  if (isAdaptive && !quirks.no_adaptive_thinking) {
    // Thinking rules out sampling settings, so it is the default only without them.
    const thinks = effort ? effort !== "none" : temperature === undefined && topP === undefined;
    return {
      thinking: thinks && !quirks.no_thinking ? { type: "adaptive", display: "summarized" } : undefined,
      output_config: effort && { effort: nearestEffort(effort, EFFORTS) },
    };
  }
  // With a budget, a turn that began without thinking must end without it.
  const budget_tokens = Math.min(BUDGETS[effort ?? ""] ?? 0, Math.floor(maxOutput / 2));
  const thinks = budget_tokens >= LEAST_BUDGET && !quirks.no_thinking && !lacksOpeningThought;
  return thinks ? { thinking: { type: "enabled", budget_tokens } } : undefined;
}

function newFormat(marksCache: boolean, streamsInput: boolean): Format {
  return {
    tool: ({ name, description, parameters }) => ({
      name,
      description,
      input_schema: parameters,
      // Else a long file is held back until it is whole, which looks like silence.
      eager_input_streaming: streamsInput || undefined,
    }),
    noCalls: { type: "none" },
    opening: (text, settings, quirks) =>
      openList({
        model: settings.target.model,
        stream: true,
        max_tokens: settings.maxOutput,
        ...thinkingOf(settings, quirks),
        temperature: settings.temperature,
        top_p: settings.topP,
        system: text ? [{ type: "text", text, ...(marksCache && CACHE_MARK) }] : undefined,
        messages: [],
      }),
    message: continuation,
    end: "]}]}",
    markAt: marksCache ? "}".length : undefined,
    defaultOutput: ({ target }, quirks) =>
      quirks.no_output_limit ? OUTPUT.afterRefusal : Math.min(OUTPUT.most, target.known?.output ?? OUTPUT.unknown),
    isStrict: true,
  };
}

/** Encoded tools are shared by the identity of their format. */
const formats = new Map<string, Format>();

export function formatFor({ target }: SessionOptions, quirks: Quirks): Format {
  const flags = [!quirks.no_cache_marks, isClaude(target.model) && !quirks.no_eager_input] as const;
  const format = formats.get(flags.join()) ?? newFormat(...flags);
  formats.set(flags.join(), format);
  return format;
}
