// Each agent's shell, which is loaded and made when the agent first runs a command.
import type { Owner } from "../policy/scope.js";
import type { Shell } from "./shell.js";
import type { ShellAgent } from "./state.js";

const shells = new WeakMap<ShellAgent, Shell>();

/** By run, the shells that may have processes of their own. */
const inUse = new Map<string, Map<Shell, string>>();

export async function shellOf(agent: ShellAgent): Promise<Shell> {
  const { Shell } = await import("./shell.js");
  const shell = shells.get(agent) ?? new Shell(agent);
  shells.set(agent, shell);
  const { owner } = agent;
  inUse.set(owner.run, (inUse.get(owner.run) ?? new Map()).set(shell, owner.agent));
  return shell;
}

/** Ends what an agent's shells, or with no `agent` a whole run's, keep between commands. They can be used again. */
export async function closeShells({ run, agent }: Pick<Owner, "run"> & Partial<Owner>): Promise<void> {
  const open = inUse.get(run) ?? new Map<Shell, string>();
  const closing = [...open].flatMap(([shell, id]) => (agent === undefined || id === agent ? shell : []));
  for (const shell of closing) open.delete(shell);
  if (open.size === 0) inUse.delete(run);
  await Promise.all(closing.map((shell) => shell.close()));
}
