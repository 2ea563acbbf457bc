/// <reference lib="es2024.string" />
import type { AssistantMessage, Attachment, Message, ToolCall, UserMessage } from "../../../protocol/messages.js";
import { BYTES_PER_TOKEN } from "../../adapter.js";
import { EncodedList, isJsonObject } from "../../json.js";
import type { Quirks } from "../../quirks.js";
import type { Format } from "./format.js";

const TOKENS_PER_ATTACHMENT = 1000;

function shortId(id: string): string {
  if (/^[a-z0-9]{9}$/i.test(id)) return id;
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(id).digest("hex").slice(0, 9);
}

/** A conversation as servers accept it, with each message encoded once. */
export class EncodedHistory {
  readonly #list = new EncodedList();
  readonly #unencoded: object[] = [];
  #messageCount = 0;
  #lastRole: Message["role"] | undefined;
  /** Corrects for attachments, whose size says nothing of their cost. */
  #tokenAdjustment = 0;

  /** `origin` names the model and API, and only what came from there is carried back. */
  constructor(
    private readonly format: Format,
    private readonly origin: string,
    private readonly quirks: Quirks,
  ) {}

  /** Each item follows a comma. */
  get pieces(): readonly Buffer[] {
    return this.#list.pieces;
  }

  get estimatedTokens(): number {
    return this.#list.byteLength / BYTES_PER_TOKEN + this.#tokenAdjustment;
  }

  /** Encodes the messages that it has not seen yet. */
  catchUp(messages: readonly Message[], count: number): void {
    // A tool result cannot hold attachments, so they follow the turn's last result.
    const held: Attachment[] = [];
    while (this.#messageCount < count) {
      const message = messages[this.#messageCount++] as Message;
      if (message.role === "assistant") this.#write(this.#assistant(message));
      else if (message.role === "user") this.#writeUser(message);
      else {
        this.#write({ role: "tool", callId: this.#id(message.callId), text: message.text.toWellFormed() });
        held.push(...(message.attachments ?? []));
        if (held.length > 0 && (this.#messageCount === count || messages[this.#messageCount]?.role !== "tool")) {
          this.#writeUser({ role: "user", text: "Attached by the tool calls above:", attachments: held.splice(0) });
        }
      }
    }
    this.#list.add(this.#unencoded.splice(0));
  }

  #id(id: string): string {
    return this.quirks.short_call_ids ? shortId(id) : id;
  }

  #carried(carry: ToolCall["carry"]): ToolCall["carry"] {
    if (carry?.origin !== this.origin || this.quirks.no_reasoning_replay) return undefined;
    return carry.data as ToolCall["carry"];
  }

  /** Servers refuse a history with an empty turn, broken arguments or an odd name, even if their own model wrote it. */
  #assistant({ text, calls, carry }: AssistantMessage): AssistantMessage {
    return {
      role: "assistant",
      text: text.toWellFormed() || (calls.length > 0 ? "" : "(no reply)"),
      calls: calls.map((call) => ({
        id: this.#id(call.id),
        name: call.name.replace(/[^\w-]/g, "_").slice(0, 64),
        arguments: isJsonObject(call.arguments) ? call.arguments.toWellFormed() : "{}",
        carry: this.#carried(call.carry),
      })),
      carry: this.#carried(carry),
    };
  }

  #writeUser(message: UserMessage): void {
    if (this.#lastRole === "tool" && this.quirks.requires_reply_after_results) {
      this.#write({ role: "assistant", text: "I have the results.", calls: [] });
    }
    let text = message.text.toWellFormed();
    const attachments: Attachment[] = [];
    for (const attachment of message.attachments ?? []) {
      if (attachment.kind === "image" ? this.quirks.no_images : this.quirks.no_audio) {
        text += `\n[An attachment is left out: this model takes no ${attachment.kind} input.]`;
      } else {
        attachments.push(attachment);
        this.#tokenAdjustment += TOKENS_PER_ATTACHMENT - attachment.base64.length / BYTES_PER_TOKEN;
      }
    }
    this.#write({ role: "user", text, attachments });
  }

  #write(message: Message): void {
    this.#lastRole = message.role;
    this.#unencoded.push(...this.format.items(message, this.quirks));
  }
}
