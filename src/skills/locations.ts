import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { toolFolders } from "../agents/locations.js";
import { foldersUp } from "../config/place.js";
import type { Environment } from "../config/settings.js";
import type { Place } from "../policy/rules.js";

/** A folder of skills. */
export interface SkillFolder {
  path: string;
  origin: "project" | "user";
}

/** The folders of skills that exist, those that win first. */
export function skillFoldersOf(place: Place, env: Environment, userFiles: boolean): SkillFolder[] {
  const folders: { name: string; own: string }[] = toolFolders(place, env);
  // The folder that tools share comes right after Retinue's.
  folders.splice(1, 0, { name: ".agents", own: resolve(place.home, ".agents") });
  const own = folders.map((folder) => resolve(folder.own, "skills"));
  const ofProject = foldersUp(place.cwd, place.root)
    .flatMap((level) => folders.map(({ name }) => resolve(level, name, "skills")))
    .filter((path) => !own.includes(path));
  return [
    ...ofProject.map((path): SkillFolder => ({ path, origin: "project" })),
    ...(userFiles ? own : []).map((path): SkillFolder => ({ path, origin: "user" })),
  ].filter(({ path }) => existsSync(path));
}
