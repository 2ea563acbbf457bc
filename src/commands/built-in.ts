// The commands that Retinue brings. A person's own of the same name takes its place.
import type { CustomCommand } from "../api/extension.js";
import type { Project } from "../api/types.js";
import type { Environment } from "../config/settings.js";
import { Git } from "../files/git.js";

const INIT = `Write an AGENTS.md at the root of this workspace, for a coding agent that is new to the project.
First read the README, the build and CI files, and any instructions that exist for other tools. In a large project, have explorers look at its parts.
Give the commands to build, lint, and run all tests or one, having checked that they exist; the layout in a few lines; and the conventions and traps that the code does not show. Leave out general advice, and keep it under 80 lines.
If there is an AGENTS.md, keep what its authors wrote, and only correct and add.`;

export const builtInCommands = (project: Project, env: Environment): CustomCommand[] => [
  {
    name: "init",
    description: "write an AGENTS.md for this project",
    expand: async (args) => [INIT, args].filter(Boolean).join("\n"),
  },
  {
    name: "review",
    description: "review the uncommitted work, a branch or a commit",
    argumentHint: "[BRANCH | COMMIT] [PATH] [FOCUS]",
    async expand(args) {
      const { planReview } = await import("./review-plan.js");
      const review = await planReview(new Git(env), project.place, args);
      return { text: review.subject, mentions: review.focus, review };
    },
  },
];
