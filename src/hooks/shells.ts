import type { HookedAgent } from "../api/extension.js";
import type { Run } from "../api/types.js";
import type { Scope } from "../policy/scope.js";
import { scopeOf } from "../roles/rights.js";
import { Shell } from "../sandbox/shell.js";
import type { ShellAgent } from "../sandbox/state.js";

const IDLE_MS = 2000;

export interface HookShell {
  shell: Shell;
  /** The agent with the run's rights: a hook is the person's or the project's, whichever agent sets it off. */
  runner: ShellAgent;
}

function runnerFor(agent: HookedAgent, run: Run): ShellAgent {
  const { owner, workspace, config, env } = agent;
  let last: { of: Scope; scope: Scope } | undefined;
  return {
    owner,
    workspace,
    config,
    env,
    get scope() {
      const own = agent.scope;
      const sources = { place: run.project.place, config, sandbox: run.sandbox, definitions: [] };
      if (last?.of !== own) last = { of: own, scope: scopeOf({ ...sources, worktree: own.checkout && own.root }) };
      return last.scope;
    },
  };
}

/** A shell for each agent's hooks. It does not end with the agent, which a hook that nothing waits for may outlast. */
export class HookShells {
  readonly #known = new WeakMap<HookedAgent, HookShell & { users: number }>();
  readonly #idle = new Map<Shell, NodeJS.Timeout>();

  constructor(private readonly run: Run) {}

  async use<T>(agent: HookedAgent, work: (shell: HookShell) => Promise<T>): Promise<T> {
    const runner = this.#known.get(agent)?.runner ?? runnerFor(agent, this.run);
    const entry = this.#known.get(agent) ?? { runner, shell: new Shell(runner), users: 0 };
    const { shell } = entry;
    this.#known.set(agent, entry);
    clearTimeout(this.#idle.get(shell));
    entry.users++;
    try {
      return await work(entry);
    } finally {
      if (--entry.users === 0) this.#idle.set(shell, setTimeout(() => void this.#close(shell), IDLE_MS).unref());
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#idle.keys()].map((shell) => this.#close(shell)));
  }

  #close(shell: Shell): Promise<void> {
    clearTimeout(this.#idle.get(shell));
    this.#idle.delete(shell);
    return shell.close();
  }
}
