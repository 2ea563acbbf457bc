import type { Change } from "./versions.js";

export interface FileStep extends Change {
  /** Another run's command could have made it. */
  isDoubtful: boolean;
}

/** The steps that each file went through, oldest first. */
export type Turn = Map<string, FileStep[]>;

/** The changes of one run, turn by turn. Turns that changed nothing leave no trace. */
export class ChangeLog {
  /** Those that undo has yet to reach. */
  readonly undoable: Turn[] = [];
  /** Those and what undo had to leave of the others. */
  readonly standing: Turn[] = [];
  #current: Turn | undefined;

  start(): void {
    this.#current = undefined;
  }

  record(path: string, change: Change, isDoubtful = false): void {
    if (!this.#current) {
      this.#current = new Map();
      this.undoable.push(this.#current);
      this.standing.push(this.#current);
    }
    const steps = this.#current.get(path) ?? [];
    steps.push({ ...change, isDoubtful });
    this.#current.set(path, steps);
  }

  /** Moves undo on to the turn before `turn`. */
  takeBack(turn: Turn): void {
    this.undoable.length = this.undoable.indexOf(turn);
    this.start();
  }
}
