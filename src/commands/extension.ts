import type { Extension } from "../api/extension.js";
import type { Project } from "../api/types.js";

/** The files are read at each use, so that an edit counts at once. */
const catalogOf = async (project: Project) => (await import("./catalog.js")).commandsOf(project);

export const commandsExtension = (): Extension => ({
  commands: async (run) => (await catalogOf(run.project)).commands,
  status: async (project) => (await catalogOf(project)).status,
});
