// One SKILL.md.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { flagOf } from "../agents/fields/draft.js";
import { partsOfMarkdown } from "../agents/front-matter.js";
import { oneLine } from "../base/text.js";
import { isTable, SyntaxFault } from "../config/files.js";
import { type Location, type Plugin, withPluginFolders } from "../config/imports/location.js";
import { mayShow, type ReadRules, textAt } from "./files.js";

export const SKILL_FILE = /^skill\.md$/i;

export interface Skill {
  name: string;
  description: string;
  /** Real paths. */
  file: string;
  folder: string;
  origin: Location["origin"];
  plugin?: Plugin;
  /** Its author wants it used only when a person asks for it, or gave it limits, which hold only when it is called by name. */
  onRequest: boolean;
}

/** Read at each use, so that a thousand skills hold no memory and an edit counts at once. */
export function partsOfSkill({ file, folder, plugin }: Skill, reader: ReadRules): ReturnType<typeof partsOfMarkdown> {
  const { fields, body } = partsOfMarkdown(textAt(file, reader));
  return { fields, body: withPluginFolders(body, plugin).replaceAll("${CLAUDE_SKILL_DIR}", () => folder) };
}

/** The tools that the hooks of a skill or a command guard, under Claude Code's names. */
export function guardedTools(fields: Map<string, unknown>): string[] {
  const hooks = fields.get("hooks");
  if (!isTable(hooks)) return /pretooluse/i.test(String(hooks)) ? ["*"] : [];
  return Object.entries(hooks)
    .filter(([event]) => /^pretooluse$/i.test(event))
    .flatMap(([, groups]) => groups)
    .map((group) => (isTable(group) ? String(group.matcher ?? "") : ""))
    .flatMap((matcher) => (/^\w+([|,] *\w+)*$/.test(matcher) ? matcher.split(/[|,] */) : "*"));
}

/** Codex keeps this switch in a file beside the skill. */
function isExplicitForCodex(folder: string, reader: ReadRules): boolean {
  const path = join(folder, "agents/openai.yaml");
  return (
    existsSync(path) && /^[^#\n]*allow_implicit_invocation *: *["']?false/im.test(textAt(realpathSync(path), reader))
  );
}

export function readSkill(
  { path, origin, plugin }: Pick<Location, "path" | "origin" | "plugin">,
  reader: ReadRules,
): Skill {
  const file = realpathSync.native(path);
  // Tools that manage dotfiles link each file rather than the folder.
  const folder = SKILL_FILE.test(basename(file)) ? dirname(file) : realpathSync.native(dirname(path));
  if (!mayShow(reader, origin, file))
    throw new SyntaxFault("it leads out of the project, or to a file that agents may not read");
  const { fields, body } = partsOfMarkdown(textAt(file, reader));
  const field = (key: string, length: number): string => {
    const value = fields.get(key) ?? "";
    return oneLine(
      [value]
        .flat()
        .filter((part) => typeof part !== "object")
        .join(", "),
      length,
    );
  };
  const firstLine = /^[^#\s].*/m.exec(body)?.[0] ?? body;
  const description = [field("description", 1024), field("whentouse", 500)].filter(Boolean).join(" ");
  if (!description && !body) throw new SyntaxFault("it is empty");
  const name = field("name", 64) || oneLine(basename(dirname(path)), 64);
  const hasLimits = field("disallowedtools", 64) !== "" || guardedTools(fields).length > 0;
  return {
    name: plugin ? `${plugin.name}:${name}` : name,
    description: description || oneLine(firstLine, 300),
    file,
    folder,
    origin,
    plugin,
    onRequest: hasLimits || flagOf(fields.get("disablemodelinvocation")) === true || isExplicitForCodex(folder, reader),
  };
}
