import { readdirSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isInside, withHome } from "../base/paths.js";
import type { Place } from "../policy/rules.js";
import type { Access } from "../protocol/calls.js";
import { look } from "./disk.js";

/** The kernel's own limit. */
const MAX_LINKS = 40;

type PathUse = "read" | "write";

/** Not normalised, since `link/..` is the parent of the link's target. */
function absolute({ cwd, home }: Place, written: string): string {
  const path = withHome(written, home);
  return isAbsolute(path) ? path : `${cwd}/${path}`;
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

const TOP_OF_TMP = /^\/tmp\/[^/]+/;

/**
 * Whether a path lies in the agent's own `/tmp`. A name that only the machine's has stays the machine's, which is
 * outside the workspace, so that the person can point to a screenshot there. A write takes over the name of a file.
 */
function isOwnTemp(place: Place, path: string, use: PathUse): boolean {
  const { temp, root, home } = place;
  if (!temp?.replacesTmp || !isInside("/tmp", path) || isInside(root, path)) return false;
  const [top] = TOP_OF_TMP.exec(path) ?? [];
  if (!top) return true;
  if (isInside(top, root) || isInside(top, home)) return false;
  const machines = look(top);
  if (!machines || (use === "write" && !machines.isDirectory())) return true;
  const own = temp.folder + top.slice("/tmp".length);
  const stats = look(own);
  // An empty folder may be where the sandbox mounts the machine's.
  return stats !== undefined && (!stats.isDirectory() || readdirSync(own).length > 0);
}

const onDisk = (place: Place, path: string, use: PathUse): string =>
  isOwnTemp(place, path, use) ? place.temp?.folder + path.slice("/tmp".length) : path;

/** Follows a path name by name, as a command would and as far as it exists. */
function follow(place: Place, path: string, use: PathUse): string {
  const pending = path.split("/").reverse();
  let real = "/";
  let links = 0;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    real = join(real, name);
    const mayBeLink = links < MAX_LINKS && !(real === "/tmp" && place.temp?.replacesTmp);
    const target = mayBeLink ? linkTarget(onDisk(place, real, use)) : undefined;
    if (target === undefined) continue;
    links++;
    real = isAbsolute(target) ? "/" : dirname(real);
    pending.push(...target.split("/").reverse());
  }
  return onDisk(place, real, use);
}

/** Where a path leads once every link is resolved, whether or not anything is there yet. */
export function realPathOf(scope: Place, path: string, use: PathUse = "read"): string {
  const written = absolute(scope, path);
  try {
    const real = realpathSync.native(written);
    if (real === written || !scope.temp?.replacesTmp) return onDisk(scope, real, use);
  } catch {
    // It does not exist, at least not outside the agent's own /tmp.
  }
  return follow(scope, written, use);
}

/** The real path, then the path as written if that is another name in the workspace: a rule may name either. */
export function pathAccess(key: string, scope: Place, path: string): Access[] {
  const real = realPathOf(scope, path, key === "edit" ? "write" : "read");
  const written = resolve(absolute(scope, path));
  const subjects = written !== real && isInside(scope.root, written) ? [real, written] : [real];
  return subjects.map((subject) => ({ key, subject }));
}
