import type { SandboxMode } from "../protocol/calls.js";
import type { Place, Policy } from "./rules.js";

/** Where one agent works and what it may touch there. In a worktree, `root` is the worktree's. */
export interface Scope extends Place {
  /** Every layer that applies to the agent, the limits below included. */
  policy: Policy;
  /** The narrowest of the run's, the lead's, the role's and the delegation's. */
  sandbox: SandboxMode;
  offline: boolean;
  /** Real, absolute paths. Absent: no such limit. */
  reads?: string[];
  owns?: string[];
  /** The person's own checkout, when `root` is a worktree of it. */
  checkout?: string;
}

/** Tells an agent from all others in the runs that share a workspace. */
export interface Owner {
  readonly run: string;
  readonly agent: string;
}

export const isSameOwner = (a: Owner, b: Owner | undefined): boolean => a.run === b?.run && a.agent === b.agent;

/** An agent, as the workspace knows it. */
export interface ScopedAgent {
  readonly owner: Owner;
  readonly scope: Scope;
}
