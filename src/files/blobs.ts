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
  /** Given where git may have converted line ends: it holds a file's very bytes only if the sizes agree. */
  size?: number;
}

/** Where the path begins in a line of `ls-files --stage -v`. */
const PATH_AT = 52;

/** By a folder's path, with a slash at its end, and then by name. Short keys are several times as quick as whole paths. */
export type BlobsByFolder = Map<string, Map<string, Blob>>;

export function splitPath(path: string): [prefix: string, name: string] {
  const at = path.lastIndexOf("/") + 1;
  return [path.slice(0, at), path.slice(at)];
}

/** The tracked files that git finds unchanged and puts through no filter. */
export async function cleanBlobs(git: Git, root: string): Promise<BlobsByFolder> {
  const clean: BlobsByFolder = new Map();
  if (!gitDirsOf(root)) return clean;
  const list = (...args: string[]) => git.text(root, ["ls-files", "-z", ...args]);
  const [staged, modified, withAttributes, autocrlf] = await Promise.all([
    list("--stage", "-v"),
    git.fields(root, ["diff-files", "-z", "--name-only"]),
    list("--", ":(exclude,attr:!text !eol !crlf !filter !ident !working-tree-encoding)"),
    git.text(root, ["config", "--default=false", "core.autocrlf"]),
  ]);
  const filtered = withAttributes && (await list("--", ":(exclude,attr:!filter !ident !working-tree-encoding)"));
  const converted = new Set(withAttributes.split("\0"));
  const unsized: Blob[] = [];
  const slice = new TimeSlice();
  let folder: string | undefined;
  let blobs = new Map<string, Blob>();
  for (const line of staged.split("\0")) {
    // Any tag but H marks a file that git has been told not to look at. Names that are not UTF-8 can read alike.
    if (!/^H 1[02]0\d{3} \w{40} 0\t/.test(line) || line.includes("\ufffd")) continue;
    const nameAt = Math.max(PATH_AT, line.lastIndexOf("/") + 1);
    if (line.slice(PATH_AT, nameAt) !== folder) {
      if (slice.isDue) await slice.pause();
      folder = line.slice(PATH_AT, nameAt);
      blobs = clean.get(`${root}/${folder}`) ?? new Map();
      clean.set(`${root}/${folder}`, blobs);
    }
    const blob = { id: line.slice(9, 49) };
    blobs.set(line.slice(nameAt), blob);
    if (autocrlf !== "false" || (withAttributes && converted.has(line.slice(PATH_AT)))) unsized.push(blob);
  }
  for (const unfit of [...modified, ...filtered.split("\0")]) {
    const [prefix, name] = splitPath(`${root}/${unfit}`);
    clean.get(prefix)?.delete(name);
  }
  if (unsized.length === 0) return clean;
  const input = unsized.map(({ id }) => `${id}\n`).join("");
  const sizes = (await git.text(root, ["cat-file", "--batch-check=%(objectsize)", "--buffer"], { input })).split("\n");
  for (const [index, blob] of unsized.entries()) blob.size = Number(sizes[index]);
  return clean;
}
