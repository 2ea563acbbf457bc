import { join, resolve } from "node:path";
import { isInside } from "../base/paths.js";
import { keyCovers } from "../policy/rulebook.js";
import type { Scope } from "../policy/scope.js";
import { existing, namesIn } from "./mounts.js";

const LEAVES_WORKSPACE = /^(\/|~|\$HOME|\.\.)/;
const WILD = /[*?[{]/;

/** A name that no rule is written for. */
const ANY_NAME = "\u{f8ff}";

/**
 * Finds the paths outside the workspace that read rules deny, or allow. The machine is too large to walk, so a rule leads to the
 * folder before its first wildcard, which is taken whole or else entry by entry.
 */
export function ruledOutside({ root, home, policy }: Scope, wanted: "deny" | "allow"): string[] {
  const rules = policy.layers.flatMap((layer) => layer.rules);
  const starts = rules.flatMap(({ key, pattern, action }) => {
    if (action !== wanted || !keyCovers(key, "read") || !LEAVES_WORKSPACE.test(pattern)) return [];
    const names = pattern.replace(/^(~|\$HOME)(?=\/|$)/, () => home).split("/");
    const wild = names.findIndex((name) => WILD.test(name));
    return resolve(root, `${names.slice(0, wild < 0 ? undefined : wild).join("/")}/`);
  });
  const folders = [...new Set(starts)].filter((path) => path !== "/" && !isInside(root, path));
  const isRuled = (path: string) => policy.decide("read", path).action === wanted;
  return folders.flatMap((path) => {
    const found = existing(path);
    if (!found) return [];
    if (!found.stats.isDirectory()) return isRuled(path) ? path : [];
    return isRuled(join(path, ANY_NAME))
      ? path
      : namesIn(path)
          .map((name) => join(path, name))
          .filter(isRuled);
  });
}
