import { hash } from "node:crypto";
import { basename, join } from "node:path";
import type { Layer, Place } from "./rules.js";

/**
 * The folders that may hold a checkout's worktrees, the best first. Beside it, a relative path such as `../library`
 * is the nearest to working, and the file system is the same.
 */
export const worktreeFoldersOf = ({ root, home }: Pick<Place, "root" | "home">): string[] => [
  `${root}.retinue-worktrees`,
  join(home, "retinue-worktrees", `${basename(root).replace(/^\.+/, "")}-${hash("sha256", root).slice(0, 8)}`),
];

/** Marks the lead's policy, which lets it read a worktree's file where it may read the checkout's. */
export const READS_WORKTREES: Layer = { source: "the lead's rights", rules: [] };

/** A path as a whole word, or the start of a longer one. */
const wordFor = (path: string): string =>
  `(?<![\\w./-])${path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?![\\w-]|\\.\\w)`;

/** A prompt or a command with the checkout's path replaced by the worktree's. */
export const movedInto = ({ root, checkout }: Place & { checkout?: string }, text: string): string =>
  checkout ? text.replace(new RegExp(wordFor(checkout), "g"), () => root) : text;

/** Whether a worktree agent's line changes into the checkout, where a test would pass on code that it has not changed. */
export const entersCheckout = ({ root, checkout }: Place & { checkout?: string }, line: string): boolean =>
  checkout !== undefined &&
  new RegExp(
    `(?:\\b(?:cd|pushd)|(?<!\\bgit) -C|--(?:prefix|cwd|dir|directory|root|rootdir))[ =]+["']?${wordFor(checkout)}`,
  ).test(line.replaceAll(root, "."));
