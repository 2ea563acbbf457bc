import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { heartbeatAfter, picture } from "../workspace/setup.js";

const TRACKED = { ".gitignore": "*.db\ndata/\n", a: "a\n", "src/b": "b\n" };
const OTHERS = { loose: "loose\n", "dev.db": "db\n", "data/in/c": "c\n" };

const file = fc.constantFrom("a", "src/b", "src/new", "loose", "dev.db", "data/in/c", "moved/in/c");
const line = fc.oneof(
  fc.tuple(file, fc.nat()).map(([path, n]) => `mkdir -p $(dirname ${path}); echo agent ${n} > ${path}`),
  file.map((path) => `rm ${path}`),
  file.map((path) => `chmod 700 ${path}`),
  fc.tuple(file, file).map(([from, to]) => `mv ${from} ${to}`),
  fc.constantFrom("mv -T data moved", "mv -T moved data", "rm -r src", "mv data /tmp/", ": > dev.db"),
);
const action = fc.oneof(
  { weight: 3, arbitrary: fc.record({ lines: fc.array(line, { minLength: 1, maxLength: 3 }) }) },
  fc.record({ write: file }),
);
const turn = fc.record({
  person: fc.array(file, { maxLength: 1 }),
  actions: fc.array(action, { minLength: 1, maxLength: 3 }),
  isKilled: fc.boolean(),
});

const filesIn = (root) => Object.fromEntries(Object.entries(picture(root)).filter(([, what]) => what !== "folder"));

async function trial(turns) {
  const steps = [];
  const { root, start, cli, supervisor } = await harness(
    { lead: () => steps.shift() ?? says("Done.") },
    { files: TRACKED },
  );
  writeFiles(root, OTHERS);
  const expected = filesIn(root);
  const persons = new Map();
  for (const [index, { person, actions, isKilled }] of turns.entries()) {
    for (const path of person) {
      writeFiles(root, { [path]: `person ${index}\n` });
      persons.set(path, `person ${index}\n`);
    }
    const before = filesIn(root);
    for (const { lines, write } of actions) {
      if (write)
        steps.push(calls("read_file", { path: write }), calls("write_file", { path: write, content: "tool\n" }));
      else steps.push(calls("run_shell_command", { command: lines.join("\n") }));
    }
    if (isKilled)
      steps.push(calls("run_shell_command", { command: "rm -f dev.db; echo cut > src.txt; touch cue; sleep 60" }));
    if (isKilled) {
      const running = start(["run", "Go.", "--yes", ...(index > 0 ? ["--continue"] : [])]);
      await vi.waitUntil(() => existsSync(join(root, "cue")), { timeout: 30_000 });
      await heartbeatAfter(join(root, "cue"), (await supervisor.project()).stateDir);
      running.child.kill("SIGKILL");
      await running.done;
      rmSync(join(root, "cue"));
      expect((await cli(["runs", "resume"])).code).toBe(0);
    }
    const run = await supervisor.open({ resume: index > 0 || isKilled || undefined, yes: true });
    if (!isKilled) expect(await run.prompt("Go.")).toMatchObject({ outcome: "completed" });

    const after = filesIn(root);
    const differing = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
    const { restored, kept } = await run.planRewind(run.prompts().at(-1).turn);
    await run.close();
    expect({ restored: restored.filter((path) => !path.endsWith("/")), kept }).toEqual({
      restored: differing.sort(),
      kept: [],
    });
  }
  const run = await supervisor.open({ resume: true });
  for (const _ of turns) await run.undo();
  const left = filesIn(root);
  for (const [path, text] of persons) {
    expect(left[path]).toMatch(new RegExp(` ${text}$`));
    expected[path] = left[path];
  }
  expect(left).toEqual(expected);
}

/** File tools, commands, the person's edits, kills and resumes, over tracked, untracked and ignored files. */
export function testRecord(numRuns, seed) {
  test.skipIf(!has("bwrap"))(
    "the record equals a full comparison, and undoing it all restores every file but the person's",
    { timeout: 60_000 * numRuns },
    () =>
      fc.assert(fc.asyncProperty(fc.array(turn, { minLength: 3, maxLength: 4 }), trial), {
        numRuns,
        seed,
        endOnFailure: true,
      }),
  );
}
