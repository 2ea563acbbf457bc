// Git may change a file that commands may not, but only to a version that is older than the run. An agent can commit
// a hook of its own without touching the file, and then switch to that commit.
import { mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Refused } from "../../base/errors.js";
import { isInside } from "../../base/paths.js";
import { look } from "../../files/disk.js";
import type { Git } from "../../files/git.js";
import type { Scope } from "../../policy/scope.js";
import { PROTECTED_PATHS } from "../../policy/secrets.js";
import { isSensitiveFile } from "../../secrets/names.js";
import { type RevertedChange, setAside } from "../guard.js";
import { existing, parentsOf } from "../mounts.js";
import { blobsOnDisk, type Forecast, MERGED } from "./forecast.js";
import type { OldVersions } from "./old-versions.js";

/** The test of whether a rule keeps commands from writing a path. A rule that asks about all files is not meant. */
export function protectionIn({ root, policy }: Scope): (path: string) => boolean {
  const linked = PROTECTED_PATHS.flatMap((name) =>
    look(join(root, name))?.isSymbolicLink() ? (existing(join(root, name))?.path ?? []) : [],
  );
  const isRefused = (key: string, path: string) => {
    const { action, rule } = policy.decide(key, path);
    return action === "deny" || (action === "ask" && !/^\*+$/.test(rule?.pattern ?? ""));
  };
  return (path) => isRefused("edit", path) || isRefused("read", path) || linked.some((real) => isInside(real, path));
}

export interface ProtectedChanges {
  /** The protected or masked files that git would rewrite. */
  names: string[];
  /** Why a person has to agree, if so. */
  needsPerson?: string;
}

export async function protectedChangesOf(
  { versions }: Forecast,
  scope: Scope,
  old: OldVersions,
): Promise<ProtectedChanges> {
  const isProtected = protectionIn(scope);
  const guarded = [...versions.keys()].filter((name) => isProtected(join(scope.root, name)));
  const names = [...new Set([...guarded, ...[...versions.keys()].filter(isSensitiveFile)])];
  if (guarded.length === 0) return { names };
  const isOld = await old.among(guarded);
  const unseen = guarded.flatMap((name) =>
    [...(versions.get(name) ?? [])]
      .filter((blob) => !isOld(name, blob))
      .map((blob) => `${name} (${blob === MERGED ? "merged from both sides" : `git show ${blob.slice(0, 12)}`})`),
  );
  const needsPerson = `Git would give protected files content that is newer than this run: ${unseen.join(", ")}.`;
  return unseen.length > 0 ? { names, needsPerson } : { names };
}

/** What git is let rewrite for one command. */
export interface Opening {
  paths: string[];
  /** Puts back all that is not as it was forecast. */
  check(): Promise<RevertedChange[]>;
}

interface OpeningInput {
  git: Git;
  scope: Scope;
  forecast: Forecast;
  names: string[];
  keepIn: string;
  isMasked(path: string): boolean;
}

/** A clean file holds nothing that `git show` would not give, so the command may see it as it is. */
export async function openForGit({ git, scope, forecast, names, keepIn, isMasked }: OpeningInput): Promise<Opening> {
  const { root } = scope;
  const isProtected = protectionIn(scope);
  const before = await blobsOnDisk(git, root, names);
  const dirty = names.filter((name) => before.get(name) !== "" && before.get(name) !== forecast.staged.get(name));
  const inTheWay = dirty.filter((name) => isProtected(join(root, name)) || isMasked(join(root, name)));
  if (inTheWay.length > 0) {
    throw new Refused(
      `Nothing ran. Git would rewrite ${inTheWay.join(", ")}, where the person has uncommitted changes that agents may ` +
        "not touch. Ask them to commit or stash those, or ask for outside_sandbox: true.",
    );
  }
  const guarded = names.filter((name) => isProtected(join(root, name)));
  const files = guarded.map((name) => {
    const [path, stats] = [join(root, name), look(join(root, name))];
    const link = stats?.isSymbolicLink() ? readlinkSync(path) : undefined;
    return { name, path, link, mode: stats?.mode, bytes: stats?.isFile() ? readFileSync(path) : undefined };
  });
  const above = [...new Set(files.flatMap(({ path }) => [...parentsOf(path)]))]
    .filter((folder) => folder !== root && isInside(root, folder))
    .sort();
  const entriesOf = (folder: string) =>
    look(folder)?.isDirectory() ? readdirSync(folder).map((name) => join(folder, name)) : [];
  const expected = new Set([...above, ...above.flatMap(entriesOf), ...files.map(({ path }) => path)]);

  async function check(): Promise<RevertedChange[]> {
    const reverted: RevertedChange[] = [];
    const remove = (path: string) => reverted.push({ path, keptAt: look(path) && setAside(path, keepIn) });
    // Parents first: what lies behind a new link may be anywhere, and is not ours to move.
    for (const folder of above) {
      if (look(folder)?.isDirectory() === false) remove(folder);
      for (const path of entriesOf(folder)) if (!expected.has(path) && isProtected(path)) remove(path);
    }
    const after = await blobsOnDisk(git, root, guarded);
    for (const { name, path, link, mode, bytes } of files) {
      const [blob = "unknown", allowed] = [after.get(name), forecast.versions.get(name)];
      if (blob === before.get(name) || allowed?.has(blob) || allowed?.has(MERGED)) continue;
      remove(path);
      if (link || bytes) mkdirSync(dirname(path), { recursive: true });
      if (link) symlinkSync(link, path);
      else if (bytes) writeFileSync(path, bytes, { mode, flag: "wx" });
    }
    return reverted;
  }
  return { paths: names.map((name) => join(root, name)), check };
}
