import type { Answer, ApprovalRequest, Request } from "../../index.js";
import { exposed } from "./diff.js";
import { Editor } from "./editor.js";
import { KeyTimer } from "./key-timer.js";
import type { Key } from "./keyboard.js";
import { type Frame, fit, hang, type Size, stack, widthOf, wrap } from "./lines.js";
import { bodyOf, type Place } from "./request-text.js";
import { bold, cyan, dim, yellow } from "./style.js";

/** A key that comes sooner than this after a request appears was not meant for it. */
const SETTLE_MS = 500;
const CRAMPED_ROWS = 9;

export interface RequestActions {
  answer(answer: Answer): void;
  openThread(): void;
  print(rows: string[]): void;
  refresh(): void;
}

const barred = (row: string): string => `${yellow("┃")} ${row}`;

/** Fills rows with whole hints. */
function hintRows(hints: string[][], columns: number, isBrief: boolean): string[] {
  const rows: string[] = [];
  for (const [key = "", meaning] of hints) {
    const hint = `${bold(key)} ${meaning}`;
    const joined = `${rows.at(-1)}  ${hint}`;
    if (rows.length > 0 && widthOf(joined) <= columns) rows[rows.length - 1] = joined;
    else rows.push(hint);
  }
  return isBrief && rows.length > 1 ? [bold(hints.map(([key]) => key).join(" "))] : rows;
}

/** An approval or a question, from when it is first drawn until it is answered. */
export class RequestPanel {
  readonly #settling = new KeyTimer(SETTLE_MS, () => this.actions.refresh());
  /** For an answer, or for the reason of a refusal. */
  #field: Editor | undefined;
  #option = -1;
  #body: { columns: number; rows: string[] } | undefined;
  #top = 0;
  #page = 1;
  #isPrinted = false;

  constructor(
    readonly request: Request,
    private readonly place: Place,
    private readonly actions: RequestActions,
  ) {
    if (request.kind === "question") this.#field = new Editor();
  }

  get isSettled(): boolean {
    return this.#body !== undefined && !this.#settling.isRunning;
  }

  /** Starts the wait again, so that a key that is held down never answers. */
  unsettle(): void {
    this.#settling.restart();
  }

  /** Returns whether the key meant something here. */
  press(key: Key): boolean {
    const { request, actions } = this;
    const options = (request.kind === "question" && request.options) || [];
    const step = { up: -1, down: 1 }[key.name];
    const scroll = step ?? { pageup: -this.#page, pagedown: this.#page }[key.name];
    if (key.name === "ctrl+o") actions.openThread();
    else if (key.name === "ctrl+c" && this.#field?.text) this.#field.set("");
    else if (this.#field?.press(key)) this.#option = -1;
    else if (step && options.length > 0)
      this.#option = (Math.max(this.#option, -step) + step + options.length) % options.length;
    else if (scroll) this.#top = Math.max(0, this.#top + scroll);
    else if (key.name === "escape" && this.#field && request.kind === "approval") this.#field = undefined;
    else if (key.name === "escape") actions.answer({ decision: "no" });
    else if (key.name === "enter" && this.#field) this.#submit(this.#field.value.trim(), options);
    else return request.kind === "approval" && key.name === "text" && this.#choose(request, key.text.toLowerCase());
    return true;
  }

  /** `waiting` counts the requests behind this one. While its keys would not answer, `instead` stands in their place. */
  view({ columns, rows }: Size, waiting: number, instead?: string): Frame {
    if (!this.#body) this.unsettle();
    const { request } = this;
    const width = columns - 2;
    if (this.#body?.columns !== width) this.#body = { columns: width, rows: bodyOf(request, this.place, width) };
    const body = this.#body.rows;
    const asks = request.kind === "question" ? "has a question" : `asks to use ${request.tool}`;
    const title = wrap(
      `${bold(fit(`${request.agent} ${asks}`, 200))}${waiting > 0 ? dim(` · ${waiting} more waiting`) : ""}`,
      width,
    );
    const choices = this.#choiceRows(width);
    const field = this.#field?.view({ columns: width, rows: 3 }) ?? { lines: [] };
    const hints = instead ? [fit(instead, width)] : hintRows(this.#hints(), width, rows < CRAMPED_ROWS);
    const controls = stack(instead ? field.lines : field, hints);
    const height = rows - title.length - controls.lines.length;
    const all = [...body, ...choices];
    const { lines, cursor } = stack(
      title,
      all.length <= height ? all : this.#paged(title, all, body.length, height),
      controls,
    );
    return { lines: lines.map(barred), cursor: cursor && { x: cursor.x + 2, y: cursor.y } };
  }

  /** What does not fit is printed whole, and can be paged through here as well. */
  #paged(title: string[], rows: string[], firstChoice: number, height: number): string[] {
    if (!this.#isPrinted) this.actions.print([...title, ...rows].map(barred));
    this.#isPrinted = true;
    this.#page = Math.max(1, height - 1);
    const chosen = rows.findIndex((row, index) => index >= firstChoice && row.startsWith(cyan("› ")));
    this.#top = Math.max(0, Math.min(chosen < 0 ? this.#top : chosen, rows.length - this.#page));
    const end = this.#top + this.#page;
    const place = `Rows ${this.#top + 1}-${end} of ${rows.length}. PgUp and PgDn scroll; all of it is printed above.`;
    return [...rows.slice(this.#top, end), yellow(place)];
  }

  #choiceRows(columns: number): string[] {
    const options = (this.request.kind === "question" && this.request.options) || [];
    return options.flatMap((option, index) =>
      hang(`${index === this.#option ? cyan("› ") : "  "}${index + 1}. `, wrap(exposed(option), columns - 6)),
    );
  }

  #hints(): string[][] {
    const { request } = this;
    if (request.kind === "question") {
      const choose = request.options ? [["↑↓", "or a number to choose"]] : [];
      return [...choose, ["Enter", "answer"], ["Esc", "decline"], ["Ctrl-O", "open thread"]];
    }
    if (this.#field)
      return [
        ["Enter", "refuse, with this reason if any"],
        ["Esc", "back"],
      ];
    const lasting =
      request.rules.length > 0
        ? [
            ["a", "always in this run"],
            ["s", "save as a rule"],
          ]
        : [];
    return [["y", "once"], ...lasting, ["n", "no"], ["o", "open thread"]];
  }

  #choose({ rules }: ApprovalRequest, letter: string): boolean {
    if (letter === "y") this.actions.answer({ decision: "once" });
    else if (letter === "n") this.#field = new Editor();
    else if (letter === "o") this.actions.openThread();
    else if (letter !== "a" && letter !== "s") return false;
    else if (rules.length > 0) this.actions.answer({ decision: letter === "a" ? "always" : "save" });
    return true;
  }

  #submit(typed: string, options: string[]): void {
    const numbered = /^\d+$/.test(typed) && !options.includes(typed) ? options[Number(typed) - 1] : undefined;
    const text = options[this.#option] ?? numbered ?? typed;
    if (this.request.kind === "approval") this.actions.answer({ decision: "no", reason: text || undefined });
    else if (text) this.actions.answer({ decision: "reply", text });
  }
}
