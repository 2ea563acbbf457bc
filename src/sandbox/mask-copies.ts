// A command that copies a masked file copies the mask. This keeps such a copy from passing for the real thing.
import { closeSync, constants, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { shownPath } from "../base/paths.js";
import { look, TimeSlice } from "../files/disk.js";
import { DEPENDENCY_FOLDERS } from "../files/folder.js";
import type { Scope } from "../policy/scope.js";
import { MARK, redaction } from "../secrets/mark.js";
import type { SandboxNote } from "./explain.js";
import { setAside } from "./guard.js";
import { NOTICE, type StandIn } from "./masks.js";
import { existing } from "./mounts.js";

/** Settings files are small. Larger files are searched only if they are plain archives. */
const MOST_BYTES = { usual: 2 ** 20, archive: 2 ** 28 };

function* filesAt(path: string, since: number): Generator<string> {
  if (basename(path) === ".git" || DEPENDENCY_FOLDERS.has(basename(path))) return;
  const stats = look(path);
  if (stats?.isDirectory()) for (const name of readdirSync(path)) yield* filesAt(join(path, name), since);
  else if (
    stats?.isFile() &&
    stats.ctimeMs >= since &&
    stats.size <= MOST_BYTES[path.endsWith(".tar") ? "archive" : "usual"]
  )
    yield path;
}

function overwrite(path: string, bytes: Buffer): void {
  const fd = openSync(path, constants.O_WRONLY | constants.O_TRUNC | constants.O_NOFOLLOW);
  try {
    writeFileSync(fd, bytes);
  } finally {
    closeSync(fd);
  }
}

interface Search {
  scope: Scope;
  /** The files and folders that the command changed. */
  changed: string[];
  /** When it began. */
  since: number;
  standIns: Map<string, StandIn>;
  keepIn: string;
}

export async function mendMaskCopies({ scope, changed, since, standIns, keepIn }: Search): Promise<SandboxNote[]> {
  const marks = [...standIns.values()].flatMap(({ mask }) => mask?.withheld.map(redaction) ?? []);
  const lines = [NOTICE.trimEnd(), ...marks.map((mark) => `# ${mark}`)];
  const isDenied = (path: string) => scope.policy.decide("read", path).action === "deny";

  function mend(path: string): string | undefined {
    const text = readFileSync(path, "latin1");
    if (!text.includes(MARK) || standIns.has(path) || existing(path)?.path !== path) return undefined;
    if (!text.includes(NOTICE) && !marks.some((mark) => text.includes(mark))) return undefined;
    const shown = shownPath(scope.cwd, path);
    const [original] = [...standIns].find(([, { mask }]) => mask?.text === text) ?? [];
    // Under the same name it is masked as the original is, so it can hold what the command meant to copy.
    if (original && basename(original) === basename(path) && isDenied(path) && !path.includes("/.env/")) {
      overwrite(path, readFileSync(original));
      return undefined;
    }
    const rest = text
      .split(/(?<=\n)/)
      .filter((line) => !lines.includes(line.trimEnd()))
      .join("");
    if (rest.trim() && !text.includes("\0") && !marks.some((mark) => rest.includes(mark))) {
      overwrite(path, Buffer.from(rest, "latin1"));
      return `${shown} was made from a masked file, and lacks its secret values.`;
    }
    return `${shown} held a mask in place of secrets, so it was moved to ${setAside(path, keepIn)}.`;
  }

  const notes: string[] = [];
  const slice = new TimeSlice();
  for (const top of changed) {
    try {
      for (const path of filesAt(top, since)) {
        const note = mend(path);
        if (note) notes.push(note);
        if (slice.isDue) await slice.pause();
      }
    } catch {
      // It has gone since, or is closed to this user.
    }
  }
  const note = `${notes.slice(0, 5).join(" ")} A whole copy needs outside_sandbox: true, which a person has to approve.`;
  return notes.length > 0 ? [{ note, isRefusal: true }] : [];
}
