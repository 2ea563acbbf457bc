import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { fileURLToPath } from "node:url";
import { withHome } from "../../base/paths.js";
import type { Run } from "../../index.js";
import { Completer, type Completion } from "./completion.js";
import { menuRows } from "./dialogs.js";
import { Editor } from "./editor.js";
import { PromptHistory } from "./history.js";
import type { Key } from "./keyboard.js";
import type { Size } from "./lines.js";

const NOTHING: Completion = { from: 0, choices: [] };

const IMAGE = /^(?:file:\/\/|~?\/)[^\n"]{1,1000}\.(?:png|jpe?g|gif|webp|bmp|tiff?)$/i;

/** A terminal pastes the path of a file that is dropped on it: in quotes, with escapes, or as an address. */
function withImageMention(key: Key): Key {
  const written = key.text.trim().replace(/^(['"])(.*)\1$/, "$2");
  if (key.name !== "paste" || !IMAGE.test(written)) return key;
  const isAddress = written.startsWith("file:///");
  const path = isAddress
    ? fileURLToPath(written.replace(/%(?![\dA-F]{2})|%2F/gi, "%25"))
    : withHome(written.replace(/\\(.)/g, "$1"), homedir());
  return existsSync(path) ? { name: "paste", text: ` @"${path}" ` } : key;
}

/** Where the person types: an editor with history and a menu of completions. */
export class Prompt {
  readonly editor = new Editor();
  readonly history: PromptHistory;
  readonly #completer: Completer;
  /** Worked out when it is needed, so that a burst of keys costs one search. */
  #completion: Completion | undefined = NOTHING;
  #chosen = 0;
  #hasChosen = false;

  constructor(
    private readonly run: () => Run,
    onChange: () => void,
  ) {
    this.history = new PromptHistory(run().project.place);
    this.#completer = new Completer(() => {
      if (this.#completion !== NOTHING && !this.#hasChosen) this.#completion = undefined;
      onChange();
    });
  }

  set(text: string): void {
    this.editor.set(text);
    this.#completion = NOTHING;
  }

  /** Returns whether the key meant something here. An Enter that sends the text does not. */
  press(key: Key): boolean {
    if (this.#pressInMenu(key.name)) return true;
    if (this.editor.press(withImageMention(key))) {
      this.#changed();
      return true;
    }
    const step = ({ up: 1, "ctrl+p": 1, down: -1, "ctrl+n": -1 } as const)[key.name as "up"];
    const recalled = step && this.history.step(step, this.editor.value);
    if (recalled !== undefined) this.set(recalled);
    return recalled !== undefined;
  }

  menu(size: Size): string[] {
    return menuRows(this.#offered().choices, this.#chosen, size);
  }

  #offered(): Completion {
    this.#completion ??= this.#completer.complete(this.editor.before, this.run());
    return this.#completion;
  }

  #changed(): void {
    this.#completion = undefined;
    this.#chosen = 0;
    this.#hasChosen = false;
  }

  #pressInMenu(key: string): boolean {
    if (!["up", "down", "tab", "enter", "escape"].includes(key)) return false;
    const { from, choices } = this.#offered();
    const value = choices[this.#chosen]?.value;
    if (value === undefined) return false;
    if (key === "escape") this.#completion = NOTHING;
    else if (key === "up" || key === "down") {
      this.#chosen = (this.#chosen + (key === "up" ? -1 : 1) + choices.length) % choices.length;
      this.#hasChosen = true;
    } else {
      const typed = this.editor.before.slice(from);
      const isCommandName = from === 0 && typed.startsWith("/");
      const isWhole = choices.some((choice) => choice.value === typed);
      // Enter never swaps an argument that was typed, such as a model's name, for another.
      if (key === "enter" && !this.#hasChosen && (isWhole || !(isCommandName || typed.startsWith("@")))) return false;
      this.editor.replaceTo(from, value.endsWith("/") ? value : `${value} `);
      this.#changed();
      return key === "tab" || !isCommandName;
    }
    return true;
  }
}
