import { createRequire } from "node:module";
import { sep } from "node:path";

const requireHere = createRequire(import.meta.url);

/** A file of the installed package, the same from the sources and from a bundle. */
export const packageFile = (path: string): string => requireHere.resolve(`#package/${path}`);

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export const isInside = (folder: string, path: string): boolean =>
  path.startsWith(folder) && (path.length === folder.length || path[folder.length] === sep || folder === sep);

/** A path as models and people see it: relative when it is below `folder`, else absolute. */
export const shownPath = (folder: string, path: string): string =>
  isInside(folder, path) ? path.slice(folder === sep ? 1 : folder.length + 1) || "." : path;

/** `path` with a leading `~` spelt out. */
export const withHome = (path: string, home: string): string =>
  path === "~" || path.startsWith("~/") ? home + path.slice(1) : path;

/** A path of a person's set-up: relative in the project, else from `~`. */
export const personalPath = ({ root, home }: { root: string; home: string }, path: string): string =>
  isInside(root, path) || !isInside(home, path) ? shownPath(root, path) : `~/${shownPath(home, path)}`;
