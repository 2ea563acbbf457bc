// Which files hold a folder's or the user's instructions, and in what order: later ones weigh more.
import { basename, dirname, join } from "node:path";
import type { Location } from "../config/imports/location.js";
import type { Locations } from "../config/imports/locations.js";
import { TOOLS } from "../config/imports/table.js";
import type { Config } from "../config/settings.js";

export interface InstructionFile extends Location {
  /** It is a folder of rules, whose front matter says when each applies. */
  isRules?: boolean;
  /** The file that takes its place, unless that is empty. */
  override?: string;
}

const USUAL_NAMES = new Map(
  TOOLS.flatMap(({ tool, instructions = [] }) =>
    instructions
      .filter((entry) => entry.startsWith("./"))
      .map((entry) => [entry.slice(2).toLowerCase(), tool] as const),
  ),
);

const weightOf = ({ path }: Location): number =>
  ["agents.md", "agents.override.md", "claude.local.md"].indexOf(basename(path).toLowerCase());

function inOrder(files: Location[], rules: Location[]): InstructionFile[] {
  const distinct = [...new Map(files.map((file) => [file.path, file])).values()];
  const overrideOf = (file: Location) =>
    distinct.find(
      (other) => weightOf(file) === 0 && weightOf(other) === 1 && dirname(other.path) === dirname(file.path),
    );
  return [
    ...rules.map((location) => ({ ...location, isRules: true })),
    ...distinct.map((file) => ({ ...file, override: overrideOf(file)?.path })),
  ].sort((a, b) => weightOf(a) - weightOf(b));
}

/** The further names that settings give instruction files. */
const namedInSettings = ({ imported }: Config) =>
  imported.flatMap(({ location: { tool }, instructionNames = [] }) =>
    instructionNames.map((name) => ({ tool, name: basename(name) })),
  );

export function filesOfUser(locations: Locations, config: Config): InstructionFile[] {
  const { userFiles, place } = locations.options;
  const named = (userFiles ? namedInSettings(config) : []).flatMap(({ tool, name }) =>
    locations.listing
      .find(locations.ownFolderOf(tool) as string, name)
      .map((path): Location => ({ path, tool, origin: "user", level: place.root })),
  );
  return inOrder([...named, ...locations.personal("instructions")], locations.personal("rules"));
}

/** `anyCase` also takes `claude.md`, as macOS does. Further down, a `docs/agents.md` is more often a page about agents. */
export function filesOfFolder(
  locations: Locations,
  config: Config,
  level: string,
  anyCase: boolean,
): InstructionFile[] {
  const { listing } = locations;
  const at = (name: string, tool: Location["tool"]): Location => ({
    path: join(level, name),
    tool,
    origin: "project",
    level,
  });
  const usual = locations.inFolder(level, "instructions");
  const inOtherCase = [...((anyCase && listing.names(level)) || [])].flatMap((name) => {
    const tool = USUAL_NAMES.get(name.toLowerCase());
    return tool && (config.imports || tool === "retinue") ? at(name, tool) : [];
  });
  // Codex's names are for folders with no AGENTS.md.
  const named = namedInSettings(config)
    .filter(
      ({ tool, name }) =>
        listing.has(level, name) && !(tool === "codex" && usual.some((file) => file.tool === "retinue")),
    )
    .map(({ tool, name }) => at(name, tool));
  return inOrder([...named, ...usual, ...inOtherCase], locations.inFolder(level, "rules"));
}
