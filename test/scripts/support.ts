import { readdirSync, readFileSync } from "node:fs";
import { test } from "vitest";
import * as z from "zod";
import { isolatedVmPath } from "../../src/scripts/isolated-vm.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";

export const scriptTest = test.skipIf(!isolatedVmPath());

export const hostTool = (name, run) => ({
  name,
  description: "A tool.",
  input: z.looseObject({}),
  readOnly: true,
  run,
});

/** The steps of an agent that runs these scripts in turn, and then answers. */
export const runs = (...codes) => [...codes.map((code) => calls("run_script", { code })), says("Done.")];

/** Has the lead run one script. Gives the harness, with the script's `text` and `error`. */
export async function script(code, { scripts, ...options } = {}) {
  const h = await harness({ lead: runs(code), ...scripts }, options);
  const result = await h.run();
  const { text, error } = h.eventsOf("tool_ended", "lead").findLast(({ tool }) => tool === "run_script");
  return { ...h, result, text, error };
}

function processOf(pid) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, "latin1").split(") ").at(-1).split(" ");
    return state === "Z" ? undefined : { parent: Number(parent), line: readFileSync(`/proc/${pid}/cmdline`, "latin1") };
  } catch {}
}

export const isAlive = (pid) => processOf(pid) !== undefined;

/** The ids of the script hosts that a process has started. */
export const hostsOf = (parent = process.pid) =>
  readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      const found = pid && processOf(pid);
      return found?.parent === parent && found.line.includes("script-host");
    });
