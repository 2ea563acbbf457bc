import type { Place } from "../rules.js";
import { hasUnknown } from "../wildcard.js";
import { operandsOf } from "./words.js";

/** Whether it is an `rm` of paths that all lie in the agent's own `/tmp`, wherever their links lead. */
export function removesOwnTemp([program, ...args]: readonly string[], { temp }: Place): boolean {
  if (program !== "rm" || !temp?.replacesTmp) return false;
  // The top name must be spelt out, since a workspace that lies in /tmp is in sight there too.
  const isOwn = (path: string) =>
    /^\/tmp\/[\w-][\w.-]*(?:\/|$)/.test(path) &&
    !hasUnknown(path) &&
    !path.split("/").includes("..") &&
    temp.leadsInside(path);
  const paths = operandsOf(args);
  return paths.length > 0 && paths.every(isOwn);
}
