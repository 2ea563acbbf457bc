// Every command of a project: command files, those written in settings, and skills.
import { basename, relative } from "node:path";
import { flagOf } from "../agents/fields/draft.js";
import { FileAccess, type FoundFile, faultOf } from "../agents/file-access.js";
import { partsOfMarkdown } from "../agents/front-matter.js";
import { keyFor } from "../agents/source.js";
import type { CustomCommand } from "../api/extension.js";
import type { Project } from "../api/types.js";
import { EncodingError, NAME_THE_ENCODING } from "../base/encoding.js";
import { RetinueError } from "../base/errors.js";
import { personalPath } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import { isTable, parseToml, SyntaxFault } from "../config/files.js";
import { type Location, withPluginFolders } from "../config/imports/location.js";
import { policyOf } from "../policy/policy.js";
import type { StatusEntry } from "../protocol/status.js";
import { skillsIn } from "../skills/catalog.js";
import { skillPreface } from "../skills/load-skill.js";
import { partsOfSkill } from "../skills/skill.js";
import { type CommandFile, commandOf } from "./command.js";

const COMMAND_FILE = /\.(md|markdown|toml)$/i;

/** A command that has been found, and not yet read. */
interface Candidate extends Pick<Location, "path" | "tool" | "origin" | "plugin"> {
  name: string;
  isSkill?: boolean;
  /** Nothing, if it is not meant for people. */
  read(): Promise<Pick<CommandFile, "fields" | "body" | "preface"> | undefined>;
}

const fromTable = (table: unknown) => {
  const fields = new Map(Object.entries(isTable(table) ? table : {}).map(([key, value]) => [keyFor(key), value]));
  const body = fields.get("prompt") ?? fields.get("template");
  return { fields, body: typeof body === "string" ? body.trim() : "" };
};

/** `git/commit.toml` is `git:commit`. */
function nameOf(path: string, { path: folder, tool, plugin }: Location): string {
  const below = (relative(folder, path) || basename(path)).replace(/(\.prompt)?\.\w+$/i, "").replaceAll("/", ":");
  const prefix = plugin?.name ?? (tool === "codex" ? "prompts" : undefined);
  return oneLine(prefix ? `${prefix}:${below}` : below).replaceAll(" ", "-");
}

function inFiles({ locations }: Project, access: FileAccess): Candidate[] {
  const read = async ({ path, real }: FoundFile, location: Location) => {
    const isDenied = location.origin === "project" && access.policy.decide("read", real).action === "deny";
    if (isDenied) throw new SyntaxFault("it may hold secrets, or a rule keeps it from agents");
    const text = access.encodings.decode(real, access.bytesAt(real)).replace(/\r\n?/g, "\n");
    if (text.includes("\0")) throw new SyntaxFault("it is not text");
    const { fields, body } = /\.toml$/i.test(path) ? fromTable(await parseToml(text)) : partsOfMarkdown(text);
    return { fields, body: withPluginFolders(body, location.plugin) };
  };
  return locations.of("commands").flatMap((location) =>
    access
      .filesIn(location, COMMAND_FILE)
      .filter(({ path }) => !/^readme\./i.test(basename(path)))
      .map((file) => ({
        ...location,
        path: file.path,
        name: nameOf(file.path, location),
        read: () => read(file, location),
      })),
  );
}

const inSettings = ({ config }: Project): Candidate[] =>
  config.imported.toReversed().flatMap(({ location, commands = {} }) =>
    Object.entries(commands).map(([name, table]) => ({
      ...location,
      name: oneLine(name).replaceAll(" ", "-"),
      read: async () => fromTable(table),
    })),
  );

function inSkills(project: Project): Candidate[] {
  const reader = {
    root: project.place.root,
    config: project.config,
    policy: policyOf(project.config.layers, project.place),
  };
  return skillsIn(project.locations.of("skills"), project, () => {})
    .filter(({ name }) => reader.policy.decide("skill", name).action !== "deny")
    .map((skill) => ({
      ...skill,
      name: skill.name.replaceAll(" ", "-"),
      path: skill.file,
      tool: "shared",
      isSkill: true,
      async read() {
        const parts = partsOfSkill(skill, reader);
        const preface = skillPreface(skill, reader);
        return flagOf(parts.fields.get("userinvocable")) === false ? undefined : { ...parts, preface };
      },
    }));
}

/** A broken command keeps its name, so that calling it gives the fault and not another command. */
function brokenCommand({ name, path }: Candidate, line: number | undefined, fault: string): CustomCommand {
  const message = `/${name} cannot be run. ${path}${line ? `:${line}` : ""}: ${fault}`;
  return {
    name,
    path,
    description: `Broken: ${fault}`,
    expand: () => Promise.reject(new RetinueError("invalid_config", message)),
  };
}

export async function commandsOf(project: Project): Promise<{ commands: CustomCommand[]; status: StatusEntry[] }> {
  const { place, locations, trust, config } = project;
  const access = new FileAccess(place, locations.options.env, trust, config);
  const rankOf = ({ plugin, origin }: Candidate): number => (plugin ? 2 : origin === "user" ? 1 : 0);
  const candidates = [...inSkills(project), ...inFiles(project, access), ...inSettings(project)];
  const commands = new Map<string, CustomCommand>();
  const status: StatusEntry[] = [];
  for (const candidate of candidates.sort((a, b) => rankOf(a) - rankOf(b))) {
    const { name, path, isSkill } = candidate;
    const entry: StatusEntry = { kind: "command", name: `/${name}`, path };
    const winner = commands.get(name.toLowerCase());
    try {
      const parts = winner ? undefined : await candidate.read();
      if (winner) entry.notLoaded = `${personalPath(place, winner.path as string)} has the same name`;
      if (parts) {
        const { unusedKeys, ...command } = commandOf({
          ...candidate,
          ...parts,
          body: parts.body.replaceAll("${CLAUDE_PROJECT_DIR}", () => place.root),
        });
        commands.set(name.toLowerCase(), command);
        if (unusedKeys.length > 0) entry.detail = `no effect here: ${oneLine(unusedKeys.join(", "))}`;
      }
    } catch (error) {
      entry.line = error instanceof SyntaxFault ? error.line : undefined;
      entry.notLoaded = error instanceof EncodingError ? `it ${error.message}. ${NAME_THE_ENCODING}` : faultOf(error);
      commands.set(name.toLowerCase(), brokenCommand(candidate, entry.line, entry.notLoaded));
    }
    // A skill has a line of its own.
    if (!isSkill) status.push(entry);
  }
  for (const { path = "", line, message } of access.notices)
    status.push({ kind: "command", name: basename(path), path, line, notLoaded: message });
  return { commands: [...commands.values()], status };
}
