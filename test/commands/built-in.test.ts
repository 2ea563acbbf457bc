import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, callsAll, says } from "../../src/testing/index.js";
import { delegation, harness } from "../support/harness.js";

test("nobody can write during /review, and the next prompt can again", async () => {
  const write = (path) => ["write_file", { path, content: "x" }];
  const { open, root, model } = await harness({
    lead: [
      callsAll(write("lead.txt"), delegation("worker")),
      says("Reviewed."),
      calls(...write("later.txt")),
      says("Done."),
    ],
    worker: [
      callsAll(write("worker.txt"), [
        "run_shell_command",
        { command: "node -e 'fs.writeFileSync(`shell.txt`, ``)'; git status --short && echo looked" },
      ]),
      says("Tried."),
    ],
  });
  const run = await open({ yes: true });
  await run.prompt("/review main");
  await run.prompt("Mend it.");
  expect(model.requests("lead")[0].task).toMatch(/Review this.*: main/);
  expect(model.toolResults("worker")[1]).toContain("looked");
  expect(["lead", "worker", "shell", "later"].filter((name) => existsSync(join(root, `${name}.txt`)))).toEqual([
    "later",
  ]);
});

test("a person's own command of the same name takes its place", async () => {
  const { run, model } = await harness(
    { lead: [says("ok")] },
    { files: { ".claude/commands/review.md": "My own way." } },
  );
  await run("/review");
  expect(model.requests()[0].task).toBe("My own way.");
});
