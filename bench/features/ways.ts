// One piece of work, timed through each interface that can ask for it.
import assert from "node:assert/strict";
import type { RunEvent } from "../../src/index.js";
import { callsAll, type Script, type ScriptedCall, says } from "../../src/testing/index.js";
import { millisecondsOf } from "../measure.js";
import { type Files, type Rig, times, withRig, writeFiles } from "../rig.js";

export type Times = Partial<Record<"cli" | "library" | "mcp" | "acp", number>>;

export const DONE = says("Done.");

export interface WholeRun {
  files?: Files;
  homeFiles?: Files;
  /** The role that does the work, how many of it, and their delegations' other arguments. Without one, the lead does it. */
  team?: [agent: string, count: number, more?: object];
  script: Script;
  /** The call that follows the team's reports. */
  last?: ScriptedCall;
  /** In place of the script that delegates to the team. MCP is then left out, since its client is its own lead. */
  lead?: Script;
  /** Checks the work, and takes it back for the next run. */
  after?(rig: Rig): void;
}

export async function timeAcp({ acp }: Rig): Promise<number> {
  return acp((prompt) =>
    millisecondsOf(async () => {
      const { answer, failures } = await prompt("Go.");
      assert.deepEqual([answer.endsWith("Done."), failures], [true, []]);
    }),
  );
}

export function timeWholeRun({
  files = [],
  homeFiles = [],
  team,
  script,
  last,
  lead,
  after,
}: WholeRun): Promise<Times> {
  // Over MCP, a subagent does what the lead would.
  const [agent_name, count, more] = team ?? ["default", 1];
  const delegations = times(
    count,
    (task): ScriptedCall => ["delegate_to_agent", { agent_name, task: `${task}`, ...more }],
  );
  const turns = last ? [delegations, [last]] : [delegations];
  const scripts = {
    lead: lead ?? (team ? [...turns.map((turn) => callsAll(...turn)), DONE] : script),
    [agent_name]: script,
    "*": says("It read files."),
  };
  return withRig(files, scripts, async (rig) => {
    writeFiles(rig.home, homeFiles);
    const errors: string[] = [];
    const onEvent = (event: RunEvent) => event.type === "tool_ended" && event.error && errors.push(event.text);
    const library = () =>
      millisecondsOf(async () => {
        const { answer, reports } = await rig.library((supervisor) => supervisor.run("Go.", { onEvent }).result);
        assert.deepEqual([answer, errors, reports.filter(({ failed }) => failed)], ["Done.", [], []]);
      });
    const cli = () => millisecondsOf(async () => assert.equal(await rig.cli("run", "Go."), "Done.\n"));
    const mcp = () =>
      rig.mcp((client) =>
        millisecondsOf(async () => {
          for (const turn of turns) {
            const results = await Promise.all(
              turn.map(([name, args]) => client.callTool({ name, arguments: args as never })),
            );
            assert.deepEqual(
              results.filter(({ isError }) => isError),
              [],
            );
          }
        }),
      );
    const checked = async (way: () => Promise<number>): Promise<number> => {
      const ms = await way();
      after?.(rig);
      return ms;
    };
    // Uncounted, so that none pays for compiling code or for a cold disk cache.
    await checked(cli);
    return {
      cli: await checked(cli),
      library: await checked(library),
      mcp: lead ? undefined : await checked(mcp),
      acp: await checked(() => timeAcp(rig)),
    };
  });
}
