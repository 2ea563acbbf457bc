import type { AgentDefinition } from "./definition.js";

const role = { origin: "built-in", mode: "all", layers: [] } satisfies Partial<AgentDefinition>;

export const BUILT_IN_AGENTS: readonly AgentDefinition[] = [
  {
    ...role,
    name: "default",
    aliases: ["general-purpose", "general", "generalist"],
    description: "Any self-contained task that no other agent fits.",
    prompt: `Carry the task through to its end, within the scope that it sets.
Look at the code or data before you conclude anything, and check your result where you can.
Keep what you confirmed apart from what you assume.`,
  },
  {
    ...role,
    name: "worker",
    description: "Implements, fixes and tests a bounded change.",
    prompt: `Make the change that the task asks for, and no other.
Read the code around it first and follow its conventions. Run the narrowest tests that prove the change.
Others may be editing the same project: never revert or tidy work that is not yours.
If the change needs a file outside your scope, stop and report that instead of editing it.`,
  },
  {
    ...role,
    name: "explorer",
    aliases: ["explore", "codebase-investigator"],
    description: "Answers questions about the code: finds entry points, traces calls, gathers evidence.",
    sandbox: "read-only",
    prompt: `Answer the question by reading. You cannot change anything.
Search broadly first, then read only what matters, and follow the path that the code really takes.
Cite a file and line for each finding. Say where you looked, and call unknown what you could not confirm.`,
  },
];
