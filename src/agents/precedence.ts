// Reads every location, and settles which declaration of each name applies.
import { shownPath } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import { SyntaxFault } from "../config/files.js";
import { type Location, type SourceTool, withPluginFolders } from "../config/imports/location.js";
import type { Config, Environment, Trust } from "../config/settings.js";
import type { Layer, Place } from "../policy/rules.js";
import { BUILT_IN_AGENTS } from "./built-in.js";
import { configFields, declaredInFile } from "./declarations.js";
import { define } from "./define.js";
import type { AgentDefinition } from "./definition.js";
import { codex, codexRoles, withProfile } from "./dialects/codex.js";
import type { Declaration } from "./dialects/dialect.js";
import { opencode, opencodeAgents, withOpencodeDefaults } from "./dialects/opencode.js";
import { FileAccess } from "./file-access.js";
import { nameKey } from "./find.js";
import { type AgentNotice, type Field, hasTooManyValues, MAX_VALUES, type SourceFile, textFor } from "./source.js";

const MAX_NAME_LENGTH = 100;

export interface ReadOptions {
  place: Place;
  env: Environment;
  trust: Trust;
  /** The config's rules. A file that they keep from agents is not pulled into a prompt without trust. */
  layers?: readonly Layer[];
  encoding?: Config["encoding"];
  /** Agents from code. They beat every file. */
  defined?: AgentDefinition[];
}

export interface Catalog {
  agents: AgentDefinition[];
  notices: AgentNotice[];
}

interface NamedDeclaration extends Declaration {
  name: string;
  key: string;
  location: Location;
}

/** The settings of each tool's config files, nearest first. */
type ConfigFields = Partial<Record<SourceTool, Field[]>>;

/** A config file that may declare agents, and no folder of agent files. */
const isConfig = ({ path, plugin }: Location): boolean => !plugin && /\.(toml|jsonc?)$/.test(path);

function withName(declaration: Declaration, location: Location): NamedDeclaration {
  if (hasTooManyValues(declaration.fields)) {
    throw new SyntaxFault(`an agent may have at most ${MAX_VALUES} settings and rules`, declaration.line);
  }
  const fields = declaration.dialect.adapt?.(declaration.fields) ?? declaration.fields;
  const prefix = location.plugin ? `${location.plugin.name}:` : "";
  const name = oneLine(prefix + (textFor(fields, "name") ?? declaration.fallbackName), MAX_NAME_LENGTH + 1);
  const key = nameKey(name);
  if (key === "" || name.length > MAX_NAME_LENGTH) {
    throw new SyntaxFault(`an agent's name must have 1 to ${MAX_NAME_LENGTH} characters`, declaration.line);
  }
  const { dialect, file, line, partial, fallbackName } = declaration;
  return { dialect, file, line, partial, fallbackName, fields, name, key, location };
}

/** Candidates by name, those that win first. */
async function gather(locations: Location[], access: FileAccess, settings: ConfigFields) {
  const hasFolder = (tool: SourceTool) => locations.some((location) => location.tool === tool && !isConfig(location));
  const inConfig = async (file: SourceFile, { tool }: Location) => {
    // Most config files have nothing to do with agents, and need no parser.
    if (!hasFolder(tool) && !/\bagents?\b/.test(file.text)) return [];
    const config = await configFields(file);
    settings[tool] = [...(settings[tool] ?? []), ...config];
    return tool === "codex" ? codexRoles(config, access) : opencodeAgents(config, access);
  };

  const byName = new Map<string, NamedDeclaration[]>();
  for (const location of locations) {
    const isOfSettings = isConfig(location);
    for (const found of access.filesIn(location)) {
      if (!access.firstVisit(found.real)) continue;
      try {
        const file = access.read(found, location.origin, location);
        const declared = isOfSettings ? await inConfig(file, location) : await declaredInFile(file, location, access);
        for (const candidate of declared.map((declaration) => withName(declaration, location))) {
          const namesakes = byName.get(candidate.key) ?? [];
          namesakes.push(candidate);
          byName.set(candidate.key, namesakes);
        }
      } catch (error) {
        access.refuse(found.path, error);
      }
    }
  }
  return byName;
}

/** OpenCode merges its sources, and a Codex role with no instructions only adds to the one below it. */
function buildsOn(upper: NamedDeclaration, lower: NamedDeclaration): boolean {
  if (upper.dialect !== lower.dialect || upper.location === lower.location) return false;
  return upper.dialect === opencode || (upper.partial === true && !textFor(upper.fields, "developerinstructions"));
}

function settle(winner: NamedDeclaration, lower: NamedDeclaration[], access: FileAccess, settings: ConfigFields) {
  const merged = lower.filter((candidate) => buildsOn(winner, candidate));
  let fields = merged.length > 0 ? [winner, ...merged].reverse().flatMap((each) => each.fields) : winner.fields;
  let base: Partial<AgentDefinition> | undefined;
  const builtIn = BUILT_IN_AGENTS.find(({ name }) => name === winner.key);
  if (winner.dialect === opencode) fields = withOpencodeDefaults(winner, fields, settings.opencode ?? []);
  if (winner.dialect === codex) {
    fields = withProfile(fields, settings.codex ?? []);
    const description = lower.map((each) => textFor(each.fields, "description")).find(Boolean) ?? builtIn?.description;
    base = winner.partial && !textFor(fields, "developerinstructions") ? { ...builtIn, description } : { description };
  }
  const agent = define(winner.name, fields === winner.fields ? winner : { ...winner, fields }, access, base);
  const { plugin } = winner.location;
  if (agent && plugin) {
    agent.prompt = withPluginFolders(agent.prompt, plugin);
    agent.aliases = [...(agent.aliases ?? []), agent.name.slice(plugin.name.length + 1)];
  }

  const { path } = winner.file;
  if (builtIn) {
    const message = `${winner.name} ${agent ? "replaces" : "turns off"} the built-in agent of that name.`;
    access.notices.push({ path, line: winner.line ?? 1, message, minor: true });
  }
  for (const { name, file, line = 1, location } of lower.filter((candidate) => !merged.includes(candidate))) {
    const message = `${name} is shadowed by ${shownPath(access.place.root, path)}, which has the same name.`;
    access.notices.push({ path: file.path, line, message, fault: location === winner.location });
  }
  return agent;
}

/** Settings that several agents share would otherwise be reported for each. */
const distinct = (notices: AgentNotice[]): AgentNotice[] => [
  ...new Map(notices.map((notice) => [`${notice.path}:${notice.line}:${notice.message}`, notice])).values(),
];

/** The agents of the files in `locations`. `names` also holds the keys of those that are turned off. */
export async function agentsIn(locations: Location[], options: ReadOptions): Promise<Catalog & { names: string[] }> {
  const access = new FileAccess(options.place, options.env, options.trust, options);
  const settings: ConfigFields = {};
  const inCode = new Set(options.defined?.map(({ name }) => nameKey(name)));
  const agents: AgentDefinition[] = [];
  const names: string[] = [];
  for (const [key, candidates] of await gather(locations, access, settings)) {
    for (const [index, candidate] of candidates.entries()) {
      const { name, file, line = 1 } = candidate;
      if (inCode.has(key)) {
        const message = `${name} is shadowed by an agent that the program defines.`;
        access.notices.push({ path: file.path, line, message });
        continue;
      }
      try {
        const agent = settle(candidate, candidates.slice(index + 1), access, settings);
        if (agent) agents.push(agent);
        names.push(key);
        break;
      } catch (error) {
        access.refuse(file.path, error);
      }
    }
  }
  return { agents, notices: settings.opencode || settings.codex ? distinct(access.notices) : access.notices, names };
}
