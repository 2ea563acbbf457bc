// What whole runs cost on Claude, by the scripted server's bill.
import { calls, callsAll, type Script, type ScriptedCall, says } from "../src/testing/index.js";
import { figure } from "./measure.js";
import { times, withRig } from "./rig.js";

const AGENTS = 6;

/** Reads a file of its own at each step, and thinks a little first. */
const reader =
  (steps: number): Script =>
  ({ turn, task }) =>
    turn < steps
      ? calls(
          "read_file",
          { path: `src/${/\d/.exec(task)?.[0] ?? 0}-${turn}.ts` },
          { reasoning: `File ${turn} is next.` },
        )
      : says("Done.");

const delegations = times(
  AGENTS,
  (n): ScriptedCall => ["delegate_to_agent", { agent_name: "explorer", task: `Part ${n}` }],
);
const RUNS: Record<string, Record<string, Script>> = {
  "40 requests": { lead: reader(39) },
  "6 × 20 steps": { lead: [callsAll(...delegations), says("Done.")], explorer: reader(20) },
};

for (const lines of [10, 100]) {
  const source = (name: string) => times(lines, (line) => `export const value${line} = read("${name}");\n`).join("");
  const files = times(AGENTS * 40, (n) => `src/${n % AGENTS}-${Math.floor(n / AGENTS)}.ts`).map(
    (name) => [name, source(name)] as const,
  );
  for (const [name, scripts] of Object.entries(RUNS)) {
    const { charged, perfect, uncached } = await withRig(
      files,
      scripts,
      async ({ library, model }) => {
        const claude = { base_url: model.url, api: "anthropic" } as const;
        const config = { model: "claude/claude-sonnet-5-6", providers: { claude } };
        await library((supervisor) => supervisor.run("Read the project.").result, { config });
        model.assertScriptFinished();
        return model.bill();
      },
      // Siblings that start together would each write the prefix, unless one went first.
      { latencyMs: 30 },
    );
    figure(`${name}, files of ${lines} lines: cost over that of perfect caching`, charged / perfect, 1.1);
    figure(`${name}, files of ${lines} lines: cost over that of no caching`, charged / uncached, 0.25);
  }
}
