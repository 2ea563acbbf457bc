import type { ToolCall } from "../../../protocol/messages.js";
import { asText, isJsonObject } from "../../json.js";

export interface CallPiece {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
  extra_content?: unknown;
}

/** Joins the pieces of streamed tool calls. Servers omit and reuse both `index` and `id`, so neither decides alone. */
export class CallAssembler {
  readonly calls: ToolCall[] = [];
  readonly #byIndex = new Map<number, ToolCall>();
  readonly #byId = new Map<string, { call: ToolCall; index: CallPiece["index"] }>();

  /** Returns how many characters the piece added. */
  add(piece: CallPiece): number {
    const { index, extra_content } = piece;
    const id = asText(piece.id).trim();
    const name = asText(piece.function?.name);
    const text = asText(piece.function?.arguments);
    const known = this.#byId.get(id);
    const sameId = known && (index == null || index === known.index || !name) ? known.call : undefined;
    const placed = index == null ? undefined : this.#byIndex.get(index);
    let call = (placed?.id === id ? placed : sameId) ?? (index == null ? this.calls.at(-1) : placed);

    const reopens = call !== undefined && text.startsWith("{") && isJsonObject(call.arguments);
    const otherId = Boolean(id && call?.id && id !== call.id);
    const otherName = Boolean(name && call?.name && name !== call.name);
    // Arguments may be announced as `{}`, or sent once more in full: neither is a second call.
    const restates = reopens && (id ? !otherId : !name) && (call?.arguments === "{}" || call?.arguments === text);
    const idFirst = otherId && !text && isJsonObject(call?.arguments ?? "");
    const starts = otherName || (otherId && name) || idFirst || (reopens && !restates);
    let added = text.length;
    if (!call || starts) {
      call = { id, name: name || (reopens && call?.name) || "", arguments: "" };
      this.calls.push(call);
      added += JSON.stringify(call).length;
    }
    call.id ||= id;
    call.name ||= name;
    call.arguments = restates ? text : call.arguments + text;
    if (index != null) this.#byIndex.set(index, call);
    if (id && id === call.id) this.#byId.set(id, { call, index });
    if (extra_content) {
      call.carry = { extra_content };
      added += JSON.stringify(extra_content).length;
    }
    return added;
  }
}
