// Lets a command write a single file that its agent owns. `sed -i` and formatters replace a file by renaming another
// over it, which needs a writable folder. So the command gets a private one in the real one's place, with a copy of
// the file and read-only mounts of its neighbours, and the copy is written back afterwards.
import { mkdtempSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isInside, shownPath } from "../base/paths.js";
import { mergeContent } from "../changes/merge.js";
import { type Content, contentAt, copy, isLink, put } from "../changes/versions.js";
import { look } from "../files/disk.js";
import type { Scope } from "../policy/scope.js";
import type { SandboxNote } from "./explain.js";
import { setAside } from "./guard.js";
import { existing, type MountTable, namesIn } from "./mounts.js";
import type { PathRights } from "./path-rights.js";

/** Each is a mount. In a folder with more, an owned file is for the file tools. */
const MOST_NEIGHBOURS = 1000;

interface Stage {
  folder: string;
  copies: string;
  /** The owned files by name, as they were. */
  files: Map<string, Content | undefined>;
  /** The folder's other entries. */
  neighbours: Set<string>;
}

const isSame = (a: Content | undefined, b: Content | undefined): boolean =>
  a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;

/** Those of `wanted` that are single files, or are yet to be made, and that no rule or mask keeps from commands. */
export function ownedFilesAmong({ wanted, unwritable }: PathRights, scope: Scope, table: MountTable): string[] {
  return wanted.filter((path) => {
    const folder = dirname(path);
    if (!scope.owns?.includes(path) || look(path)?.isFile() === false || existing(folder)?.path !== folder)
      return false;
    if (unwritable.some((closed) => isInside(closed, path))) return false;
    if (table.accessTo(folder) === "write" || (look(path) && table.accessTo(path) !== "read")) return false;
    const isAllowed = ["read", "edit"].every((key) => scope.policy.decide(key, path).action === "allow");
    return isAllowed && namesIn(folder).length <= MOST_NEIGHBOURS;
  });
}

/** Adds the mounts to `table`. Returns the function that writes back, once the command is gone. */
export function stageFiles(
  paths: readonly string[],
  table: MountTable,
  { scope, scratch, keepIn }: { scope: Scope; scratch: string; keepIn: string },
): () => SandboxNote[] {
  const folders = [...new Set(paths.map(dirname))];
  const inSight = new Set(folders.filter((folder) => table.accessTo(folder) === "read"));
  const stages = folders.map((folder): Stage => {
    const stage = {
      folder,
      copies: mkdtempSync(join(scratch, "owned-")),
      files: new Map(),
      neighbours: new Set<string>(),
    };
    for (const path of paths.filter((path) => dirname(path) === folder)) {
      const [content, stats, name] = [contentAt(path), look(path), basename(path)];
      stage.files.set(name, content);
      table.delete({ access: "read", path });
      if (!content || !stats) continue;
      put(join(stage.copies, name), content);
      utimesSync(join(stage.copies, name), stats.atime, stats.mtime);
    }
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (stage.files.has(entry.name)) continue;
      stage.neighbours.add(entry.name);
      if (!inSight.has(folder) || table.at(path)?.path === path) continue;
      if (entry.isSymbolicLink()) copy(path, join(stage.copies, entry.name));
      else table.set({ access: "read", path });
    }
    return stage;
  });
  for (const { folder, copies } of stages) table.set({ access: "staged", path: folder, by: copies });
  return () => stages.flatMap((stage) => writeBack(stage, scope, keepIn));
}

function writeBack({ folder, copies, files, neighbours }: Stage, scope: Scope, keepIn: string): SandboxNote[] {
  const shown = (name: string) => shownPath(scope.cwd, join(folder, name));
  const notes: SandboxNote[] = [];
  const strays = namesIn(copies).filter((name) => !files.has(name) && !neighbours.has(name));
  for (const [name, before] of files) {
    const [path, copyPath] = [join(folder, name), join(copies, name)];
    const after = contentAt(copyPath);
    if (isSame(before, after)) continue;
    // A link could lead anywhere, and a file that was moved to a name that the agent does not own stays.
    if (after ? isLink(after.mode) : strays.length > 0 || look(copyPath)) {
      notes.push({ note: `${shown(name)} was left as it was: it can only be edited or deleted.`, isRefusal: true });
      continue;
    }
    const merged = existing(folder)?.path === folder ? mergeContent(before, contentAt(path), after) : "conflict";
    if (merged === "conflict") {
      const kept = after ? ` Your version is in ${setAside(copyPath, keepIn)}.` : "";
      notes.push({
        note: `${shown(name)} was changed by the person meanwhile, and keeps their version.${kept}`,
        isRefusal: true,
      });
    } else if (merged) put(path, merged);
    else rmSync(path, { force: true });
  }
  if (strays.length > 0) {
    const names = strays.slice(0, 5).map(shown).join(", ");
    notes.push({
      note: `Discarded, since this agent does not own it: ${names}. Use /tmp for other files.`,
      isRefusal: true,
    });
  }
  try {
    rmSync(copies, { recursive: true, force: true });
  } catch {
    // A command may have locked a folder in it. It goes with the agent's other temporary files.
  }
  return notes;
}
