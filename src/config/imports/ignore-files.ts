// `.cursorignore` and its like. As in their own tools, they bind the file tools and not commands: most list `node_modules`.
import { existsSync } from "node:fs";
import { basename } from "node:path";
import ignore from "ignore";
import { isInside, shownPath } from "../../base/paths.js";
import { KEYED_TOOLS, keyOf, type Layer } from "../../policy/rules.js";
import type { Notice } from "../../protocol/events.js";
import { fatalNotice, readSettingsFile } from "../sources.js";
import type { Location } from "./location.js";

/** Whether an edit matches tells what a file holds, and a move would take it off the list. */
const TOOLS = [...KEYED_TOOLS.filter((tool) => keyOf(tool) === "read"), "edit_file", "move_file"];

function layerOf({ path: source, level }: Pick<Location, "path" | "level">, text: string): Layer {
  const list = ignore().add(text.split(/\r\n?|\n/).map((line) => line.trimStart()));
  const reason = `${source} keeps this from agents. Do not read it another way: go on without it, or say that it is needed.`;
  return {
    source,
    rules: TOOLS.map((key) => ({ key, pattern: `what ${basename(source)} lists`, action: "deny", reason })),
    lists(path) {
      const name = path !== level && isInside(level, path) && shownPath(level, path);
      if (!name) return false;
      const [asFile, asFolder] = [list.ignores(name), list.ignores(`${name}/`)];
      return asFile !== asFolder && existsSync(`${path}/`) ? asFolder : asFile;
    },
  };
}

export function ignoreLayers(files: Pick<Location, "path" | "level">[], notices: Notice[]): Layer[] {
  return [...new Map(files.map((file) => [file.path, file])).values()].flatMap((file) => {
    try {
      const text = readSettingsFile(file.path, 1);
      return text && /^\s*[^#\s]/m.test(text) ? layerOf(file, text) : [];
    } catch (error) {
      notices.push(fatalNotice(file.path, error, "What it lists would be open to agents"));
      return [];
    }
  });
}
