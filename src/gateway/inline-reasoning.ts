// Reasoning that a server leaves in the text, between tags, because it has no parser for the model.
import type { Draft } from "./adapter.js";
import type { Listeners } from "./session.js";

const CHANNEL = "<|channel|>";

const TAGS = [
  ...["think", "thinking", "thought", "reasoning", "seed:think"].map((name) => [`<${name}>`, `</${name}>`] as const),
  ["[THINK]", "[/THINK]"] as const,
  // In gpt-oss's Harmony format, all that comes before the final channel's text.
  ...[CHANNEL, `<|start|>assistant${CHANNEL}`].flatMap((start) => [
    [`${start}analysis<|message|>`, "<|end|>"] as const,
    [`${start}commentary<|message|>`, "<|end|>"] as const,
    [`${start}final<|message|>`, ""] as const,
  ]),
];
/** Some templates put the opening tag in the prompt. A tag that is quoted, or stands in a sentence, is only mentioned. */
const LONE_CLOSING = /(?:^|\n|[.!?。])<\/think>|(?<![`"' (])<\/think>[ \t]*(?:\n|$)/;

const tagsAt = (text: string) => TAGS.find(([opening]) => text.startsWith(opening));

export const endsInCodeBlock = (text: string): boolean => (text.match(/^[ \t]*```/gm)?.length ?? 0) % 2 === 1;

/** Passes streamed text on, and what stands between tags at its start as reasoning. */
export class ReasoningFilter implements Listeners {
  #state: "start" | "reasoning" | "text" = "start";
  #closing = "";
  /** What may turn out to be a tag. */
  #held = "";

  constructor(private readonly to: Listeners) {}

  onReasoning(delta: string): void {
    this.to.onReasoning?.(delta);
  }

  onText(delta: string): void {
    this.#held += delta;
    if (this.#state === "text") this.end();
    else if (this.#state === "reasoning") this.#readReasoning();
    else this.#readStart();
  }

  #readStart(): void {
    const text = this.#held.trimStart();
    const tags = tagsAt(text);
    if (tags) {
      [this.#state, this.#closing, this.#held] = ["reasoning", tags[1], text.slice(tags[0].length)];
      this.#readReasoning();
    } else if (!TAGS.some(([opening]) => opening.startsWith(text))) {
      if (this.#closing) this.#held = text;
      this.end();
    }
  }

  /** Lets go of what was held. */
  end(): void {
    if (this.#held) this.to[this.#state === "reasoning" ? "onReasoning" : "onText"]?.(this.#held);
    this.#state = "text";
    this.#held = "";
  }

  #readReasoning(): void {
    const held = this.#held;
    const at = held.indexOf(this.#closing);
    const safe = at < 0 ? Math.max(0, held.length - this.#closing.length) : at;
    if (safe > 0) this.onReasoning(held.slice(0, safe));
    this.#held = at < 0 ? held.slice(safe) : "";
    if (at < 0) return;
    this.#state = "start";
    this.onText(held.slice(at + this.#closing.length));
  }
}

/** The text after the reasoning at its start. Reasoning that is never closed leaves none. */
function afterTagged(text: string): string {
  let rest = text;
  for (let tags = tagsAt(rest.trimStart()); tags; tags = tagsAt(rest)) {
    const at = rest.indexOf(tags[1], tags[0].length);
    rest = at < 0 ? "" : rest.slice(at + tags[1].length).trimStart();
  }
  return rest;
}

function afterUnopened(text: string): string {
  const closing = text.includes("</think>") && !text.includes("<think>") && LONE_CLOSING.exec(text);
  if (!closing || endsInCodeBlock(text.slice(0, closing.index))) return text;
  return text.slice(closing.index + closing[0].length).trimStart();
}

/** Moves such reasoning from the draft's text to its `thought`. */
export function takeOutReasoning(draft: Draft): void {
  const { text } = draft;
  const tagged = afterTagged(text);
  draft.text = tagged === text && !draft.carry ? afterUnopened(text) : tagged;
  // gpt-oss's template refuses a history with channels in its text.
  if (draft.text !== text && !text.includes(CHANNEL)) draft.thought = text.slice(0, text.length - draft.text.length);
}
