import type { Running, ShellLaunch } from "../exec/execute.js";
import type { Pipes } from "../exec/pipes.js";

export type Mount =
  | { access: "write" | "read"; path: string }
  /** A link in a hidden folder, to a path that is in sight. */
  | { access: "link"; path: string; to: string }
  /** A folder in whose place another is read and written. Only for back ends that replace files. */
  | { access: "redirected"; path: string; to: string }
  /** An empty folder that can be written, and is thrown away with the command. Not every back end has these. */
  | { access: "throwaway"; path: string }
  /** A folder whose place a private one takes, which can be written. Only a back end that `replacesFiles` has these. */
  | { access: "staged"; path: string; by: string }
  | { access: "hidden"; path: string; folder: boolean }
  /** A file or folder that reads as another one, and cannot be written. */
  | { access: "replaced"; path: string; by: string };

/** What one command may touch. Everything that no mount covers can be read, and not written. */
export interface Confinement {
  /** Real paths that exist, each named once, parents first. The deepest mount above a path decides. */
  mounts: Mount[];
  /** A folder of the agent's own that takes the place of the machine's temporary folder. */
  temp: string;
  network: boolean;
  /** It may never have the network, and so not the machine's `localhost` either. */
  offline?: boolean;
  /** The person's own checkout, also for a command in a worktree of it. */
  checkout?: string;
}

export interface Backend {
  name: string;
  /** Whether it honours `replaced` mounts. If not, it hides those files. */
  replacesFiles: boolean;
  /** What to do when a trial command fails. */
  remedy: string;
  /** Whose `localhost` a command without the network has: its agent's, its own, or the machine's. */
  localhost: "agent" | "command" | "machine";
  /** What to try if the trial command fails. */
  fallback?: Backend;
  open(pipes: Pipes): Sandbox;
}

/** Where one agent's commands run. */
export interface Sandbox {
  /** Starts what such a command will need, while it is still being planned. */
  warmUp?(network: boolean, checkout: string): void;
  start(confinement: Confinement, launch: ShellLaunch): Promise<Running>;
  /** Resolves once nothing of it is left. */
  close(): Promise<void>;
}
