import type { Access, Facts } from "../protocol/calls.js";
import type { ToolResult } from "../protocol/events.js";
import { argumentsFor } from "../tools/arguments.js";
import type { AgentHooks, HookedCall } from "../tools/hook-points.js";
import type { Caller, Tool } from "../tools/tool.js";

/** Runs a call's first hooks, and gives the call as they leave it, with its later ones. Throws if they block it. */
export async function throughHooks(
  hooks: AgentHooks,
  asked: HookedCall,
  tool: Tool,
  caller: Caller,
  active: { isInHook?: boolean; facts?: Facts },
) {
  const within = <T>(work: Promise<T>): Promise<T> => {
    active.isInHook = true;
    return work.finally(() => {
      active.isInHook = false;
    });
  };
  const { args: rewritten, mustAsk, needsPerson, notes } = await within(hooks.beforeCall(asked));
  const args = rewritten ? await argumentsFor(tool, JSON.stringify(rewritten)) : asked.args;
  const accesses = rewritten ? await tool.access(args, caller) : asked.accesses;
  const call = { ...asked, args, accesses };
  const { key = tool.name, subject = "" } = accesses[0] ?? {};
  const asks: Access[] = mustAsk || needsPerson ? [{ key, subject, mustAsk, needsPerson }] : [];
  return {
    args,
    accesses,
    /** To be judged with the call's own accesses. */
    asks,
    beforeAsking: () => within(hooks.beforeAsking(call)),
    async after(result: ToolResult): Promise<string> {
      // What the call did is kept, also when the agent is stopped during a hook.
      const text = asked.signal.aborted
        ? result.text
        : await within(hooks.afterCall(call, result, active.facts)).catch((error) =>
            asked.signal.aborted ? result.text : Promise.reject(error),
          );
      return [text, ...notes].join("\n");
    },
  };
}
