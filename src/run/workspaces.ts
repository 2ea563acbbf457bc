import type { Environment } from "../config/settings.js";
import { Workspace } from "../workspace/workspace.js";
import type { LoadedProject } from "./project.js";

/** Unused workspaces stay for a while, since what they know about their files is costly to learn again. */
const MOST_UNUSED = 8;

/** One `Workspace` for each checkout, so that ownership holds across the runs that share it. */
export class Workspaces {
  readonly #open = new Map<string, { workspace: Workspace; runs: number }>();

  constructor(
    private readonly env: Environment,
    private readonly onOwnershipReleased: () => void,
  ) {}

  hold({ place, stateDir }: LoadedProject): { workspace: Workspace; release(): void } {
    let entry = this.#open.get(place.root);
    if (!entry) {
      entry = { workspace: new Workspace(place.root, stateDir, this.env), runs: 0 };
      entry.workspace.ownership.onRelease(this.onOwnershipReleased);
    }
    const held = entry;
    held.runs++;
    this.#open.delete(place.root);
    this.#open.set(place.root, held);
    const release = (): void => {
      held.runs--;
      for (const { workspace } of [...this.#open.values()].filter(({ runs }) => runs === 0).slice(0, -MOST_UNUSED)) {
        this.#open.delete(workspace.root);
        workspace.close();
      }
    };
    return { workspace: held.workspace, release };
  }

  close(): void {
    for (const { workspace } of this.#open.values()) workspace.close();
    this.#open.clear();
  }
}
