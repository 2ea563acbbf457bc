import { readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isInside, withHome } from "../base/paths.js";
import type { Place } from "../policy/rules.js";
import type { Access } from "../protocol/calls.js";

/** The kernel's own limit. */
const MAX_LINKS = 40;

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

/** Follows a path name by name, as far as it exists. */
function follow(path: string): string {
  const pending = path.split("/").reverse();
  let real = "/";
  let links = 0;
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    real = join(real, name);
    const target = links < MAX_LINKS ? linkTarget(real) : undefined;
    if (target === undefined) continue;
    links++;
    real = isAbsolute(target) ? "/" : dirname(real);
    pending.push(...target.split("/").reverse());
  }
  return real;
}

/** Where a path leads once every link is resolved, whether or not anything is there yet. */
export function realPathOf(scope: Place, path: string): string {
  const written = absolute(scope, path);
  try {
    return realpathSync.native(written);
  } catch {
    return follow(written);
  }
}

/** The real path, then the path as written if that is another name in the workspace: a rule may name either. */
export function pathAccess(key: string, scope: Place, path: string): Access[] {
  const real = realPathOf(scope, path);
  const written = resolve(absolute(scope, path));
  const subjects = written !== real && isInside(scope.root, written) ? [real, written] : [real];
  return subjects.map((subject) => ({ key, subject }));
}
