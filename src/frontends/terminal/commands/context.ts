import { RetinueError } from "../../../base/errors.js";
import type { Ask } from "../dialogs.js";
import type { Session } from "../session.js";

/** What a command may act on. */
export interface CommandContext {
  readonly session: Session;
  ask: Ask;
  /** Closes the run, and opens a new one, or the one that `resume` names. */
  restart(resume?: string): Promise<void>;
  /** Lends the terminal to `work`. */
  withoutScreen(work: () => Promise<void>): Promise<void>;
  quit(): void;
}

export const misuse = (message: string): RetinueError => new RetinueError("invalid_usage", message);
export const firstWord = (text: string): [string, string] => [
  text.split(/\s/, 1)[0] ?? "",
  text.replace(/^\S*\s*/, ""),
];
