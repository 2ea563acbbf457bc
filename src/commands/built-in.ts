// The commands that Retinue brings. A person's own of the same name takes its place.
import type { CustomCommand } from "../api/extension.js";

const INIT = `Write an AGENTS.md at the root of this workspace, for a coding agent that is new to the project.
First read the README, the build and CI files, and any instructions that exist for other tools. In a large project, have explorers look at its parts.
Give the commands to build, lint, and run all tests or one, having checked that they exist; the layout in a few lines; and the conventions and traps that the code does not show. Leave out general advice, and keep it under 80 lines.
If there is an AGENTS.md, keep what its authors wrote, and only correct and add.`;

const review = (target: string): string => `Review ${
  target
    ? `this, which names a branch, a commit or a part of the work: ${target}\nCompare a branch with the point where it left the default branch; if it is the default branch, review what the current one adds to it.`
    : "the uncommitted work, untracked files included. If there is none, review what this branch adds to the default branch."
}
Nothing may be changed.
1. Get the list of changed files from git. Split it among read-only subagents, in one turn: installed review roles where they fit, else explorers. Give each the exact git command that shows its part. Ask for real faults that the change brings in, each with path:line and how it goes wrong.
2. Give each finding to a new read-only subagent, never the one that found it. Tell it the claim and the place, and ask it to refute or confirm it from the code.
3. Answer with the confirmed findings, the gravest first. Then name those that were refuted or could not be checked, and any part that nobody reviewed.`;

export const BUILT_IN_COMMANDS: CustomCommand[] = [
  {
    name: "init",
    description: "write an AGENTS.md for this project",
    expand: async (args) => [INIT, args].filter(Boolean).join("\n"),
  },
  {
    name: "review",
    description: "review the uncommitted work, a branch or a commit",
    argumentHint: "[BRANCH | COMMIT]",
    expand: async (args) => ({
      text: review(args.trim()),
      rules: [{ key: "edit", pattern: "*", action: "deny", reason: "A review changes nothing." }],
    }),
  },
];
