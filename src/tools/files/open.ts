import { opendirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { getSystemErrorMap } from "node:util";
import { systemCodeOf } from "../../base/errors.js";
import { shownPath } from "../../base/paths.js";
import { closest } from "../../base/text.js";
import type { Scope } from "../../policy/scope.js";
import { ToolError } from "../tool.js";
import { Pinned } from "./pinned.js";

const MAX_NAMES_COMPARED = 2000;
export const MAX_EDITED_MB = 16;

function namesIn(folder: string): string[] {
  const names: string[] = [];
  const entries = opendirSync(folder);
  try {
    for (let entry = entries.readSync(); entry && names.length < MAX_NAMES_COMPARED; entry = entries.readSync()) {
      names.push(entry.name);
    }
  } finally {
    entries.closeSync();
  }
  return names;
}

/** The readable path that `path` is probably a misspelling of, in its own name or in a folder's. */
function nearPath(scope: Scope, path: string): string | undefined {
  const [folder, name] = [dirname(path), basename(path)];
  try {
    const readable = namesIn(folder).filter(
      (other) => scope.policy.decide("read", join(folder, other)).action === "allow",
    );
    const near = closest(name, readable) ?? readable.find((other) => other.startsWith(`${name}.`));
    return near && near !== name ? join(folder, near) : undefined;
  } catch (error) {
    const nearFolder = systemCodeOf(error) === "ENOENT" ? nearPath(scope, folder) : undefined;
    return nearFolder && join(nearFolder, name);
  }
}

export function notFound(scope: Scope, path: string): ToolError {
  const near = nearPath(scope, path);
  const remedy = near ? `Did you mean ${shownPath(scope.cwd, near)}?` : "Look for its name alone with glob.";
  return new ToolError("not_found", `${shownPath(scope.cwd, path)} does not exist. ${remedy}`);
}

/** Words a system error for the model. Other errors pass through. */
export function explained(error: unknown, scope: Scope, path: string): unknown {
  if (systemCodeOf(error) === "ENOENT") return notFound(scope, path);
  const description = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
  return description ? new ToolError("file_error", `Cannot use ${shownPath(scope.cwd, path)}: ${description}.`) : error;
}

/** Opens a regular file or a folder. */
export function openPath(scope: Scope, path: string): Pinned {
  let pinned: Pinned;
  try {
    pinned = new Pinned(path);
  } catch (error) {
    throw explained(error, scope, path);
  }
  if (pinned.stats.isFile() || pinned.stats.isDirectory()) return pinned;
  pinned.close();
  throw new ToolError("not_a_file", `${shownPath(scope.cwd, path)} is a pipe or a device, not a regular file.`);
}

export function openFile(scope: Scope, path: string): Pinned {
  const pinned = openPath(scope, path);
  if (pinned.stats.isFile()) return pinned;
  pinned.close();
  throw new ToolError("not_a_file", `${shownPath(scope.cwd, path)} is a folder. Use list_directory to see its files.`);
}

export function refuseBinary(start: Buffer, shown: string): void {
  if (!start.subarray(0, 8192).includes(0)) return;
  throw new ToolError(
    "binary_file",
    `${shown} is binary. Use analyze_multimedia for media, or encoding="utf-16le" if it is such text.`,
  );
}

export function refuseTooLarge(bytes: number, shown: string): void {
  if (bytes <= MAX_EDITED_MB * 1024 * 1024) return;
  throw new ToolError("too_large", `File tools change files of up to ${MAX_EDITED_MB} MB. Use a command for ${shown}.`);
}
