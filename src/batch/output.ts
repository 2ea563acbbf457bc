// The file at `--out`: whose it is, and replacing it in one step.
import { createHash, randomUUID } from "node:crypto";
import { accessSync, constants, createReadStream, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, extname } from "node:path";
import { messageOf, RetinueError } from "../base/errors.js";
import { Pinned } from "../tools/files/pinned.js";
import { writeLines } from "./lines.js";

export interface OutputFile {
  /** Real and absolute. */
  path: string;
  shown: string;
  format: "csv" | "tsv" | "xlsx" | "jsonl";
}

export function targetOf(path: string, shown: string): OutputFile {
  const format = extname(shown).slice(1).toLowerCase().replace("ndjson", "jsonl");
  if (format === "csv" || format === "tsv" || format === "xlsx" || format === "jsonl") return { path, shown, format };
  const problem = `The output's name must end in .csv, .tsv, .xlsx or .jsonl, and ${shown} does not.`;
  throw new RetinueError("invalid_usage", problem);
}

const unwritable = ({ shown }: OutputFile, cause: unknown): RetinueError =>
  new RetinueError("invalid_usage", `${shown} cannot be written (${messageOf(cause)}). Fix that, and try again.`);

/** Only an empty file, or one with a digest in `ours`, may be replaced. */
export async function assertReplaceable(target: OutputFile, ours: readonly string[]): Promise<void> {
  const hash = createHash("sha256");
  try {
    const stats = statSync(target.path, { throwIfNoEntry: false });
    if (stats && !stats.isFile()) throw new Error("it is not a regular file");
    if (!stats?.size) return;
    for await (const chunk of createReadStream(target.path)) hash.update(chunk);
  } catch (error) {
    throw unwritable(target, error);
  }
  if (ours.includes(hash.digest("hex"))) return;
  const whose = ours.length > 0 ? "has been changed since a batch wrote it" : "exists, and no batch here wrote it";
  throw new RetinueError(
    "invalid_usage",
    `${target.shown} ${whose}, so it is not overwritten. Move it away, or choose another output.`,
  );
}

/** Fails now, and not after every row has been paid for. */
export function prepareFolder(target: OutputFile): void {
  try {
    mkdirSync(dirname(target.path), { recursive: true });
    accessSync(dirname(target.path), constants.W_OK);
  } catch (error) {
    throw unwritable(target, error);
  }
}

/** `claim` hears the new file's digest just before it takes the old one's place. */
export async function replaceOutput(
  target: OutputFile,
  lines: AsyncIterable<string | Buffer>,
  claim: (digest: string) => Promise<void>,
): Promise<void> {
  let folder: Pinned;
  try {
    // The rows' agents have been at work since the path was judged, and may have put a link on the way.
    folder = new Pinned(dirname(target.path));
  } catch (error) {
    throw unwritable(target, error);
  }
  const draft = `${folder.handle}/.retinue-${randomUUID()}.tmp`;
  try {
    const mode = statSync(target.path, { throwIfNoEntry: false })?.mode ?? 0o666;
    await claim(await writeLines(draft, lines, mode & 0o777));
    renameSync(draft, `${folder.handle}/${basename(target.path)}`);
  } catch (error) {
    throw error instanceof RetinueError ? error : unwritable(target, error);
  } finally {
    rmSync(draft, { force: true });
    folder.close();
  }
}
