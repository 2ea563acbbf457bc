import { literalPattern } from "./path-rules.js";
import type { Layer, Rule } from "./rules.js";

/** A delegation's or a role's limits. Paths are real and absolute. */
export interface ScopeLimits {
  source: string;
  readOnly?: boolean;
  offline?: boolean;
  reads?: readonly string[];
  owns?: readonly string[];
  /** The person's own checkout, when the agent works in a worktree of it. */
  checkout?: string;
}

const LISTED = 10;

const deny = (keys: string[], reason: string): Rule[] =>
  keys.map((key) => ({ key, pattern: "*", action: "deny", reason }));

function listOf(paths: readonly string[]): string {
  const more = paths.length > LISTED ? ` and ${paths.length - LISTED} more` : "";
  return paths.length === 0 ? "nothing" : `only ${paths.slice(0, LISTED).join(", ")}${more}`;
}

/** One layer for each limit. They only narrow. */
export function limitLayers({ source, readOnly, offline, reads, owns, checkout }: ScopeLimits): Layer[] {
  const layers: Layer[] = [];
  const add = (limit: Layer["limit"], rules: Rule[]) => layers.push({ source, limit, rules });
  const only = (key: string, paths: readonly string[], reason: string): Rule[] => [
    ...deny([key, "outside_sandbox"], reason),
    ...paths.map((path): Rule => ({ key, pattern: literalPattern(path), action: "allow" })),
  ];
  if (readOnly) {
    const reason = `This agent is read-only (set by ${source}). Describe the change in your answer instead of making it.`;
    add("readOnly", deny(["edit", "save_memory", "outside_sandbox"], reason));
  }
  if (offline) {
    const reason = `This agent is offline (set by ${source}). Work with what is here, and say what you could not fetch.`;
    add("offline", deny(["network", "webfetch", "websearch", "outside_sandbox"], reason));
  }
  if (reads) {
    const reason = `This agent may read ${listOf(reads)} (set by ${source}). Say in your answer what else you need.`;
    add("reads", only("read", reads, reason));
  }
  if (owns) {
    const reason = `This agent owns, and may change, ${listOf(owns)} (set by ${source}). Describe any other change in your answer.`;
    add("owns", only("edit", owns, reason));
  }
  if (checkout) {
    const reason = "This is the main checkout. Make the change in your own worktree, with a relative path.";
    const rules: Rule[] = [
      { key: "edit", pattern: literalPattern(checkout), action: "deny", reason },
      // The worktree may itself lie inside the checkout.
      { key: "edit", pattern: ".", action: "allow" },
    ];
    layers.push({ source, limit: "checkout", checkout, rules });
  }
  return layers;
}
