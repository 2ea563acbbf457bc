// From a file to the agents that it declares, each with its dialect and its fields.
import { sep } from "node:path";
import { SyntaxFault } from "../config/files.js";
import type { Location } from "../config/imports/location.js";
import type { Declaration } from "./dialects/dialect.js";
import { markdownDialect } from "./dialects/markdown.js";
import { opencodeAgents } from "./dialects/opencode.js";
import { tomlDialect } from "./dialects/toml.js";
import { isKnownKey } from "./fields/vocabulary.js";
import type { FileAccess } from "./file-access.js";
import { type Field, fieldsOf, jsonFields, type SourceFile, textFor, tomlFields } from "./source.js";

const DOCUMENTATION = /^(readme|changelog|contributing|license|skill)([._-]\w\w([_-]\w\w)?)?\.md$/i;

let frontMatter: typeof import("./front-matter.js") | undefined;

/** The settings in a Codex `config.toml` or an `opencode.json`. */
export const configFields = (file: SourceFile) => (file.path.endsWith(".toml") ? tomlFields : jsonFields)(file);

/** The agents in a file of an agent folder. */
export async function declaredInFile(file: SourceFile, location: Location, access: FileAccess): Promise<Declaration[]> {
  const { tool } = location;
  const fileName = file.path.slice(file.path.lastIndexOf(sep) + 1);
  const below = tool === "opencode" ? file.path.slice(location.path.length + 1) : fileName;
  const fallbackName = below.replace(/(\.agent)?\.\w+$/i, "");
  const skip = (why: string) => {
    access.notices.push({ path: file.path, line: 1, message: `Not an agent: ${why}.`, minor: true });
    return [];
  };

  if (DOCUMENTATION.test(fileName)) return [];
  if (tool === "gemini" && fileName.startsWith("_")) return skip('its name starts with "_"');
  if (/\.ya?ml$/i.test(fileName)) return skip("agent files are Markdown, TOML or JSON");
  if (/\.toml$/i.test(fileName)) {
    const fields = await tomlFields(file);
    return [{ fallbackName, dialect: tomlDialect(fields, location), fields, file }];
  }
  if (/\.jsonc?$/i.test(fileName)) {
    const agents = opencodeAgents(await jsonFields(file), access);
    return agents.length > 0 ? agents : skip('it has no "agent" object');
  }

  frontMatter ??= await import("./front-matter.js");
  const front = frontMatter.readFrontMatter(file.text);
  if (!front) {
    if (!/^\s*(\S.*\n\s*){0,2}(name|description): /.test(file.text.slice(0, 500)))
      return skip("it has no front matter");
    throw new SyntaxFault('its front matter must stand first, between two "---" lines');
  }
  const fields = fieldsOf(front.entries, file);
  if (!fields.some(({ key }) => isKnownKey(key))) return skip("its front matter has no name or description");
  const dialect = markdownDialect(tool, file, fields);
  const added = (key: string, value: string): Field => ({ key, value, trail: [], file });
  if (front.body) fields.push(added("prompt", front.body));
  if (dialect.name === "copilot" && textFor(fields, "name")) fields.push(added("displayname", fallbackName));
  if (/[/\\]modes?$/.test(location.path)) fields.push(added("mode", "primary"));
  return [{ fallbackName, dialect, fields, file }];
}
