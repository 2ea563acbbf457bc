import type { Command } from "commander";
import { oneLine, plural } from "../../../base/text.js";
import { type BatchLanding, landBatch } from "../../../index.js";
import { askingAtTerminal } from "../asking.js";
import { EXIT, interruption, optionsOf, withSupervisor } from "../common.js";
import { LineWriter } from "../progress.js";

function landingLines({ landed, stuck, skipped, checks, notes }: BatchLanding): string[] {
  const ran = checks.map((command) => JSON.stringify(oneLine(command))).join(" and ");
  const checked = ran ? `${ran} passed on each combined tree.` : "No check ran on the combined work.";
  return [
    landed.length > 0 ? `Landed ${plural(landed.length, "row")}. ${checked}` : "No patch landed.",
    ...notes.map((note) => oneLine(note, 1000)),
    ...stuck.map(({ row, reason }) => `Row ${row} did not land: ${oneLine(reason, 2500)}`),
    ...(skipped.length > 0 ? [`Left out, as no clean success: row ${oneLine(skipped.join(", "), 300)}.`] : []),
  ];
}

export function register(runs: Command, runHelp: string): void {
  runs
    .command("land")
    .description("merge the patches of a batch's successful rows into the checkout")
    .argument("[run]", runHelp)
    .option("--check <command>", "land only what passes this on the combined tree; by default the batch's check")
    .option("--json", "print JSON")
    .action((run: string | undefined, _, command: Command) =>
      withSupervisor(command, async (supervisor) => {
        const { check, json } = optionsOf<{ check?: string; json?: boolean }>(command);
        const asking = process.stdin.isTTY && process.stderr.isTTY && askingAtTerminal(new LineWriter(process.stderr));
        const landing = await landBatch(supervisor, run, { check, signal: interruption(), ...asking });
        console.log(json ? JSON.stringify(landing) : landingLines(landing).join("\n"));
        if (landing.stuck.length > 0) process.exitCode = EXIT.subagentFailed;
      }),
    );
}
