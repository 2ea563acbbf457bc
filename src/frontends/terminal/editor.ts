import { plural } from "../../base/text.js";
import type { Key } from "./keyboard.js";
import { chopped, type Frame, graphemes, hang, type Size, untabbed, widthOf, windowStart } from "./lines.js";
import { cyan, dim } from "./style.js";

/** A longer paste is shown as a label. */
const FOLD = { lines: 10, characters: 2000 };
const LABEL = /\[paste \d+: [^\]]+\]/g;
/** No character is made of more code units than this. */
const LOOK_AROUND = 64;

/** A text that is being typed, with the keys of readline. */
export class Editor {
  text = "";
  cursor = 0;
  readonly #pastes = new Map<string, string>();
  #cut = "";

  /** The text, with what was pasted in place of its labels. */
  get value(): string {
    return this.text.replace(LABEL, (label) => this.#pastes.get(label) ?? label);
  }

  get before(): string {
    return this.text.slice(0, this.cursor);
  }

  set(text: string): void {
    this.text = "";
    this.cursor = 0;
    this.#paste(text);
  }

  /** Replaces what lies between `position` and the cursor. */
  replaceTo(position: number, text = ""): void {
    const [from, to] = [Math.min(position, this.cursor), Math.max(position, this.cursor)];
    this.text = this.text.slice(0, from) + text + this.text.slice(to);
    this.cursor = from + text.length;
  }

  /** Returns whether the key meant something here. */
  press({ name, text }: Key): boolean {
    const target = this.#targetOf(name);
    const cutTo = this.#cutOf(name);
    if (target !== undefined) this.cursor = target;
    else if (cutTo !== undefined) {
      this.#cut = this.text.slice(Math.min(cutTo, this.cursor), Math.max(cutTo, this.cursor));
      this.replaceTo(cutTo);
    } else if (name === "backspace") this.replaceTo(this.#left());
    else if (name === "delete" || name === "ctrl+d") this.replaceTo(this.#right());
    else if (name === "text") this.replaceTo(this.cursor, text);
    else if (name === "paste") this.#paste(text);
    else if (name === "newline") this.replaceTo(this.cursor, "\n");
    else if (name === "ctrl+y") this.replaceTo(this.cursor, this.#cut);
    else if (name === "enter" && this.before.endsWith("\\")) this.replaceTo(this.cursor - 1, "\n");
    else return false;
    return true;
  }

  view({ columns, rows }: Size, { placeholder = "", isSecret = false } = {}): Frame {
    const width = Math.max(2, columns - 2);
    const rowsOf = (text: string): string[] => chopped(isSecret ? "*".repeat(text.length) : text, width);
    const all = this.text ? rowsOf(this.text) : [dim(placeholder)];
    const above = rowsOf(this.before);
    let [x, y] = [widthOf(above.at(-1) as string), above.length - 1];
    if (this.text && above[y] === all[y] && /^[^\n]/.test(this.text.slice(this.cursor))) [x, y] = [0, y + 1];
    const start = windowStart(y, all.length, rows);
    return { lines: hang(cyan("› "), all).slice(start, start + rows), cursor: { x: x + 2, y: y - start } };
  }

  #paste(text: string): void {
    const lines = text.trimEnd().split("\n").length;
    if (lines <= FOLD.lines && text.length <= FOLD.characters) {
      this.replaceTo(this.cursor, text);
      return;
    }
    const size = lines > 1 ? plural(lines, "line") : plural(text.length, "character");
    const label = `[paste ${this.#pastes.size + 1}: ${size}]`;
    this.#pastes.set(label, text);
    this.replaceTo(this.cursor, label);
  }

  #targetOf(key: string): number | undefined {
    switch (key) {
      case "left":
      case "ctrl+b":
        return this.#left();
      case "right":
      case "ctrl+f":
        return this.#right();
      case "home":
      case "ctrl+a":
        return this.#lineStart(this.cursor);
      case "end":
      case "ctrl+e":
        return this.#lineEnd(this.cursor);
      case "ctrl+left":
      case "alt+left":
      case "alt+b":
        return this.#wordLeft();
      case "ctrl+right":
      case "alt+right":
      case "alt+f":
        return this.#wordRight();
      case "up":
        return this.before.includes("\n") ? this.#sameColumn(this.#lineStart(this.cursor) - 1) : undefined;
      case "down":
        return this.text.includes("\n", this.cursor) ? this.#sameColumn(this.#lineEnd(this.cursor) + 1) : undefined;
    }
  }

  #cutOf(key: string): number | undefined {
    if (key === "ctrl+w" || key === "alt+backspace") return this.#wordLeft();
    if (key === "alt+d") return this.#wordRight();
    if (key === "ctrl+u") return this.#lineStart(this.cursor);
    if (key === "ctrl+k") return this.#lineEnd(this.cursor);
  }

  #left(): number {
    const { before } = this;
    const label = [...this.#pastes.keys()].find((known) => before.endsWith(known));
    return this.cursor - (label ?? [...graphemes(before.slice(-LOOK_AROUND))].at(-1) ?? "").length;
  }

  #right(): number {
    const label = [...this.#pastes.keys()].find((known) => this.text.startsWith(known, this.cursor));
    const [next = ""] = graphemes(this.text.slice(this.cursor, this.cursor + LOOK_AROUND));
    return this.cursor + (label ?? next).length;
  }

  #wordLeft(): number {
    return this.before.trimEnd().search(/(?<!\S)\S*$/);
  }

  #wordRight(): number {
    return this.cursor + (/^\s*\S*/.exec(this.text.slice(this.cursor))?.[0].length ?? 0);
  }

  #lineStart(position: number): number {
    return this.text.slice(0, position).lastIndexOf("\n") + 1;
  }

  #lineEnd(position: number): number {
    return `${this.text}\n`.indexOf("\n", position);
  }

  /** The place nearest to the cursor's column in the line that holds `position`. */
  #sameColumn(position: number): number {
    let width = widthOf(untabbed(this.before.slice(this.#lineStart(this.cursor))));
    let place = this.#lineStart(position);
    for (const character of graphemes(this.text.slice(place, this.#lineEnd(position)))) {
      width -= widthOf(untabbed(character));
      if (width < 0) break;
      place += character.length;
    }
    return place;
  }
}
