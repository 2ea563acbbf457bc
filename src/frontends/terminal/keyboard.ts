import { emitKeypressEvents, type Interface, type Key as NodeKey } from "node:readline";
import { inert } from "../../base/text.js";
import { KeyTimer } from "./key-timer.js";

export interface Key {
  /** Such as `enter`, `ctrl+c` or `alt+left`; `text` for a character, and `paste` for pasted text. */
  name: string;
  text: string;
}

/** How long a lone escape byte waits for the rest of a sequence. */
const ESCAPE_MS = 50;
/** A long paste comes in several reads, this close together. */
const PASTE_GAP_MS = 30;
/** Several lines in one read are a paste that the terminal did not mark, unless they start with a command. */
const LINES = /^(?!\/[a-z-]+\s)(?:\P{Cc}|\t)*[\r\n]+(?:\P{Cc}|\t)(?:\P{Cc}|[\t\r\n])*$/u;
const SHIFT_ENTER = "\x1b[13;2u";

function keyOf({ sequence = "", name = "", ctrl, meta, shift }: NodeKey): Key {
  if (/^\P{Cc}+$/u.test(sequence)) return { name: "text", text: inert(sequence) };
  if (["\n", "\x1b\r", SHIFT_ENTER].includes(sequence)) return { name: "newline", text: "" };
  if (name === "return" || name === "escape") return { name: name === "return" ? "enter" : name, text: "" };
  return { name: `${ctrl ? "ctrl+" : ""}${meta ? "alt+" : ""}${shift ? "shift+" : ""}${name}`, text: "" };
}

/** Puts the terminal in raw mode with bracketed paste. Returns the function that puts it back. */
export function listen(onKey: (key: Key) => void): () => void {
  const { stdin, stdout } = process;
  let pasted: string | undefined;
  const endPaste = (): void => {
    const text = inert((pasted ?? "").replace(/\r\n?/g, "\n"));
    pasted = undefined;
    unmarkedPaste.stop();
    onKey({ name: "paste", text });
  };
  const unmarkedPaste = new KeyTimer(PASTE_GAP_MS, endPaste);
  const onData = (chunk: Buffer): void => {
    if (!unmarkedPaste.isRunning && (pasted !== undefined || !LINES.test(chunk.toString()))) return;
    pasted ??= "";
    unmarkedPaste.restart();
  };
  const onKeypress = (_: unknown, key: NodeKey): void => {
    if (key.name === "paste-start") pasted ??= "";
    else if (pasted === undefined) onKey(keyOf(key));
    else if (key.name !== "paste-end") pasted += key.sequence;
    else endPaste();
  };
  emitKeypressEvents(stdin, { escapeCodeTimeout: ESCAPE_MS } as unknown as Interface);
  stdin.setRawMode(true).prependListener("data", onData).on("keypress", onKeypress).resume();
  stdout.write("\x1b[?2004h");
  return () => {
    stdout.write("\x1b[?2004l");
    unmarkedPaste.stop();
    stdin.off("data", onData).off("keypress", onKeypress).setRawMode(false).pause();
  };
}
