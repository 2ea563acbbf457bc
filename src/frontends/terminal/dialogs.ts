// Questions that Retinue itself asks. Esc answers any of them with nothing.
import { inert } from "../../base/text.js";
import { Editor } from "./editor.js";
import type { Key } from "./keyboard.js";
import { type Frame, fit, pad, type Size, stack, widthOf, windowStart, wrap } from "./lines.js";
import { bold, cyan, dim } from "./style.js";

export interface Choice {
  value: string;
  /** By default, the value. */
  label?: string;
  detail?: string;
}

export interface Question {
  title: string;
  /** Typing narrows them. Without any, the answer is what was typed. */
  choices?: Choice[];
  /** The value to start on. */
  current?: string;
  /** What was typed is a choice, too. */
  takesOther?: boolean;
  placeholder?: string;
  isSecret?: boolean;
  /** Draws the choices in view, for those that change while the question is open. */
  rows?(choices: Choice[], columns: number): string[];
}

export type Ask = (question: Question) => Promise<string | undefined>;

const MOST_ROWS = 12;

function choiceRows(choices: Choice[], columns: number): string[] {
  const detailWidth = Math.max(0, ...choices.map(({ detail }) => (detail ? widthOf(detail) + 2 : 0)));
  const labels = choices.map(({ value, label }) =>
    fit(label ?? value, Math.max(Math.floor(columns * 0.6), columns - detailWidth)),
  );
  const width = Math.max(...labels.map(widthOf));
  return choices.map(
    ({ detail = "" }, at) => `${pad(labels[at] as string, width)}  ${dim(fit(detail, columns - width - 2))}`,
  );
}

/** A window on a list, with a mark at the chosen row. */
export function menuRows(choices: Choice[], chosen: number, { columns, rows }: Size, draw = choiceRows): string[] {
  const start = windowStart(chosen, choices.length, rows);
  const drawn = draw(choices.slice(start, start + rows), columns - 2);
  return drawn.map((row, index) => (start + index === chosen ? `${cyan("▸")} ${row}` : `  ${row}`));
}

export class Dialog {
  readonly #field = new Editor();
  #chosen: number;

  constructor(
    private readonly question: Question,
    private readonly answer: (value: string | undefined) => void,
  ) {
    this.#chosen = Math.max(0, question.choices?.findIndex(({ value }) => value === question.current) ?? 0);
  }

  press(key: Key): void {
    const matches = this.#matches();
    const step = { up: -1, down: 1, "ctrl+p": -1, "ctrl+n": 1, "ctrl+r": 1 }[key.name];
    const isEmpty = this.#field.text === "";
    if (key.name === "escape" || (isEmpty && (key.name === "ctrl+c" || key.name === "ctrl+d"))) this.answer(undefined);
    else if (key.name === "ctrl+c") this.#field.set("");
    else if (step) this.#chosen = (this.#chosen + step + matches.length) % matches.length || 0;
    else if (key.name !== "enter") this.#chosen = this.#field.press(key) ? 0 : this.#chosen;
    else if (!this.question.choices) this.answer(this.#field.value.trim());
    else if (matches.length > 0) this.answer(matches[this.#chosen]?.value);
  }

  view({ columns, rows }: Size): Frame {
    const { title, choices, takesOther, isSecret } = this.question;
    const matches = this.#matches();
    const heading = wrap(inert(title), columns).map(bold);
    const { placeholder = choices ? (takesOther ? "Choose, or type a name" : "Choose, or type to search") : "" } =
      this.question;
    const field = this.#field.view({ columns, rows: 2 }, { placeholder, isSecret });
    const size = { columns, rows: Math.max(1, Math.min(MOST_ROWS, rows - heading.length - field.lines.length - 1)) };
    const place = matches.length > size.rows ? ` · ${this.#chosen + 1} of ${matches.length}` : "";
    const hint = dim(`  ${choices ? "↑↓ choose · " : ""}Enter confirms · Esc cancels${place}`);
    const isFruitless = choices && matches.length === 0;
    const menu = isFruitless ? [dim("  Nothing matches")] : menuRows(matches, this.#chosen, size, this.question.rows);
    return stack(heading, field, menu, [hint]);
  }

  #matches(): Choice[] {
    const { choices = [], takesOther } = this.question;
    const typed = this.#field.value.trim();
    const words = typed.toLowerCase().split(/\s+/);
    const holds = (text = ""): boolean => words.every((word) => text.toLowerCase().includes(word));
    const named = choices.filter(({ value, label }) => holds(label ?? value));
    const found = named.length > 0 || takesOther ? named : choices.filter(({ detail }) => holds(detail));
    const exact = found.find(({ value }) => value === typed) ?? (takesOther && typed ? { value: typed } : undefined);
    return exact ? [exact, ...found.filter((choice) => choice !== exact)] : found;
  }
}
