// Where in the project a call has worked.
import { resolve } from "node:path";
import type { Listing } from "../config/imports/listing.js";
import type { Scope } from "../policy/scope.js";
import type { Access, Facts } from "../protocol/calls.js";

/** What lies in these was written for other projects. */
export const FOREIGN_FOLDER = /^(\.git|node_modules|site-packages)$/;

const MOST_PATHS = 200;

/** The paths that a call named, read or changed. Of a command, the words that start with something in its folder. */
export function pathsOf(
  accesses: readonly Access[],
  facts: Facts | undefined,
  scope: Scope,
  listing: Listing,
): string[] {
  const isPath = (word: string) => word.startsWith("/") || listing.has(scope.cwd, word.replace(/^\.\/|\/.*/gs, ""));
  const named = accesses.flatMap(({ key, subject }) => {
    if (key === "read" || key === "edit") return subject;
    return key === "bash"
      ? subject
          .slice(0, 2000)
          .split(/[\s;&|<>()"'=]+/)
          .filter(isPath)
      : [];
  });
  const touched = [...(facts?.read ?? []).map(({ path }) => path), ...(facts?.changed ?? [])];
  const paths = [
    ...named.map((path) => resolve(scope.cwd, path)),
    ...touched.slice(0, MOST_PATHS).map((path) => resolve(scope.root, path)),
  ];
  return [...new Set(paths)];
}
