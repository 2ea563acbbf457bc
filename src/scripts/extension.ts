import * as z from "zod/mini";
import type { Extension } from "../api/extension.js";
import { filledText } from "../tools/arguments.js";
import { defineTool, type Tool } from "../tools/tool.js";
import { isolatedVmPath } from "./isolated-vm.js";
import type { ScriptProcesses } from "./processes.js";
import { RUN_SCRIPT, RunWatch } from "./replay.js";

export function scriptsExtension(): Extension {
  const watches = new Map<string, RunWatch>();
  let processes: ScriptProcesses | undefined;

  const runScript = defineTool({
    name: RUN_SCRIPT,
    description:
      "Make many tool calls in one turn. code is the body of an async JavaScript function, with no Node API. " +
      "`await tools.NAME(args)` gives a tool's text (a delegation: {id, failed, text, observed}) or throws. " +
      "Loops and Promise.all work. Return only what you need.",
    input: z.object({ code: filledText }),
    sideEffects: true,
    waits: true,
    resumable: true,
    whenCut: "Return less.",
    available: () => isolatedVmPath() !== null,
    access: () => [],
    async run({ code }, context) {
      const [{ ScriptProcesses }, { ScriptRun }] = await Promise.all([import("./processes.js"), import("./script.js")]);
      const watch = watches.get(context.caller.owner.run) as RunWatch;
      processes ??= new ScriptProcesses(isolatedVmPath() as string);
      return processes.lend((child) => new ScriptRun(child, context, watch).run(code));
    },
  });

  return {
    tools: [runScript as Tool],
    opened: (run) => void watches.set(run.id, new RunWatch(run)),
    closed: (run) => void watches.delete(run.id),
    close: () => processes?.close(),
  };
}
