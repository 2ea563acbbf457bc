// Who gets the credit for a change that was found while commands ran.
import { isInside } from "../base/paths.js";
import type { Owner } from "../policy/scope.js";
import type { Step } from "./change-log.js";
import type { Change } from "./versions.js";

export interface WriteArea {
  writable: readonly string[];
  /** Parts of `writable` that are mounted read-only. */
  except: readonly string[];
}

export const canWrite = ({ writable, except }: WriteArea, path: string): boolean =>
  writable.some((part) => isInside(part, path)) && !except.some((part) => isInside(part, path));

export interface OpenCommand extends WriteArea {
  owner: Owner;
  turn: number;
  /** The trees that it writes in. */
  roots: readonly string[];
  /** It may lie in one of them, and is left out. */
  retinueHome: string;
  background?: boolean;
}

/** The commands that get the credit for a change, among those that could have made it. Jobs get it only alone. */
export function credited<Command extends OpenCommand>(able: Command[]): Command[] {
  const foreground = able.filter(({ background }) => !background);
  return foreground.length > 0 ? foreground : able;
}

/** Sorts changes into steps, for the runs whose commands could have made them. */
export class CommandSteps {
  readonly #steps = new Map<string, [run: string, step: Step]>();

  add(
    name: string,
    { before, after }: Change,
    able: OpenCommand[],
    doubtOf: (run: string) => string | undefined,
  ): void {
    const commands = credited(able);
    const runs = new Map(commands.map((command) => [command.owner.run, command]));
    for (const [run, { turn, background }] of runs) {
      const agents = [...new Set(commands.flatMap(({ owner }) => (owner.run === run ? owner.agent : [])))];
      const who = agents.length === 1 && runs.size === 1 && !background ? { agent: agents[0] } : { among: agents };
      const doubt = runs.size > 1 ? "another run's command may have changed it" : doubtOf(run);
      const key = `${run} ${turn} ${agents} ${background} ${doubt}`;
      const entry = this.#steps.get(key) ?? [
        run,
        { type: "step", at: Date.now(), turn, ...who, by: "command", doubt, files: [] },
      ];
      entry[1].files.push([name, { before, after }]);
      this.#steps.set(key, entry);
    }
  }

  [Symbol.iterator]() {
    return this.#steps.values();
  }
}
