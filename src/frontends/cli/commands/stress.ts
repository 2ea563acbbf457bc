import type { Command } from "commander";
import { numberFrom } from "../common.js";

const list = (text: string): string[] => text.split(",").map((item) => item.trim());

export function register(program: Command): void {
  program
    .command("stress")
    .description("load parallel delegation with seeded faults, and check its invariants; it needs no key")
    .option("--subagents <count>", "how many the lead delegates to (200)", numberFrom(1, { most: 100_000 }))
    .option("--steps <count>", "files that each reads, one a turn", numberFrom(0, { most: 10_000 }), 3)
    .option("--latency <ms>", "how long the model takes over each reply (0)", numberFrom(0, { most: 600_000 }))
    .option("--faults <fraction>", "the share that meets a fault (0.1)", numberFrom(0, { whole: false, most: 1 }))
    .option("--kinds <names>", "only these faults, such as 429,stuck,crash", list)
    .option("--seed <number>", "decides who meets which fault", numberFrom(0), 1)
    .option("--own-agents [names]", "delegate to your own agent files: all, or those named", list)
    .option("--live", "give the subagents your real model, at your cost; needs --max-tokens")
    .option("--json", "print the result as JSON")
    .action(async (_, command: Command) => (await import("../../../stress/command.js")).stress(command));
}
