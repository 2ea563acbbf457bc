import type { Extension } from "../api/extension.js";
import type { Project } from "../api/types.js";
import { commandNamed } from "../base/command-names.js";
import type { Environment } from "../config/settings.js";

/** The files are read at each use, so that an edit counts at once. */
const catalogOf = async (project: Project) => (await import("./catalog.js")).commandsOf(project);

export const commandsExtension = (env: Environment = process.env): Extension => ({
  async commands(run) {
    const [{ commands }, { builtInCommands }] = await Promise.all([catalogOf(run.project), import("./built-in.js")]);
    return [...commands, ...builtInCommands(run.project, env).filter(({ name }) => !commandNamed(commands, name))];
  },
  status: async (project) => (await catalogOf(project)).status,
});
