import type { Extension, HookedRun } from "../api/extension.js";
import { HOOK_EVENTS, type HookFunctions } from "../api/hooks.js";
import type { Run } from "../api/types.js";
import { RetinueError } from "../base/errors.js";
import type { RunHooks } from "./run-hooks.js";

/** A guard that was ignored would leave the program with more rights than it asked for. */
function checkFunctions(functions: HookFunctions): void {
  for (const [event, given] of Object.entries(functions)) {
    if (!HOOK_EVENTS.some((known) => known === event))
      throw new RetinueError(
        "invalid_config",
        `hooks.${event} is not an event. Use one of: ${HOOK_EVENTS.join(", ")}.`,
      );
    const hooks = [given ?? []].flat().flatMap((entry) => (typeof entry === "function" ? entry : entry?.hooks));
    if (hooks.some((hook) => typeof hook !== "function"))
      throw new RetinueError("invalid_config", `hooks.${event} must be a function, or a list of { matcher, hooks }.`);
  }
}

export function hooksExtension(functions?: HookFunctions): Extension {
  if (functions) checkFunctions(functions);
  const runs = new WeakMap<Run, Promise<RunHooks>>();
  const load = (parts: HookedRun): Promise<RunHooks> => {
    const hooks =
      runs.get(parts.run) ?? import("./run-hooks.js").then(({ RunHooks }) => new RunHooks(parts, functions));
    runs.set(parts.run, hooks);
    return hooks;
  };
  return {
    hooksOf(agent, parts) {
      if (
        !functions &&
        agent.config.hookBlocks.length === 0 &&
        !agent.definition.hooks &&
        !parts.lead().definition.hooks
      )
        return undefined;
      return Promise.all([load(parts), import("./agent-hooks.js")]).then(
        ([run, { HooksOfAgent }]) => new HooksOfAgent(agent, run),
      );
    },
    async status({ config, agents }) {
      const ofAgents = agents.flatMap(({ hooks }) => hooks ?? []);
      if (config.hookBlocks.length + ofAgents.length === 0) return [];
      const { inUse, problemsOf } = await import("./status.js");
      return [...config.hookBlocks.flatMap(inUse), ...[...config.hookBlocks, ...ofAgents].flatMap(problemsOf)];
    },
    async closed(run) {
      await (await runs.get(run))?.close();
    },
  };
}
