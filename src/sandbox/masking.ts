// Decides what stands in for each file that a command may not read as it is.
import { isInside, shownPath } from "../base/paths.js";
import { look } from "../files/disk.js";
import { DEFAULTS } from "../policy/rulebook.js";
import type { Scope } from "../policy/scope.js";
import { HOME_CREDENTIALS } from "../policy/secrets.js";
import type { Command } from "../policy/shell/command.js";
import { isDotenv, isSecretFile } from "../secrets/names.js";
import { isForTests, isKeyFile, MOST_KEY_FILES, type Thinned, thin } from "./crowds.js";
import type { Masks, StandIn } from "./masks.js";
import { likelyIn } from "./mounts.js";
import type { PathRights } from "./path-rights.js";
import { REGISTRY_FILES } from "./registries.js";

/** Files in the home folder that often hold a token among their settings. */
const HOME_SETTINGS = [
  ...REGISTRY_FILES.filter((path) => !/netrc|uv\/credentials|security/.test(path)),
  ...[".gitconfig", ".config/git/config", ".zshrc", ".zshenv", ".zprofile", ".bashrc", ".bash_profile", ".profile"],
];

const KEPT_IN_HOME = [...new Set([...HOME_CREDENTIALS, ...HOME_SETTINGS])];

/** Whether a command packs files where a mask could no longer be found. */
export function packsFiles({ name, words: [, first = "", ...rest] }: Command): boolean {
  if (name === "tar")
    return /^-?[a-zA-Z]*[cru]/.test(first) || [first, ...rest].some((word) => /^(-c|--create)/.test(word));
  return /^(zip|7z[ar]?|jar|cpio|mksquashfs)$/.test(name);
}

export interface MaskingInput {
  scope: Scope;
  rights: PathRights;
  masks: Masks;
  /** Files that the agent may read, and that may hold secrets. */
  sensitive: string[];
  /** Files that the person has agreed to show as they are. */
  released: string[];
  /** The command would store what it reads, in an archive or in git. */
  stores: boolean;
  /** The files that git holds as they are. */
  committed(): Promise<ReadonlySet<string>>;
}

export interface Masking {
  rights: PathRights;
  /** What to mask in the home folder, where it is in sight. */
  inHome: string[];
  /** A worktree has no `.env` files, and its builds need their harmless lines. By path, the checkout's file. */
  borrowed: Map<string, string>;
  /** Nothing, if the file can be shown as it is. */
  standIn(path: string): StandIn | undefined;
}

/** While a tree is unchanged, so is the list of its denied paths. */
const thinnedLists = new WeakMap<readonly string[], { thinned?: Thinned; until: number }>();
const THINNED_FOR_MS = 30_000;

export async function maskingOf(input: MaskingInput): Promise<Masking> {
  const { scope, masks, released, stores } = input;
  const { root, home, policy } = scope;
  const verdictOn = (path: string) => policy.decide("read", path);
  /** A rule of the user's own keeps the whole file. */
  const isByDefault = (path: string) => verdictOn(path).action !== "deny" || verdictOn(path).rule?.source === DEFAULTS;
  const sensitive = new Set(input.sensitive.filter((path) => masks.withoutSecrets(path).mask?.withheld.length !== 0));
  const isHomeSettings = (path: string) => isInside(home, path) && HOME_SETTINGS.includes(shownPath(home, path));

  let { unreadable, unwritable } = input.rights;
  const asFound = unreadable;
  unreadable = [...unreadable, ...sensitive];
  if (unreadable.length > MOST_KEY_FILES) {
    let known = thinnedLists.get(asFound);
    if (!known || known.until < performance.now()) {
      const mayThin = (path: string) =>
        (isKeyFile(path) || isForTests(path, root)) && isByDefault(path) && look(path)?.isFile();
      const files = unreadable.filter(mayThin);
      const thinned = files.length > MOST_KEY_FILES ? thin(files, root, await input.committed(), masks) : undefined;
      known = { thinned, until: performance.now() + THINNED_FOR_MS };
      thinnedLists.set(asFound, known);
    }
    const { shown, folders = [] } = known.thinned ?? {};
    const needsMount = (path: string) => !shown?.has(path) && !folders.some((folder) => isInside(folder, path));
    unreadable = [...unreadable.filter(needsMount), ...folders];
    unwritable = unwritable.filter(needsMount);
  }
  const { checkout } = scope;
  const ofCheckout =
    checkout && !scope.reads
      ? unreadable.filter((path) => isDotenv(path) && !sensitive.has(path) && isInside(checkout, path))
      : [];
  const borrowed = ofCheckout
    .map((path) => [root + path.slice(checkout?.length), path] as const)
    .filter(([twin, path]) => !isInside(root, path) && look(path)?.isFile() && !look(twin)?.size);
  const isKept = (path: string) => !released.includes(path);
  return {
    rights: { ...input.rights, unreadable: unreadable.filter(isKept), unwritable },
    borrowed: new Map(borrowed),
    inHome: likelyIn(home, KEPT_IN_HOME).filter(isKept),
    standIn(path) {
      if (!isByDefault(path)) return isDotenv(path) && !stores ? masks.notice : masks.sealed;
      const isSettings = isHomeSettings(path) || sensitive.has(path) || isDotenv(path);
      if (!isSettings) return isSecretFile(path) && masks.kindOfKey(path) === "public" ? undefined : masks.sealed;
      const standIn = masks.withoutSecrets(path);
      if (standIn.mask?.withheld.length === 0) return stores && isDotenv(path) ? masks.sealed : undefined;
      return stores && !isHomeSettings(path) ? masks.sealed : standIn;
    },
  };
}
