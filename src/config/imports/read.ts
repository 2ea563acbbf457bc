// Other tools' settings files, each through its tool's adapter.
import type { Place } from "../../policy/rules.js";
import type { Notice } from "../../protocol/events.js";
import { claude } from "./adapters/claude.js";
import { codex } from "./adapters/codex.js";
import { copilot } from "./adapters/copilot.js";
import { cursor } from "./adapters/cursor.js";
import { gemini } from "./adapters/gemini.js";
import { opencode } from "./adapters/opencode.js";
import type { Location, SourceTool } from "./location.js";
import { type Adapter, type Imported, withSettingsFile } from "./settings-file.js";

const ADAPTERS: Partial<Record<SourceTool, Adapter>> = {
  claude,
  codex,
  copilot,
  cursor,
  gemini,
  qwen: gemini,
  codely: gemini,
  opencode,
  codearts: opencode,
};

export interface ImportedFile extends Imported, Location {
  text: string;
  /** Its settings that have no effect here. */
  unusedKeys: string[];
}

const STRONGEST_LAST: SourceTool[] = ["codely", "codex", "claude"];

/** The files of one folder or of the user, in an order in which later ones beat earlier ones. */
export async function readImports(locations: Location[], place: Place, notices: Notice[]): Promise<ImportedFile[]> {
  const files: ImportedFile[] = [];
  for (const location of locations.toSorted(
    (a, b) => STRONGEST_LAST.indexOf(a.tool) - STRONGEST_LAST.indexOf(b.tool),
  )) {
    const read = await withSettingsFile(location, place, notices, (file) => {
      const imported = ADAPTERS[location.tool]?.(file);
      // The rest of that file is Claude Code's own record, and no setting.
      if (file.name === ".claude.json") return { ...location, ...imported, text: "", unusedKeys: [] };
      const allows = file.list("permissions.allow").length > 0 ? ["permissions.allow"] : [];
      return { ...location, ...imported, text: file.text, unusedKeys: [...allows, ...file.unusedKeys] };
    });
    if (read) files.push(read);
  }
  return files;
}
