import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../files/git.js";
import { type Content, isLink } from "./versions.js";
import { recordOf, type Worktree } from "./worktree-state.js";

type Side = Content | undefined;

const isExecutable = (side: Side): boolean => ((side?.mode ?? 0) & 0o100) !== 0;

const alike = (a: Side, b: Side): boolean =>
  a && b ? a.bytes.equals(b.bytes) && isLink(a.mode) === isLink(b.mode) : a === b;

const isText = (side: Side): side is Content => side !== undefined && !isLink(side.mode) && !side.bytes.includes(0);

const withCrlf = ({ bytes, mode }: Content): Content => ({
  bytes: Buffer.from(bytes.toString("latin1").replace(/\r?\n/g, "\r\n"), "latin1"),
  mode,
});

async function mergeLines(git: Git, worktree: Worktree, sides: Content[]): Promise<Buffer | undefined> {
  const folder = recordOf(worktree.path, `merge-${randomUUID()}`);
  try {
    mkdirSync(folder);
    const files = sides.map(({ bytes }, index) => {
      writeFileSync(join(folder, String(index)), bytes);
      return join(folder, String(index));
    });
    // The exit code is the number of conflicts.
    const { stdout, code } = await git.run(folder, ["merge-file", "--stdout", ...files], { accepts: (n) => n < 128 });
    return code === 0 ? stdout : undefined;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** One file with both the checkout's and the agent's changes since `base`. An absent side is a missing file. */
export async function merge(
  git: Git,
  worktree: Worktree,
  base: Side,
  ours: Side,
  theirs: Side,
): Promise<Side | "conflict"> {
  // Git keeps LF for a file that has CRLF in the checkout.
  if (isText(base) && isText(ours) && !base.bytes.includes("\r\n") && ours.bytes.includes("\r\n")) {
    if (withCrlf(ours).bytes.equals(ours.bytes))
      [base, theirs] = [withCrlf(base), isText(theirs) ? withCrlf(theirs) : theirs];
  }
  if (!ours || !theirs) return alike(ours, base) || ours === theirs ? theirs : "conflict";
  if (isLink(ours.mode) || isLink(theirs.mode)) return alike(ours, base) || alike(ours, theirs) ? theirs : "conflict";

  const flips = isExecutable(theirs) !== isExecutable(base) && isExecutable(theirs) !== isExecutable(ours);
  const executable = isExecutable(theirs) ? ours.mode | ((ours.mode & 0o444) >> 2) : ours.mode & ~0o111;
  const mode = flips ? executable : ours.mode;
  if (alike(ours, base) || alike(ours, theirs)) return { bytes: theirs.bytes, mode };
  if (alike(theirs, base)) return { bytes: ours.bytes, mode };
  const bytes =
    isText(base) && isText(ours) && isText(theirs) && (await mergeLines(git, worktree, [ours, base, theirs]));
  return bytes ? { bytes, mode } : "conflict";
}
