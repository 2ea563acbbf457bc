import { Bench, type BenchOptions, type Fn } from "tinybench";

const round = (value: number): number => Number(value.toPrecision(3));

export const percentile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))] ?? Number.NaN;

/** Of an even count, the mean of the middle two. */
export function median(values: number[]): number {
  const middle = values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}

export async function millisecondsOf(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Times each case, prints its percentiles, and returns the medians in milliseconds by name. */
export async function measure<Name extends string>(
  cases: Record<Name, Fn>,
  options: BenchOptions = {},
): Promise<Record<Name, number>> {
  const bench = new Bench({ time: 500, throws: true, ...options });
  for (const [name, run] of Object.entries<Fn>(cases)) bench.add(name, run);
  await bench.run();
  const medians: Record<string, number> = {};
  const rows: Record<string, object> = {};
  for (const { name, result } of bench.tasks) {
    if (result.state !== "completed") throw new Error(`${name} did not complete.`);
    const { p50, p75, p99, samplesCount } = result.latency;
    medians[name] = p50;
    rows[name] = {
      "p50 µs": round(p50 * 1000),
      "p75 µs": round(p75 * 1000),
      "p99 µs": round(p99 * 1000),
      samples: samplesCount,
    };
  }
  console.table(rows);
  return medians;
}

/** Prints a figure beside the most that it should be. */
export function figure(name: string, value: number, atMost?: number): void {
  const goal = atMost === undefined ? "" : ` (goal: at most ${atMost}, ${value <= atMost ? "met" : "MISSED"})`;
  console.log(`${name}: ${round(value)}${goal}`);
}
