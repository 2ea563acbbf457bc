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

const MOST_KEPT = 64;

/** Keeps what follows from a policy's verdicts on paths, once for all scopes that judge paths alike. */
export class ByRules<Value> {
  readonly #values = new Map<string, Value>();

  constructor(private readonly create: () => Value) {}

  of({ policy }: Scope): Value {
    const rules = policy.pathSignature;
    const value = this.#values.get(rules) ?? this.create();
    // A map keeps its order of insertion, so the first is the one that has gone unused for longest.
    this.#values.delete(rules);
    this.#values.set(rules, value);
    const [oldest = rules] = this.#values.keys();
    if (this.#values.size > MOST_KEPT) this.#values.delete(oldest);
    return value;
  }
}
