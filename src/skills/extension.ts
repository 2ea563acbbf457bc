import type { Extension } from "../api/extension.js";
import { type Shelf, shelvesOf } from "./locations.js";

export function skillsExtension(): Extension {
  // By a run's list of agents, so that reloading those finds new skills too.
  const found = new WeakMap<object, Shelf[]>();
  return {
    async extendRole(role) {
      const { place, agents } = role.run.project;
      const shelves = found.get(agents) ?? shelvesOf(place, role.env, role.userFiles);
      found.set(agents, shelves);
      if (shelves.length === 0 && !role.definition.skills) return undefined;
      return (await import("./role-additions.js")).extendRole(role, shelves);
    },
  };
}
