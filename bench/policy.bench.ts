import { parse } from "unbash";
import { compilePolicy } from "../src/policy/policy.js";
import { Rulebook } from "../src/policy/rulebook.js";
import { rulesOf } from "../src/policy/rules.js";
import { readLine } from "../src/policy/shell/line.js";
import { compileCommands } from "../src/policy/shell/patterns.js";
import { figure, measure } from "./measure.js";

const place = { root: "/srv/shop", cwd: "/srv/shop", home: "/home/pat", retinueHome: "/home/pat/.retinue" };

/** Each sample is this many calls, since one is too short for the clock. */
const BATCH = 100;
const batchOf = (shapes: ((n: number) => string)[]) =>
  Array.from({ length: BATCH / shapes.length }, (_, n) => shapes.map((shape) => shape(n))).flat();

const lines = batchOf([
  (n) => `git diff --stat HEAD~${n}`,
  (n) => `cd app${n} && npm run build 2>&1 | tail -5`,
  (n) => `job${n % 10} start --queue ${n}`,
  (n) => `rg -n "order ${n}" src > hits.txt`,
]);
const paths = batchOf([
  (n) => `/srv/shop/src/part${n}/index.ts`,
  (n) => `/srv/shop/packages/app${n}/src/ui/Button.tsx`,
]);
const commands = lines.map((line) => readLine(line, place)?.commands ?? []);

const denying = (count: number, pattern: (n: number) => string) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [pattern(n), "deny"] as const));

function casesFor(count: number) {
  const bash = denying(count, (n) => `job${n} start *`);
  const read = denying(count, (n) => [`vendor${n}/**`, `*.dump${n}`, `**/cache${n}/*.bin`][n % 3] ?? "");
  const policy = compilePolicy({ bash, read }, place);
  const rulebook = new Rulebook([{ source: "the benchmark", rules: rulesOf({ bash }) }], "bash", compileCommands);
  return {
    matching: () => commands.map((line) => line.map((command) => rulebook.match(command))),
    shell: () => lines.map((line) => policy.decide("bash", line)),
    path: () => paths.map((path) => policy.decide("read", path)),
  };
}

const [few, many] = [casesFor(10), casesFor(10_000)];
console.log(`Each sample is ${BATCH} lines or paths.`);
const ms = await measure(
  {
    parsing: () => lines.map((line) => parse(line)),
    "parsing and finding the commands": () => lines.map((line) => readLine(line, place)),
    "matching, 10 rules": few.matching,
    "matching, 10,000 rules": many.matching,
    "shell verdict, 10 rules": few.shell,
    "shell verdict, 10,000 rules": many.shell,
    "path verdict, 10 rules": few.path,
    "path verdict, 10,000 rules": many.path,
  },
  { time: 300 },
);

figure("µs a shell verdict", (ms["shell verdict, 10 rules"] * 1000) / BATCH);
figure("µs a path verdict", (ms["path verdict, 10 rules"] * 1000) / BATCH, 2);
figure("shell verdict, 10,000 rules over 10", ms["shell verdict, 10,000 rules"] / ms["shell verdict, 10 rules"], 2);
figure("path verdict, 10,000 rules over 10", ms["path verdict, 10,000 rules"] / ms["path verdict, 10 rules"], 2);
