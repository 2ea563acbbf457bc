import type { Action, Verdict } from "../protocol/calls.js";

/** Rules as a config file writes them: `{ bash: { "git push *": "deny" }, webfetch: "ask" }`. */
export type Permission = Record<string, Action | Record<string, Action>>;

export interface Rule {
  /** A permission key or a tool's name; it may hold wildcards. */
  key: string;
  pattern: string;
  action: Action;
  /** Why, and what to do instead, where that says more than the rule itself. */
  reason?: string;
}

/** One author's rules. A layer is never changed, so its compiled form can be kept. */
export interface Layer {
  /** A file's path, or a phrase such as "the delegation". */
  source: string;
  rules: readonly Rule[];
  /** OpenCode's order: the last match wins, and `*` in a path also matches `/`. */
  lastMatchWins?: boolean;
  /** Whether its allows may lift defaults. The user's can, and a project's once it is trusted. */
  liftsDefaults?: boolean;
  /** The person's "always" answers: its allows satisfy an ask in any layer, and never a deny. */
  approves?: boolean;
  /** The dialect whose agents have these rules among their own, where they can override them. */
  mergedInto?: string;
  /** The limit that it enforces, which also binds the git commands that would get round it. */
  limit?: "readOnly" | "offline" | "reads" | "owns" | "checkout";
  /** The person's own checkout, of which the agent's root is a worktree. Rules on either apply to both. */
  checkout?: string;
  /** The real paths of `add_dirs`. */
  added?: string[];
  /** Paths in the home folder that commands may read, as the environment's programs are there. */
  toolchains?: string[];
  /** Of an ignore file: whether it lists a real path. This stands in for its rules' patterns. */
  lists?(path: string): boolean;
}

/** Real, absolute paths that give relative patterns and subjects their meaning. */
export interface Place {
  root: string;
  cwd: string;
  /** The user's home folder. */
  home: string;
  /** Retinue's own folder. */
  retinueHome: string;
  temp?: OwnTemp;
  /** The ports on `localhost` that a command reaches without the network. */
  ownPorts?: "all" | readonly number[];
}

/** An agent's own temporary folder. */
export interface OwnTemp {
  /** Its real path. Asking for it makes it. */
  readonly folder: string;
  /** Whether commands see it as `/tmp`. */
  readonly replacesTmp: boolean;
  holds(realPath: string): boolean;
  /** The same for a path as a command writes it, wherever its links lead. */
  leadsInside(path: string): boolean;
  /** Text with the folder named as commands see it. */
  shown(text: string): string;
}

export interface Policy {
  /** Those it was made of, without the defaults. */
  readonly layers: readonly Layer[];
  /** `caution` is a default ask that applies to this subject alone. */
  decide(key: string, subject: string, caution?: string): Verdict;
  /** The files' or folders' names that may matter. What lies below one folder by names that do not is judged alike. */
  singledOut(key: string, names: readonly string[]): readonly string[];
  /** Whether some subject could be allowed or asked for, so that offering the tool makes sense. */
  offers(key: string): boolean;
  /** Equal for policies that judge every path alike, so that verdicts can be cached across agents. */
  readonly pathSignature: string;
}

export function rulesOf(permission: Permission): Rule[] {
  return Object.entries(permission).flatMap(([key, value]) =>
    typeof value === "string"
      ? [{ key, pattern: "*", action: value }]
      : Object.entries(value).map(([pattern, action]) => ({ key, pattern, action })),
  );
}

const KEYS = new Map([
  ["read_file", "read"],
  ["read_many_files", "read"],
  ["list_directory", "read"],
  ["glob", "read"],
  ["search_file_content", "read"],
  ["analyze_multimedia", "read"],
  ["write_file", "edit"],
  ["edit_file", "edit"],
  ["run_shell_command", "bash"],
  ["delete_file", "edit"],
  ["move_file", "edit"],
  ["web_fetch", "webfetch"],
  ["web_search", "websearch"],
  ["delegate_to_agent", "task"],
  ["load_skill", "skill"],
]);

/** The tools that a key other than their own name governs. */
export const KEYED_TOOLS: readonly string[] = [...KEYS.keys()];

export const PERMISSION_KEYS: readonly string[] = [
  ...new Set(KEYS.values()),
  "network",
  "credentials",
  "outside_sandbox",
];

/** The permission key that governs a tool. */
export const keyOf = (toolOrKey: string): string => KEYS.get(toolOrKey) ?? toolOrKey;
