// Every departure from a protocol that changes a request, and how a server's refusal gives it away.
import type { Message } from "../protocol/messages.js";

const SIGNS = {
  max_completion_tokens: /max_completion_tokens|(unsupported|unknown|unrecognized).{0,40}max_tokens/i,
  no_output_limit: /max[_ ]?(completion|output|new)?[_ ]?tokens|output (token )?limit/i,
  no_top_p: /top_p/i,
  no_temperature: /temperature/i,
  no_cache_marks: /cache_control/i,
  no_cache_key: /prompt_cache_key/i,
  no_eager_input: /eager_input_streaming/i,
  no_reasoning_summary: /reasoning.summar/i,
  no_adaptive_thinking: /adaptive.{0,30}(not supported|does not match)|thinking\.(adaptive\.)?display/i,
  requires_adaptive_thinking: /thinking\.type\.enabled.{0,10}not supported/i,
  no_thinking:
    /(not support|unknown|unsupported).{0,30}thinking|thinking.{0,20}not (supported|permitted)|expected `thinking`/i,
  no_reasoning_effort:
    /reasoning[_. ]?effort|output_config|effort (parameter|level)|['"`]reasoning['"`]|does not support thinking/i,
  no_stream_options: /stream_options|include_usage/i,
  no_encrypted_reasoning: /encrypted.content.{0,30}not supported|['"`]include['"`]/i,
  requires_reasoning_content:
    /reasoning_content.*(passed back|missing|required)|(missing|requires).*reasoning_content/i,
  requires_thought_signature: /thought.?signature/i,
  no_reasoning_replay: /reasoning|encrypted.content|extra_content/i,
  requires_tools: /toolConfig|without .?tools|tools.{0,20}(must be|is required)/i,
  requires_reply_after_results: /role .user. after role .tool.|roles must alternate/i,
  short_call_ids: /(call.id|tool_calls\S*\.id|tool_use\.id).{0,80}(length|too long|pattern)/i,
  no_images:
    /(support|unknown variant).{0,40}(image input|images|image_url|vision)|image.{0,30}(not|only) supported|not a multimodal/i,
  no_audio: /(support|unknown variant).{0,40}audio|audio.{0,30}(not|only) supported/i,
} satisfies Record<string, RegExp>;

export const QUIRKS = Object.keys(SIGNS);

export interface Quirks extends Partial<Record<keyof typeof SIGNS, boolean>> {
  /** The most output tokens that the server lets a request ask for. */
  outputLimit?: number;
  /** Messages whose reasoning or attachments the server has refused. That says nothing of other conversations. */
  refused?: ReadonlySet<Message>;
}

const OUTPUT_LIMIT_WHERE_REQUIRED = 8192;
const LEAST_OUTPUT_LIMIT = 256;

function outputLimitIn(refusal: string, asked: number | undefined): number | undefined {
  if (!SIGNS.no_output_limit.test(refusal)) return undefined;
  if (asked === undefined) return /required/i.test(refusal) ? OUTPUT_LIMIT_WHERE_REQUIRED : undefined;
  const numbers = refusal.match(/(?<![\w.<-])\d+(,\d{3})*(?![\w-])/g) ?? [];
  const limits = numbers.map((text) => Number(text.replaceAll(",", "")));
  const lower = limits.filter((limit) => limit >= LEAST_OUTPUT_LIMIT && limit < asked);
  return lower.length > 0 ? Math.max(...lower) : undefined;
}

const STALE_REASONING =
  /signature.{0,20}thinking|thinking.{0,60}(signature|cannot be modified)|encrypted.content.{0,80}(verified|decrypted)/i;
const BAD_IMAGE =
  /(could not|unable to) process.{0,10} image|image.{0,60}(exceeds?|not valid|does not match)|invalid.image/i;

/** The messages that a refusal may be about, if it blames what one of them holds. */
export function messagesBlamedBy(refusal: string, messages: readonly Message[]): Message[] {
  if (STALE_REASONING.test(refusal)) return messages.filter(({ role }) => role === "assistant");
  return BAD_IMAGE.test(refusal) ? messages.filter((message) => "attachments" in message) : [];
}

/** The changes that a refusal suggests, the mildest first. */
export function correctionsFor(refusal: string, askedOutput: number | undefined): Quirks[] {
  const outputLimit = outputLimitIn(refusal, askedOutput);
  const flags = Object.entries(SIGNS).flatMap(([quirk, sign]): Quirks[] =>
    sign.test(refusal) ? [{ [quirk]: true }] : [],
  );
  return outputLimit ? [{ outputLimit }, ...flags] : flags;
}
