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

interface Blob {
  id: string;
  /** Given where git may have converted line ends: it holds a file's very bytes only if the sizes agree. */
  size?: number;
}

/** A line of `ls-files --stage -v`, up to its path. Any tag but H marks a file that git has been told not to look at. */
const ENTRY = String.raw`H 1[02]0\d{3} \w{40} 0\t`;
const [ID_AT, PATH_AT] = [9, 52];

/** Lines of one folder, or else a line that is of no use. Names that are not UTF-8 can read alike. */
const NAME = String.raw`[^\0/\ufffd]*\0`;
const LINES = new RegExp(String.raw`${ENTRY}((?:[^\0\ufffd]*/)?)${NAME}(?:${ENTRY}\1${NAME}){0,999}|[^\0]*\0`, "gy");

/** The ids in what `CleanBlobs.linesOf` gave, by name. */
export function idsIn(lines: string): Map<string, string> {
  const ids = new Map<string, string>();
  for (const line of lines.split("\0").slice(0, -1)) {
    ids.set(line.slice(Math.max(PATH_AT, line.lastIndexOf("/") + 1)), line.slice(ID_AT, ID_AT + 40));
  }
  return ids;
}

const folderOf = (name: string): string => name.slice(0, name.lastIndexOf("/") + 1);

/**
 * The tracked files that git finds unchanged and puts through no filter. Git's listing stays text until a file is
 * asked for, since an object for each file is most of the cost of a large tree.
 */
export class CleanBlobs {
  /** By folder. Here every name is relative to the root, and a folder's ends in a slash. */
  readonly #lines = new Map<string, string>();
  readonly #ids = new Map<string, Map<string, string>>();
  #unfit = new Set<string>();
  /** Git may have converted the line ends of these. */
  #converted: Set<string> | "all" = new Set();
  /** The folders that hold an unfit or a converted file. */
  #mixed = new Set<string>();
  readonly #sizes = new Map<string, number>();

  constructor(private readonly root: string) {}

  async load(git: Git): Promise<void> {
    const { root } = this;
    if (!gitDirsOf(root)) return;
    const withAny = (attributes: string) => git.fields(root, ["ls-files", "-z", "--", `:(exclude,attr:${attributes})`]);
    const [convertsAll, modified, staged, withAttributes] = await Promise.all([
      git.convertsLineEnds(root),
      git.fields(root, ["diff-files", "-z", "--name-only"]),
      git.text(root, ["ls-files", "-z", "--stage", "-v"]),
      withAny("!text !eol !crlf !filter !ident !working-tree-encoding"),
    ]);
    const toSize = convertsAll || withAttributes.length > 0 ? (staged.match(/(?<= )\w{40}(?= 0\t)/g) ?? []) : [];
    const sizeQuery = ["cat-file", "--batch-check=%(objectsize)", "--buffer"];
    const [filtered, sizes] = await Promise.all([
      withAttributes.length > 0 ? withAny("!filter !ident !working-tree-encoding") : [],
      toSize.length > 0 ? git.text(root, sizeQuery, { input: `${toSize.join("\n")}\n` }) : "",
    ]);
    for (const [index, size] of sizes.split("\n").entries()) this.#sizes.set(toSize[index] ?? "", Number(size));
    this.#unfit = new Set([...modified, ...filtered]);
    this.#converted = convertsAll ? "all" : new Set(withAttributes);
    this.#mixed = new Set([...modified, ...withAttributes].map(folderOf));
    const slice = new TimeSlice();
    for (const [lines, folder] of staged.matchAll(LINES)) {
      if (folder !== undefined) this.#lines.set(folder, (this.#lines.get(folder) ?? "") + lines);
      if (slice.isDue) await slice.pause();
    }
  }

  at(path: string): Blob | undefined {
    const name = path.slice(this.root.length + 1);
    const folder = folderOf(name);
    const lines = this.#lines.get(folder);
    if (lines === undefined || this.#unfit.has(name)) return undefined;
    const ids = this.#ids.get(folder) ?? idsIn(lines);
    this.#ids.set(folder, ids);
    const id = ids.get(name.slice(folder.length));
    if (!id) return undefined;
    return this.#converted === "all" || this.#converted.has(name) ? { id, size: this.#sizes.get(id) ?? -1 } : { id };
  }

  /** Git's lines for a folder, if it holds the very bytes of just these files. Both lists are sorted by bytes. */
  linesOf(prefix: string, names: readonly string[]): string | undefined {
    const folder = prefix.slice(this.root.length + 1);
    const lines = this.#lines.get(folder);
    if (lines === undefined || this.#converted === "all" || this.#mixed.has(folder)) return undefined;
    let at = 0;
    for (const name of names) {
      at += PATH_AT + folder.length;
      if (!lines.startsWith(name, at) || lines[at + name.length] !== "\0") return undefined;
      at += name.length + 1;
    }
    return at === lines.length ? lines : undefined;
  }
}
