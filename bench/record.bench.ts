// What a command that writes costs among 1,000 files and among 500,000. It needs 2 GB of disk for a few minutes.
import { setTimeout } from "node:timers/promises";
import { calls, says } from "../src/testing/index.js";
import { figure, median } from "./measure.js";
import { withRig } from "./rig.js";

const [SMALL, LARGE] = [1000, Number(process.env.FILES ?? 500_000)];
const COMMANDS = 60;

function* tree(files: number) {
  for (let n = 0; n < files; n++) {
    yield [
      `src/p${Math.floor(n / 1000)}/m${Math.floor(n / 25)}/f${n}.js`,
      `export const value = ${n % 100};\n`,
    ] as const;
  }
}

const LINES = [
  (n: number) => `echo ${n} >> src/p0/m${n % 40}/f${(n % 40) * 25}.js`,
  (n: number) => `echo ${n} > src/p0/m1/new${n}.js`,
  (n: number) => `mkdir src/made${n} && echo ${n} > src/made${n}/index.js`,
];

let wakeOther = () => {};

/** The two runs take turns, a command each, so that both meet the same load. The time of each goes to `times`. */
function inTurns(times: number[]) {
  let sentAt: number | undefined;
  return async () => {
    if (sentAt !== undefined) times.push(performance.now() - sentAt);
    wakeOther();
    if (times.length > COMMANDS) return says("Done.");
    await new Promise<void>((resolve) => (wakeOther = resolve));
    sentAt = performance.now();
    return calls("run_shell_command", { command: LINES[times.length % LINES.length]?.(times.length) });
  };
}

function report(small: number[], large: number[]): void {
  for (const [files, times] of [
    [SMALL, small],
    [LARGE, large],
  ] as const) {
    figure(`first command among ${files} files, ms`, times[0] ?? Number.NaN);
    figure(`median of the next ${COMMANDS}, ms`, median(times.slice(1)));
    figure("slowest of them, ms", Math.max(...times.slice(1)));
  }
  figure("large against small, median", median(large.slice(1)) / median(small.slice(1)), 1.5);
}

const [small, large]: [number[], number[]] = [[], []];
await withRig(tree(LARGE), { lead: inTurns(large) }, (one) =>
  withRig(tree(SMALL), { lead: inTurns(small) }, async (other) => {
    // Files as new as this are not trusted to be unchanged.
    await setTimeout(3000);
    await Promise.all([one, other].map(({ cli }) => cli("run", "Go.")));
    report(small, large);
  }),
);
