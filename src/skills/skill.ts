// One SKILL.md.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { flagOf } from "../agents/fields/draft.js";
import { readFrontMatter } from "../agents/front-matter.js";
import { keyFor } from "../agents/source.js";
import { oneLine } from "../base/text.js";
import { SyntaxFault } from "../config/files.js";
import { mayShow, type ReadRules, textAt } from "./files.js";
import type { SkillFolder } from "./locations.js";

export const SKILL_FILE = /^skill\.md$/i;

export interface Skill {
  name: string;
  description: string;
  /** Real paths. */
  file: string;
  folder: string;
  origin: SkillFolder["origin"];
  /** Its author wants it used only when a person asks for it. */
  onRequest: boolean;
}

function partsOf(file: string, reader: ReadRules): { fields: Map<string, unknown>; body: string } {
  const text = textAt(file, reader);
  const { entries = [], body = text.trim() } = readFrontMatter(text) ?? {};
  return { fields: new Map(entries.map(([key, value]) => [keyFor(key), value])), body };
}

/** Read at each use, so that a thousand skills hold no memory and an edit counts at once. */
export const instructionsOf = ({ file }: Skill, reader: ReadRules): string => partsOf(file, reader).body;

/** Codex keeps this switch in a file beside the skill. */
function isExplicitForCodex(folder: string, reader: ReadRules): boolean {
  const path = join(folder, "agents/openai.yaml");
  return (
    existsSync(path) && /^[^#\n]*allow_implicit_invocation *: *["']?false/im.test(textAt(realpathSync(path), reader))
  );
}

export function readSkill(path: string, origin: Skill["origin"], reader: ReadRules): Skill {
  const file = realpathSync.native(path);
  // Tools that manage dotfiles link each file rather than the folder.
  const folder = SKILL_FILE.test(basename(file)) ? dirname(file) : realpathSync.native(dirname(path));
  if (!mayShow(reader, origin, file))
    throw new SyntaxFault("it leads out of the project, or to a file that agents may not read");
  const { fields, body } = partsOf(file, reader);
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
  return {
    name: field("name", 64) || oneLine(basename(dirname(path)), 64),
    description: description || oneLine(firstLine, 300),
    file,
    folder,
    origin,
    onRequest: flagOf(fields.get("disablemodelinvocation")) === true || isExplicitForCodex(folder, reader),
  };
}
