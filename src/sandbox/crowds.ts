// Each masked file is a mount, and bubblewrap's time grows with the square of the mounts. Test fixtures come in thousands.
import { dirname } from "node:path";
import { isInside } from "../base/paths.js";
import { isDotenv, isSecretFile } from "../secrets/names.js";
import type { Masks } from "./masks.js";
import { parentsOf } from "./mounts.js";

export const MOST_KEY_FILES = 48;

/** So many keys in one folder are not a service's own. */
const CROWD = 8;
const FOR_TESTS = /\/(tests?|spec|fixtures?|testdata|__\w+__|examples?|node_modules|site-packages)\//i;

export const isKeyFile = (path: string): boolean => isSecretFile(path) && !isDotenv(path);

export const isForTests = (path: string, root: string): boolean =>
  isInside(root, path) && FOR_TESTS.test(path.slice(root.length));

export interface Thinned {
  /** They need no mount. */
  shown: Set<string>;
  /** Hidden whole, in place of the keys below them. */
  folders: string[];
}

function countBy(paths: string[], keysOf: (path: string) => Iterable<string>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const path of paths) for (const key of keysOf(path)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

/**
 * Brings key files and tests' settings down to a number that is quick to mount. It shows key files that hold no
 * private key, and the fixtures that git holds, since `git show` gives those to any command.
 */
export function thin(keys: string[], root: string, committed: ReadonlySet<string>, masks: Masks): Thinned {
  const perFolder = countBy(keys, (path) => [dirname(path)]);
  const isFixture = (path: string) => (perFolder.get(dirname(path)) ?? 0) > CROWD || isForTests(path, root);
  const shown = new Set(
    keys.filter((path) => {
      if (isFixture(path) && committed.has(path)) return true;
      const kind = isKeyFile(path) && masks.kindOfKey(path);
      return kind === "public" || (kind === "unknown" && path.endsWith(".pem") && isFixture(path));
    }),
  );
  let rest = keys.filter((path) => !shown.has(path));
  const folders: string[] = [];
  while (rest.length > MOST_KEY_FILES) {
    const counts = [...countBy(rest, parentsOf)].filter(([folder]) => folder !== root && isInside(root, folder));
    const most = Math.max(0, ...counts.map(([, count]) => count));
    if (most <= CROWD) break;
    // The deepest folder that holds a good part of them hides the least besides.
    const [folder = root] = counts
      .flatMap(([folder, count]) => (count > CROWD && count * 4 >= most ? folder : []))
      .sort((a, b) => b.length - a.length);
    folders.push(folder);
    rest = rest.filter((path) => !isInside(folder, path));
  }
  return { shown, folders };
}
