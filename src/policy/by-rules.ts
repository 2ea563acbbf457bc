import type { Scope } from "./scope.js";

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
