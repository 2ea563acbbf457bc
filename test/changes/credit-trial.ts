import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { repository } from "../support/files.js";
import { picture, workspaceAt } from "../workspace/setup.js";

const FILES = { ".gitignore": "/out\n", x: "1", "a/x": "2", "a/b/y": "3", "b/y": "4", "out/x": "5" };

const place = fc.constantFrom(".", "a", "b", "a/b", "b/a", "out", "'é c'");
const file = fc.tuple(place, fc.constantFrom("x", "y", ".env")).map((parts) => parts.join("/"));
const text = fc.integer({ min: 0, max: 9 });
const line = (parts, write) => fc.tuple(...parts).map((values) => write(...values));
const operation = fc.oneof(
  { weight: 4, arbitrary: line([file, text], (path, text) => `echo ${text} > ${path}`) },
  line(
    [file, text],
    (path, text) => `cp -p ${path} out.bak; echo ${text} > ${path}; touch -r out.bak ${path}; rm out.bak`,
  ),
  line([file], (path) => `touch ${path}`),
  line([file], (path) => `rm ${path}`),
  line([file], (path) => `sed -i s/^/s/ ${path}`),
  line([file, fc.constantFrom("+x", "-x")], (path, mode) => `chmod ${mode} ${path}`),
  line([file, file], (from, to) => `mv ${from} ${to}`),
  line([file, file], (from, to) => `ln -f ${from} ${to}`),
  line([file, file], (from, to) => `ln ${from} ${to} && echo more >> ${to}`),
  line([file, file], (from, to) => `ln -sf "$PWD"/${from} ${to}`),
  line([place], (path) => `mkdir -p ${path}`),
  line([place], (path) => `rm -r ${path}`),
  line([place, place], (from, to) => `mv -T ${from} ${to}`),
  line([place, place], (from, to) => `mv -T ${from} swap && mv -T ${to} ${from} && mv -T swap ${to}`),
);
function stepsOf(operation) {
  const script = fc.array(operation, { maxLength: 3 }).map((lines) => `${lines.join("\n")}\ntrue`);
  const step = fc.record({
    person: fc.oneof(fc.constant("true"), script),
    command: script,
    within: fc.constantFrom("", "", "a/"),
    // Only a file that has been at rest for a tick of the clock is trusted by its times.
    restMs: fc.constantFrom(0, 25),
  });
  return fc.array(step, { minLength: 6, maxLength: 10 });
}

const sh = (cwd, lines) => execFileSync("sh", ["-c", lines], { cwd, stdio: "ignore" });

export function testCredit(numRuns, seed) {
  test("a command is credited with just what a comparison of every file finds", { timeout: 120_000 }, async () => {
    const property = fc.asyncProperty(stepsOf(operation), async (steps) => {
      const root = repository(FILES);
      const { agent } = workspaceAt(root);
      const files = () => new Map(Object.entries(picture(root)).filter(([, what]) => what !== "folder"));
      for (const { person, command, within, restMs } of steps) {
        sh(root, person);
        await setTimeout(restMs);
        const before = files();
        const running = await agent().begin([resolve(root, within)]);
        sh(root, command);
        const after = files();
        const differing = [...new Set([...before.keys(), ...after.keys()])].filter(
          (path) => path.startsWith(within) && before.get(path) !== after.get(path),
        );
        expect((await running.end()).changed.filter((path) => path.startsWith(within))).toEqual(differing.sort());
      }
    });
    await fc.assert(property, { numRuns, seed });
  });
}
