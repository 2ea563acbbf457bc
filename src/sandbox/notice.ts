import { explainRevert, type SandboxNote } from "./explain.js";
import type { RevertedChange } from "./guard.js";
import type { ShellAgent } from "./state.js";

/** Tells the person, whom a note in a command's result may never reach. */
export function noticeTo({ workspace, owner }: ShellAgent, message: string): void {
  workspace.runs.get(owner.run)?.notice(message);
}

/** The notes for the agent. What was moved may have been the person's, so they are told too. */
export function tellReverted(agent: ShellAgent, reverted: readonly RevertedChange[]): SandboxNote[] {
  return reverted.map((change) => {
    const { path, keptAt } = change;
    if (keptAt) {
      noticeTo(agent, `${path} changed during a command, which may not change it. If that was you, see ${keptAt}.`);
    }
    return explainRevert(change, agent.scope);
  });
}
