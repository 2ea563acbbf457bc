import type { Ask } from "./dialogs.js";
import type { Session } from "./session.js";

/** What a command may act on. */
export interface Host {
  readonly session: Session;
  ask: Ask;
  /** Closes the run, and opens a new one. */
  restart(): Promise<void>;
  /** Lends the terminal to `work`. */
  aside(work: () => Promise<void>): Promise<void>;
  quit(): void;
}
