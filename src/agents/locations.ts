import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { foldersUp } from "../config/place.js";
import type { Environment } from "../config/settings.js";
import type { Place } from "../policy/rules.js";
import type { SourceFile } from "./source.js";

/** Each tool's folder in a project. Where two in one place hold the same name, the earlier wins. */
const FOLDERS = {
  retinue: ".retinue",
  codely: ".codely-cli",
  codearts: ".codeartsdoer",
  codex: ".codex",
  claude: ".claude",
  opencode: ".opencode",
  gemini: ".gemini",
  qwen: ".qwen",
  copilot: ".github",
  cursor: ".cursor",
};

export type SourceTool = keyof typeof FOLDERS;

export interface Location {
  path: string;
  tool: SourceTool;
  origin: SourceFile["origin"];
  /** A config file that may declare agents, instead of a folder of agent files. */
  isConfig: boolean;
}

const OPENCODE_CONFIGS = ["opencode.jsonc", "opencode.json"];

const CONTENTS: Partial<Record<SourceTool, string[]>> = {
  codex: ["config.toml", "agents"],
  opencode: ["agents", "agent", "modes", "mode", ...OPENCODE_CONFIGS],
};

function within(folder: string, tool: SourceTool, origin: Location["origin"], names = CONTENTS[tool]): Location[] {
  if (!existsSync(folder)) return [];
  return (names ?? ["agents"])
    .map((name) => ({ path: join(folder, name), tool, origin, isConfig: name.includes(".") }))
    .filter(({ path }) => existsSync(path));
}

/** Each tool's folder: its name in a project, and the path of the user's own. */
export function toolFolders({ home, retinueHome }: Place, env: Environment) {
  const moved: Partial<Record<SourceTool, string>> = {
    retinue: retinueHome,
    codex: env.CODEX_HOME,
    claude: env.CLAUDE_CONFIG_DIR,
    opencode: join(env.XDG_CONFIG_HOME || ".config", "opencode"),
    copilot: ".copilot",
  };
  const tools = Object.keys(FOLDERS) as SourceTool[];
  return tools.map((tool) => ({ tool, name: FOLDERS[tool], own: resolve(home, moved[tool] || FOLDERS[tool]) }));
}

/** The places that exist and may hold agents, those that win first. */
export function locationsOf(place: Place, env: Environment, userFiles: boolean): Location[] {
  const tools = toolFolders(place, env);
  const locations: Location[] = [];
  for (const level of foldersUp(place.cwd, place.root)) {
    for (const { tool, name } of tools) {
      const folder = join(level, name);
      // In the home folder, these are the user's own.
      if (!tools.some(({ own }) => own === folder)) locations.push(...within(folder, tool, "project"));
      if (tool === "opencode") locations.push(...within(level, tool, "project", OPENCODE_CONFIGS));
    }
  }
  if (userFiles) locations.push(...tools.flatMap(({ tool, own }) => within(own, tool, "user")));
  return locations;
}
