import { relative, resolve } from "node:path";
import * as z from "zod/mini";
import { faultOf } from "../agents/file-access.js";
import { nameKey } from "../agents/find.js";
import { isInside } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import { realPathOf } from "../files/locate.js";
import { optionalCount, pageBytes, systemText } from "../tools/arguments.js";
import { defineTool, type Tool, ToolError } from "../tools/tool.js";
import { filesIn, mayShow, type ReadRules, textAt } from "./files.js";
import { matches } from "./listing.js";
import { partsOfSkill, type Skill } from "./skill.js";

const MOST_FILES_NAMED = 50;
const ON_REQUEST = "This skill is meant to be used only when a person asks for it.";

const input = z.object({ name: systemText, path: z.optional(systemText), offset: optionalCount });

/** The line that says where a skill's other files are. */
export function skillPreface(skill: Skill, reader: ReadRules): string {
  const { name, folder, file, origin } = skill;
  const others = filesIn(folder).filter((path) => path !== file && mayShow(reader, origin, path));
  const named = others.slice(0, MOST_FILES_NAMED).map((path) => oneLine(relative(folder, path), 200));
  const more = others.length > named.length ? " and more" : "";
  const files = named.length > 0 ? ` Its files, which load_skill reads by path: ${named.join(", ")}${more}.` : "";
  return `[The skill ${name}, in ${folder}.${files}]`;
}

export const skillText = (skill: Skill, reader: ReadRules): string =>
  `${skillPreface(skill, reader)}\n${partsOfSkill(skill, reader).body}`;

/** Whole lines from line `offset` on, as many as fit in `room` bytes. */
function page(text: string, offset: number, room: number): string {
  const lines = text.split("\n");
  if (offset > lines.length)
    throw new ToolError("out_of_range", `offset is past the end, which is line ${lines.length}.`);
  let end = offset;
  let used = Buffer.byteLength(lines[offset - 1] ?? "");
  for (; end < lines.length; end++) {
    used += Buffer.byteLength(lines[end] ?? "") + 1;
    if (used > room) break;
  }
  const more = end < lines.length ? `\n[For more, call load_skill again with offset=${end + 1}.]` : "";
  return lines.slice(offset - 1, end).join("\n") + more;
}

/** `skills` are by `nameKey`; `listed` are those that a model may choose by itself. */
export const loadSkill = (skills: Map<string, Skill>, listed: Skill[], reader: ReadRules): Tool =>
  defineTool({
    name: "load_skill",
    description: "Get a skill's instructions, or with path one of its files.",
    input,
    key: "skill",
    sideEffects: false,
    access({ name }) {
      const skill = skills.get(nameKey(name));
      if (skill) return [{ key: "skill", subject: skill.name, caution: skill.onRequest ? ON_REQUEST : undefined }];
      const asked = oneLine(name, 200);
      throw new ToolError("not_found", `This agent has no skill named "${asked}". ${matches(listed, asked)}`);
    },
    run({ name, path, offset }, { caller }) {
      const skill = skills.get(nameKey(name)) as Skill;
      const real = path ? realPathOf(caller.scope, resolve(skill.folder, path)) : skill.file;
      const isMain = real === skill.file || real === skill.folder;
      if (!isMain && !isInside(skill.folder, real))
        throw new ToolError("refused", "load_skill reads only inside the skill's own folder.");
      const isPastReads = caller.scope.reads && caller.scope.policy.decide("read", real).action === "deny";
      if (!isMain && (isPastReads || !mayShow(reader, skill.origin, real)))
        throw new ToolError("refused", "That file may hold secrets, or a rule or limit keeps it from this agent.");
      let text: string;
      try {
        text = isMain ? skillText(skill, reader) : textAt(real, reader);
      } catch (error) {
        throw new ToolError("file_error", `Cannot read ${oneLine(path || skill.file, 200)}: ${faultOf(error)}.`);
      }
      const shown = page(text, offset || 1, pageBytes(caller)) || "[The file is empty.]";
      if (!isMain) return shown;
      const topic = `the skill ${skill.name}${offset && offset > 1 ? ` from line ${offset}` : ""}`;
      return { text: shown, topic, rest: "Call load_skill again for the rest." };
    },
  }) as Tool;
