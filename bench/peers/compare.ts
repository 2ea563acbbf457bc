// Products take turns at the same work. Each figure is a median, and only ratios within one run mean anything.
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { oneLine } from "../../src/base/text.js";
import { median } from "../measure.js";
import { scratchFolder } from "../scratch.js";
import { PRODUCTS } from "./products.js";
import { makeProject, sample } from "./sample.js";

type Name = keyof typeof PRODUCTS;
type Sample = Awaited<ReturnType<typeof sample>>;

const FIGURES = {
  wallMs: "wall ms",
  firstRequestMs: "first request ms",
  peakMiB: "peak MiB",
  requestKiB: "KiB a request",
};
const KEYS = Object.keys(FIGURES) as (keyof typeof FIGURES)[];

const plan: {
  peers: Name[];
  sizes: number[];
  steps: number;
  runs: number;
  latencyMs: number;
  tree: number;
  writes: boolean;
  json?: boolean;
  folder: string;
} = JSON.parse(process.argv[2] ?? "");
const names: Name[] = ["retinue", ...plan.peers];

// Codex will not set up its sandbox with a home under the system's temporary folder.
const scratch = scratchFolder("/var/tmp");

const run = (name: Name, subagents: number, steps: number): Promise<Sample> =>
  sample({
    product: PRODUCTS[name],
    folder: join(scratch, name),
    modules: join(plan.folder, "node_modules"),
    subagents,
    steps,
    latencyMs: plan.latencyMs,
    writes: plan.writes,
  });

async function compare(subagents: number) {
  const entries = names.map((product) => ({ product, samples: [] as Sample[] }));
  for (let round = 0; round < plan.runs; round++) {
    for (const { product, samples } of round % 2 ? entries.toReversed() : entries)
      samples.push(await run(product, subagents, plan.steps));
  }
  const byKey = (figure: (key: (typeof KEYS)[number]) => number) =>
    Object.fromEntries(KEYS.map((key) => [key, figure(key)]));
  const rows = entries.map(({ product, samples }) => ({
    product,
    subagents,
    medians: byKey((key) => median(samples.map((each) => each[key]))),
    problems: [...new Set(samples.flatMap(({ problems }) => problems))],
  }));
  const [own] = rows;
  return rows.map((row) => {
    const isComparable = row !== own && row.problems.length === 0 && own?.problems.length === 0;
    const ratios = isComparable ? byKey((key) => Number(own.medians[key]) / Number(row.medians[key])) : undefined;
    return { ...row, ratios };
  });
}

for (const name of names) {
  makeProject(join(scratch, name), plan.tree);
  // Uncounted: a first start fills caches and sets up databases.
  await run(name, 1, 1);
}

const { steps, runs, tree, writes } = plan;
const setup = { node: process.version, cores: availableParallelism(), steps, runs, tree, writes };
const work = `${steps} ${writes ? "writing commands" : "reads"}${tree > 0 ? ` among ${tree} files` : ""}`;
const all = [];
const say = (line: string): void => void (plan.json || console.log(line));
const sayRow = (cells: (string | number)[]): void => say(`| ${cells.join(" | ")} |`);
say(`Node ${setup.node}, ${setup.cores} cores, ${work}, medians of ${runs}. In brackets: Retinue ÷ that peer.\n`);
const headings = ["subagents", "product", ...Object.values(FIGURES), "did the work"];
sayRow(headings);
sayRow(headings.map(() => "---"));
for (const subagents of plan.sizes) {
  for (const row of await compare(subagents)) {
    const { product, medians, ratios, problems } = row;
    const cells = KEYS.map(
      (key) => `${medians[key]?.toFixed(key === "requestKiB" ? 1 : 0)}${ratios ? ` (${ratios[key]?.toFixed(2)})` : ""}`,
    );
    sayRow([subagents, product, ...cells, problems.length > 0 ? `NO: ${oneLine(problems.join("; "), 600)}` : "yes"]);
    if (problems.length > 0) process.exitCode = 1;
    all.push(row);
  }
}
if (plan.json) console.log(JSON.stringify({ ...setup, rows: all }));
