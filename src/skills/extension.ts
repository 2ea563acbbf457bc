import type { Extension } from "../api/extension.js";
import type { Location } from "../config/imports/location.js";

export function skillsExtension(): Extension {
  // Reloading gives a project new locations, and so finds new skills.
  const found = new WeakMap<object, Location[]>();
  return {
    async extendRole(role) {
      const { locations } = role.run.project;
      const skillFolders = found.get(locations) ?? locations.of("skills");
      found.set(locations, skillFolders);
      if (skillFolders.length === 0 && !role.definition.skills) return undefined;
      return (await import("./role-additions.js")).extendRole(role, skillFolders);
    },
    status: async (project) => (await import("./catalog.js")).skillStatus(project),
  };
}
