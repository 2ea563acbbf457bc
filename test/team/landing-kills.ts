import { existsSync, readdirSync, watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { git } from "../support/files.js";
import { delegation, gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { picture } from "../workspace/setup.js";

const FILES = 100;
const FOLDERS = ["a", "b"];

/** Declares the seeded trials from `first` up to `end`. Each kills a landing of two steps, some milliseconds after so many writes. */
export function testLandingKills(first, end) {
  const moments = fc
    .sample(fc.noBias(fc.tuple(fc.nat(2 * FILES), fc.constantFrom(0, 0, 0, 5, 20, 60))), end)
    .slice(first);
  test.skipIf(!has("bwrap")).each(moments)(
    "killed after %i files and %i ms, a landing is whole or absent on resume, and then ends with all the work",
    killAndResume,
  );
}

async function killAndResume(files, ms) {
  const names = Array.from({ length: FILES }, (_, index) => index + 1);
  const landing = gate();
  const { start, open, root } = await harness(
    {
      lead: ({ turn }) => {
        if (turn === 0) return callsAll(...FOLDERS.map((task) => delegation("worker", task, { worktree: true })));
        if (turn > 1) return says("Done.");
        landing.open();
        return calls("apply_agent_changes", { ids: ["worker-1", "worker-2"] });
      },
      worker: ({ task, turn }) =>
        turn > 0
          ? says("Done.")
          : calls("run_shell_command", { command: `cd ${task[0]} && rm old && echo new | tee ${names.join(" ")}` }),
    },
    { files: Object.fromEntries(FOLDERS.map((folder) => [`${folder}/old`, "old\n"])), yes: true },
  );
  const { child, done } = start(["run", "Go.", "--yes"]);
  const reached = gate();
  const written = new Set();
  await landing.opened;
  const watchers = FOLDERS.map((folder) =>
    watch(join(root, folder), (_, name) => {
      if (/^\d+$/.test(name) && written.add(folder + name).size >= files) reached.open();
    }),
  );
  await Promise.race([files > 0 ? reached.opened : undefined, done]);
  if (ms > 0) await sleep(ms);
  child.kill("SIGKILL");
  await done;
  for (const watcher of watchers) watcher.close();

  const run = await open({ resume: true });
  const states = () => FOLDERS.map((folder) => readdirSync(join(root, folder)).sort().join());
  const [before, after] = ["old", names.map(String).sort().join()];
  expect([
    [before, before],
    [after, before],
    [after, after],
  ]).toContainEqual(states());
  await run.continue();
  const { outcome, unlanded } = await run.close();
  expect([outcome, unlanded, states()]).toEqual(["completed", undefined, [after, after]]);
  expect(new Set(Object.values(picture(root)))).toEqual(new Set(["folder", "100644 new\n"]));
  expect([git(root, "branch", "--list", "retinue/*"), existsSync(`${root}.retinue-worktrees`)]).toEqual(["", false]);
}
