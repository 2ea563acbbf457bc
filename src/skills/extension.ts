import type { Extension } from "../api/extension.js";
import { type SkillFolder, skillFoldersOf } from "./locations.js";

export function skillsExtension(): Extension {
  // By a run's list of agents, so that reloading those finds new skills too.
  const found = new WeakMap<object, SkillFolder[]>();
  return {
    async extendRole(role) {
      const { place, agents } = role.run.project;
      const skillFolders = found.get(agents) ?? skillFoldersOf(place, role.env, role.userFiles);
      found.set(agents, skillFolders);
      if (skillFolders.length === 0 && !role.definition.skills) return undefined;
      return (await import("./role-additions.js")).extendRole(role, skillFolders);
    },
  };
}
