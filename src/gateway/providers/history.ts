/// <reference lib="es2024.string" />
import type { Hash } from "node:crypto";
import type { AssistantMessage, Attachment, Message, ToolCall, UserMessage } from "../../protocol/messages.js";
import { BYTES_PER_TOKEN, type Carry } from "../adapter.js";
import { EncodedText, isJsonObject } from "../json.js";
import type { Quirks } from "../quirks.js";
import { CACHE_MARK, type Format } from "./format.js";

const TOKENS_PER_ATTACHMENT = 1000;
const MARK = Buffer.from(`,${JSON.stringify(CACHE_MARK).slice(1, -1)}`);

const newHash = (): Hash => process.getBuiltinModule("node:crypto").createHash("sha256");

const shortId = (id: string): string =>
  /^[a-z0-9]{9}$/i.test(id) ? id : newHash().update(id).digest("hex").slice(0, 9);

/** A conversation as servers accept it, with each message encoded once. */
export class EncodedHistory {
  /** Whether it sends back reasoning that is bound to what comes before it. */
  hasBoundReasoning = false;
  /** Whether the model is in the middle of a turn whose first reply goes back without reasoning. */
  lacksOpeningThought = false;
  readonly #text = new EncodedText();
  #unencoded = "";
  #messageCount = 0;
  #lastRole: Message["role"] | undefined;
  /** A turn lasts until a reply that makes no calls. */
  #isInTurn = false;
  /** Corrects for attachments, whose size says nothing of their cost. */
  #tokenAdjustment = 0;
  /** Where the request before the latest reply ended. */
  #earlierEnd = 0;
  #hashed: { hash: Hash; bytes: number } | undefined;
  /** For a strict format: the id that each call goes by, and all that have been given out. */
  readonly #ids = new Map<string, string>();
  readonly #takenIds = new Set<string>();

  /**
   * `origin` names the model and API, and only what came from there is carried back. `head` stands for the system
   * prompt and the tools.
   */
  constructor(
    private readonly format: Format,
    private readonly origin: string,
    private readonly quirks: Quirks,
    private readonly head: () => string,
  ) {}

  /**
   * One cache mark writes the whole request. The other finds the request before it, however many blocks lie between:
   * a provider looks back only twenty from a mark.
   */
  get pieces(): readonly Buffer[] {
    const text = this.#text;
    const { markAt } = this.format;
    if (markAt === undefined) return text.pieces;
    const ends = [this.#earlierEnd, this.#lastRole === "assistant" ? 0 : text.byteLength].filter((end) => end > 0);
    const cuts = [0, ...ends.map((end) => end - markAt)];
    return cuts.flatMap((start, index) => [...(index > 0 ? [MARK] : []), ...text.slice(start, cuts[index + 1])]);
  }

  get estimatedTokens(): number {
    return this.#text.byteLength / BYTES_PER_TOKEN + this.#tokenAdjustment;
  }

  /** Stands for all that is encoded so far. Nothing is hashed until a model signs its reasoning. */
  prefix(): string {
    this.#flush();
    this.#hashed ??= { hash: newHash().update(this.head()), bytes: 0 };
    for (const piece of this.#text.slice(this.#hashed.bytes)) this.#hashed.hash.update(piece);
    this.#hashed.bytes = this.#text.byteLength;
    return this.#hashed.hash.copy().digest("base64url").slice(0, 22);
  }

  /** Encodes the messages that it has not seen yet. */
  catchUp(messages: readonly Message[], count: number): void {
    // A tool result cannot hold attachments, so they follow the turn's last result.
    const held: Attachment[] = [];
    let holdsRefused = false;
    while (this.#messageCount < count) {
      const message = messages[this.#messageCount++] as Message;
      const isRefused = this.quirks.refused?.has(message) ?? false;
      if (message.role === "assistant") this.#writeAssistant(message, isRefused);
      else if (message.role === "user") {
        if (!this.#isInTurn) this.lacksOpeningThought = false;
        this.#writeUser(message, isRefused);
      } else {
        this.#write({ role: "tool", callId: this.#id(message.callId), text: message.text.toWellFormed() });
        held.push(...(message.attachments ?? []));
        holdsRefused ||= isRefused;
        if (held.length > 0 && (this.#messageCount === count || messages[this.#messageCount]?.role !== "tool")) {
          const text = "Attached by the tool calls above:";
          this.#writeUser({ role: "user", text, attachments: held.splice(0) }, holdsRefused);
          holdsRefused = false;
        }
      }
    }
    this.#flush();
  }

  #flush(): void {
    this.#text.add(this.#unencoded);
    this.#unencoded = "";
  }

  #id(id: string): string {
    return this.quirks.short_call_ids ? shortId(id) : (this.#ids.get(id) ?? id);
  }

  /** Other providers' models use an id again in a later reply, and put dots and colons in it. */
  #newId(id: string): string {
    if (this.format.isStrict) {
      const plain = id.replace(/[^\w-]/g, "_");
      const free = this.#takenIds.has(plain) ? `${plain}_${this.#takenIds.size}` : plain;
      this.#takenIds.add(free);
      this.#ids.set(id, free);
    }
    return this.#id(id);
  }

  /** After an edit, such as compaction or a new tool list, bound reasoning that followed it is refused for good. */
  #carried(stored: ToolCall["carry"], isRefused: boolean): Carry | undefined {
    const carry = stored as Carry | undefined;
    if (carry?.origin !== this.origin || this.quirks.no_reasoning_replay || isRefused) return undefined;
    if (carry.prefix === undefined) return carry;
    if (carry.prefix !== this.prefix()) return undefined;
    this.hasBoundReasoning = true;
    return carry;
  }

  /** Servers refuse a history with an empty turn, broken arguments or an odd name, even if their own model wrote it. */
  #writeAssistant({ text, calls, carry }: AssistantMessage, isRefused: boolean): void {
    if (this.format.markAt !== undefined && this.#lastRole !== "assistant") {
      this.#flush();
      this.#earlierEnd = this.#text.byteLength;
    }
    const { data, thought = "" } = this.#carried(carry, isRefused) ?? {};
    if (!this.#isInTurn) this.lacksOpeningThought = data === undefined;
    this.#isInTurn = calls.length > 0;
    this.#write({
      role: "assistant",
      text: (thought + text).toWellFormed() || (calls.length > 0 ? "" : "(no reply)"),
      calls: calls.map((call) => ({
        id: this.#newId(call.id),
        name: call.name.replace(/[^\w-]/g, "_").slice(0, 64),
        arguments: isJsonObject(call.arguments) ? call.arguments.toWellFormed() : "{}",
        carry: this.#carried(call.carry, isRefused)?.data,
      })),
      carry: data,
    });
  }

  #writeUser(message: UserMessage, isRefused: boolean): void {
    if (this.#lastRole === "tool" && this.quirks.requires_reply_after_results) {
      this.#write({ role: "assistant", text: "I have the results.", calls: [] });
    }
    let text = message.text.toWellFormed();
    const attachments: Attachment[] = [];
    for (const attachment of message.attachments ?? []) {
      if (attachment.kind === "image" ? this.quirks.no_images : this.quirks.no_audio) {
        text += `\n[An attachment is left out: this model takes no ${attachment.kind} input.]`;
      } else if (isRefused) {
        text += "\n[An attachment is left out: the server refused it, or one sent with it, as damaged or too large.]";
      } else {
        attachments.push(attachment);
        this.#tokenAdjustment += TOKENS_PER_ATTACHMENT - attachment.base64.length / BYTES_PER_TOKEN;
      }
    }
    this.#write({ role: "user", text, attachments });
  }

  #write(message: Message): void {
    this.#unencoded += this.format.message(message, this.quirks, this.#lastRole);
    this.#lastRole = message.role;
  }
}
