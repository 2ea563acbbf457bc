// A skill's files, and which of them may be read.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { EncodingError, NAME_THE_ENCODING } from "../base/encoding.js";
import { isInside } from "../base/paths.js";
import { SyntaxFault } from "../config/files.js";
import type { Location } from "../config/imports/location.js";
import type { Config } from "../config/settings.js";
import { Encodings } from "../files/encodings.js";
import { DEFAULTS } from "../policy/rulebook.js";
import type { Policy } from "../policy/rules.js";
import { isSecretFile } from "../secrets/names.js";
import { Pinned } from "../tools/files/pinned.js";

const MOST_FILE_BYTES = 1024 * 1024;
const MOST_FOLDERS = 50;

/** Where rules on reading are judged. */
export interface ReadRules {
  root: string;
  policy: Policy;
  config: Pick<Config, "encoding">;
}

/** Whether a skill may show the file at a real path. A project's skill shows only what the project's agents may read. */
export function mayShow({ root, policy }: ReadRules, origin: Location["origin"], path: string): boolean {
  const { action, rule } = policy.decide("read", path);
  if (origin === "project") return action === "allow" && isInside(root, path);
  // The defaults keep agents out of the user's folders, and this is the way in.
  return action === "allow" || (rule?.source === DEFAULTS && !isSecretFile(path));
}

/** The text at a real path, with LF line endings. */
export function textAt(path: string, { root, config }: ReadRules): string {
  const file = new Pinned(path);
  try {
    if (!file.stats.isFile()) throw new SyntaxFault("it is not a regular file");
    if (file.stats.size > MOST_FILE_BYTES) throw new SyntaxFault("it is larger than 1 MB");
    const text = new Encodings(root, config).decode(path, file.read(0, file.stats.size));
    if (text.includes("\0")) throw new SyntaxFault("it is not text");
    return text.replace(/\r\n?/g, "\n");
  } catch (error) {
    if (error instanceof EncodingError) throw new SyntaxFault(`it ${error.message}. ${NAME_THE_ENCODING.slice(0, -1)}`);
    throw error;
  } finally {
    file.close();
  }
}

/** A folder's entries by name, without hidden ones and installed packages. */
export const entriesIn = (folder: string) =>
  readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules" && name !== "__pycache__")
    .sort((a, b) => (a.name < b.name ? -1 : 1));

/** The paths of the files in a skill's folder, shallower ones first. Links are not followed. */
export function filesIn(top: string): string[] {
  const folders = [top];
  const files: string[] = [];
  for (const folder of folders) {
    for (const entry of entriesIn(folder)) {
      if (entry.isFile()) files.push(join(folder, entry.name));
      else if (entry.isDirectory() && folders.length < MOST_FOLDERS) folders.push(join(folder, entry.name));
    }
  }
  return files;
}
