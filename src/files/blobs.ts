import { TimeSlice } from "./disk.js";
import { type Git, type GitOptions, gitDirsOf } from "./git.js";

/** The content of those of `ids` that git has. */
export async function readBlobs(
  git: Git,
  root: string,
  ids: string[],
  options?: GitOptions,
): Promise<Map<string, Buffer>> {
  const blobs = new Map<string, Buffer>();
  if (ids.length === 0) return blobs;
  const { stdout } = await git.run(root, ["cat-file", "--batch"], { ...options, input: `${ids.join("\n")}\n` });
  for (let at = 0; at < stdout.length; ) {
    const end = stdout.indexOf("\n", at);
    const [id = "", , size] = stdout.toString("latin1", at, end).split(" ");
    at = end + 1;
    if (size === undefined) continue;
    blobs.set(id, stdout.subarray(at, at + Number(size)));
    at += Number(size) + 1;
  }
  return blobs;
}

export interface Blob {
  id: string;
  size: number;
}

/**
 * The tracked files that git finds unchanged, by absolute path. Where the size also fits the file's, no line ends
 * were converted, so git holds the file's very bytes and it need be neither read nor copied.
 */
export async function cleanBlobs(git: Git, root: string): Promise<Map<string, Blob>> {
  const clean = new Map<string, Blob>();
  if (!gitDirsOf(root)) return clean;
  const [staged, modified] = await Promise.all([
    git.text(root, ["ls-files", "-z", "--stage", "-v", "--", ":(attr:!filter !working-tree-encoding)"]),
    git.fields(root, ["diff-files", "-z", "--name-only"]),
  ]);
  const dirty = new Set(modified);
  const slice = new TimeSlice();
  let input = "";
  // Any tag but H marks a file that git has been told not to look at.
  for (const [, id = "", path = ""] of staged.matchAll(/(?:^|\0)H 1[02]0\d{3} ([\da-f]{40}) 0\t([^\0]+)/g)) {
    if (slice.isDue) await slice.pause();
    // Names that are not UTF-8 can read alike, and would put the sizes out of step.
    if (dirty.has(path) || path.includes("\ufffd")) continue;
    clean.set(`${root}/${path}`, { id, size: Number.NaN });
    input += `${id}\n`;
  }
  if (clean.size === 0) return clean;
  const sizes = (await git.text(root, ["cat-file", "--batch-check=%(objectsize)", "--buffer"], { input })).matchAll(
    /.+/g,
  );
  for (const blob of clean.values()) {
    if (slice.isDue) await slice.pause();
    blob.size = Number(sizes.next().value?.[0]);
  }
  return clean;
}
