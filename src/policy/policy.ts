import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { PathJudge } from "./paths.js";
import { type Judge, keyCovers } from "./rulebook.js";
import { keyOf, type Layer, type Permission, type Place, type Policy, type Rule, rulesOf } from "./rules.js";
import { ShellJudge } from "./shell/judge.js";
import { nameJudge } from "./text-rules.js";
import { urlJudge } from "./urls.js";

function judgeFor(layers: readonly Layer[], key: string, place: Place): Judge {
  switch (keyOf(key)) {
    case "read":
    case "edit":
      return new PathJudge(layers, key, place);
    case "bash":
    case "network":
    case "credentials":
    case "outside_sandbox":
      return new ShellJudge(layers, key, place);
    case "webfetch":
      return urlJudge(layers, key);
    default:
      return nameJudge(layers, key);
  }
}

function pathRulesOf(layer: Layer): string {
  const rules = layer.rules.filter(({ key }) => keyCovers(key, "read") || keyCovers(key, "edit"));
  return rules.length === 0 ? "" : JSON.stringify({ ...layer, rules });
}

/** The policy of these layers and the defaults. A layer's rules for a key are compiled once, when first needed. */
export function policyOf(layers: readonly Layer[], place: Place): Policy {
  const judges = new Map<string, Judge>();
  let signature: string | undefined;
  const judgeOf = (key: string): Judge => {
    let judge = judges.get(key);
    if (!judge) {
      judge = judgeFor(layers, key, place);
      judges.set(key, judge);
    }
    return judge;
  };
  return {
    layers,
    decide: (key, subject, caution) => judgeOf(key).decide(subject, caution),
    singledOut: (key, names) => judgeOf(key).singledOut?.(names) ?? names,
    offers: (key) => !judgeOf(key).rules.deniesAll && !judgeOf(keyOf(key)).rules.deniesAll,
    get pathSignature() {
      const { root, cwd, home, retinueHome } = place;
      signature ??= JSON.stringify([root, cwd, home, retinueHome]) + layers.map(pathRulesOf).join("");
      return signature;
    },
  };
}

/** The policy of one user's rules and the defaults. Unless `place` says otherwise, the current folder is the workspace. */
export function compilePolicy(permission: Permission, place: Partial<Place> = {}): Policy {
  const root = resolve(place.root ?? place.cwd ?? ".");
  const home = resolve(place.home ?? homedir());
  const layer = { source: "the given rules", rules: rulesOf(permission), liftsDefaults: true };
  const retinueHome = resolve(place.retinueHome ?? join(home, ".retinue"));
  return policyOf([layer], { root, cwd: resolve(place.cwd ?? root), home, retinueHome });
}

/** The allows of a layer that would let something run which the defaults ask about or refuse. */
export function liftingAllows(layer: Layer, place: Place): Rule[] {
  const rules = layer.rules.filter(({ action }) => action === "allow");
  const plain = policyOf([{ ...layer, rules, liftsDefaults: false }], place);
  const lifting = policyOf([{ ...layer, rules, liftsDefaults: true }], place);
  return rules.filter((rule) => {
    // Only its server knows whether an MCP tool asks.
    if (rule.key.startsWith("mcp__")) return true;
    const key = rule.key === "*" ? "webfetch" : rule.key;
    const samples = ["", "x"].map((filling) => rule.pattern.replace(/\*+/g, filling));
    return samples.some((sample) => plain.decide(key, sample).action !== lifting.decide(key, sample).action);
  });
}
