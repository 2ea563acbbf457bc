import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { isLocked, lockNew } from "../base/lock.js";
import { Pipes } from "../exec/pipes.js";
import { existing } from "./mounts.js";

const remove = (folder: string) => rm(folder, { recursive: true, force: true }).catch(() => {});

const leftBehind = new FinalizationRegistry<() => void>((discard) => discard());

/** Removes the folders of agents whose process has ended. */
export async function clearDeadScratch(stateDir: string): Promise<void> {
  const [all, locks] = [join(stateDir, "sandbox/scratch"), join(stateDir, "sandbox/locks")];
  const dead = existing(all) ? readdirSync(all).filter((name) => !isLocked(locks, name)) : [];
  await Promise.all(dead.map((name) => remove(join(all, name))));
}

/** One agent's files outside the workspace. They go with the agent or, once its process has died, with the next run. */
export class Scratch {
  readonly folder: string;
  /** The only part that commands can see. */
  readonly temp: string;
  readonly pipes: Pipes;

  /** `home` holds all that the sandbox keeps for a workspace. */
  constructor(home: string) {
    const [all, locks, name] = [join(home, "scratch"), join(home, "locks"), randomUUID()];
    const unlock = lockNew(locks, name);
    mkdirSync(join(all, name, "temp"), { recursive: true, mode: 0o700 });
    const folder = realpathSync(join(all, name));
    this.folder = folder;
    this.temp = join(folder, "temp");
    this.pipes = new Pipes(folder);
    leftBehind.register(this, discarder(folder, unlock));
  }
}

// Made outside the constructor, so that it does not keep the scratch alive.
function discarder(folder: string, unlock: () => void): () => void {
  return () =>
    void remove(folder)
      .then(unlock)
      .catch(() => {});
}

export interface ScratchOwner {
  readonly workspace: { stateDir: string };
}

const scratches = new WeakMap<ScratchOwner, Scratch>();

export const existingScratchOf = (agent: ScratchOwner): Scratch | undefined => scratches.get(agent);

/** An agent's shell and its file tools share it, whichever needs it first. */
export function scratchOf(agent: ScratchOwner): Scratch {
  const scratch = scratches.get(agent) ?? new Scratch(join(agent.workspace.stateDir, "sandbox"));
  scratches.set(agent, scratch);
  return scratch;
}
