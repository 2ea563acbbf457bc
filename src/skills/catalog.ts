// The skills of a run, and those of one role.

import { realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fits } from "../agents/definition.js";
import { faultOf } from "../agents/file-access.js";
import { nameKey } from "../agents/find.js";
import type { RoleContext } from "../api/extension.js";
import type { Project } from "../api/types.js";
import { isInside, personalPath } from "../base/paths.js";
import { SyntaxFault } from "../config/files.js";
import type { Location } from "../config/imports/location.js";
import { realPath } from "../config/place.js";
import { policyOf } from "../policy/policy.js";
import type { Notice } from "../protocol/events.js";
import type { StatusEntry } from "../protocol/status.js";
import { entriesIn, type ReadRules } from "./files.js";
import { readSkill, SKILL_FILE, type Skill } from "./skill.js";

const MOST_FOLDERS = 10_000;
const MOST_DEPTH = 5;
const MOST_WARNINGS = 5;

type SkillFolder = Pick<Location, "path" | "origin" | "plugin">;

/** The skills at and below each path. */
export function skillsIn(
  skillFolders: readonly SkillFolder[],
  project: Project,
  refuse: (fault: Notice) => void,
): Skill[] {
  const { place, config } = project;
  const reader: ReadRules = { root: place.root, policy: policyOf(config.layers, place), config };
  const skills: Skill[] = [];
  const seen = new Set<string>();

  function visit({ path, origin, plugin }: SkillFolder, depth: number): void {
    try {
      const real = realpathSync.native(path);
      const isFolder = statSync(real).isDirectory();
      if (seen.has(real) || (!isFolder && !SKILL_FILE.test(basename(path)))) return;
      if (origin === "project" && !isInside(place.root, real))
        throw new SyntaxFault("it leads out of the project. Move or link it into your own skills folder");
      if (seen.size >= MOST_FOLDERS) throw new SyntaxFault(`skills may take up ${MOST_FOLDERS} folders in all`);
      if (!isFolder) return void skills.push(readSkill({ path, origin, plugin }, reader));
      seen.add(real);
      const entries = entriesIn(real);
      const main = entries.filter(({ name }) => SKILL_FILE.test(name)).slice(0, 1);
      const below = depth < MOST_DEPTH ? entries.filter((entry) => !entry.isFile()) : [];
      // What lies below a skill is part of it, but a stray file must not hide the rest of a folder.
      const next = main.length > 0 && basename(path) !== "skills" ? main : [...main, ...below];
      for (const { name } of next) visit({ path: join(path, name), origin, plugin }, depth + 1);
    } catch (error) {
      const line = error instanceof SyntaxFault ? error.line : undefined;
      refuse({ path, line, message: faultOf(error) });
    }
  }

  for (const folder of skillFolders) visit(folder, 0);
  return skills;
}

/** A bad skill costs a warning. */
function skillsWithWarnings(skillFolders: readonly SkillFolder[], { run, notice }: RoleContext): Skill[] {
  let faults = 0;
  const skills = skillsIn(skillFolders, run.project, (fault) => {
    if (++faults <= MOST_WARNINGS) notice({ ...fault, message: `Not loaded as a skill: ${fault.message}.` });
  });
  if (faults > MOST_WARNINGS) notice({ message: `${faults - MOST_WARNINGS} more skills were not loaded.` });
  return skills;
}

export function skillStatus(project: Project): StatusEntry[] {
  const faults: StatusEntry[] = [];
  const skills = skillsIn(project.locations.of("skills"), project, ({ path = "", line, message: notLoaded }) =>
    faults.push({
      kind: "skill",
      name: basename(SKILL_FILE.test(basename(path)) ? dirname(path) : path),
      path,
      line,
      notLoaded,
    }),
  );
  const winners = new Map(skills.toReversed().map(({ name, file }) => [nameKey(name), file]));
  const entries = skills.map(({ name, file: path, onRequest }): StatusEntry => {
    const winner = winners.get(nameKey(name)) as string;
    const notLoaded = winner === path ? undefined : `${personalPath(project.place, winner)} has the same name`;
    return { kind: "skill", name, path, notLoaded, detail: onRequest ? `only on request, as /${name}` : undefined };
  });
  return [...entries, ...faults];
}

const catalogs = new WeakMap<readonly Location[], Skill[]>();

/** The skills that an agent's file brings in by their path. */
function broughtBy(role: RoleContext, path: string): Skill[] {
  const { place, trust } = role.run.project;
  const real = realPath(path);
  const isVouchedFor =
    role.definition.origin !== "project" || trust.accepted.some(({ fields }) => Object.values(fields).includes(real));
  return skillsWithWarnings([{ path, origin: isVouchedFor && !isInside(place.root, real) ? "user" : "project" }], role);
}

/** A switch by path holds for the skill's name, so that a copy in another tool's folder does not take its place. */
function namesAt(path: string, known: Skill[]): string[] {
  const real = realPath(path);
  const there = known.filter(({ file }) => isInside(real, file)).map(({ name }) => name);
  return there.length > 0 ? there : [basename(SKILL_FILE.test(basename(path)) ? dirname(path) : path)];
}

/** By `nameKey`, the skills that the role's file leaves on. Of two switches for one skill, the later holds. */
export function skillsFor(role: RoleContext, skillFolders: readonly Location[]): Map<string, Skill> {
  const known = catalogs.get(skillFolders) ?? skillsWithWarnings(skillFolders, role);
  catalogs.set(skillFolders, known);
  const skills = new Map<string, Skill>();
  for (const skill of known) if (!skills.has(nameKey(skill.name))) skills.set(nameKey(skill.name), skill);
  const off = new Set<string>();
  for (const { name, path, enabled } of role.definition.skills?.config ?? []) {
    const brought = path && enabled ? broughtBy(role, path) : [];
    for (const skill of brought) skills.set(nameKey(skill.name), skill);
    const patterns = (path ? namesAt(path, [...known, ...skills.values()]) : [name ?? ""]).map(nameKey);
    for (const key of skills.keys()) {
      if (patterns.some((pattern) => fits(pattern, key))) off[enabled ? "delete" : "add"](key);
    }
  }
  return new Map([...skills].filter(([key]) => !off.has(key)));
}
