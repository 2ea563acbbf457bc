// Loading 1,000 agent files, beside a bare read and parse of them; and loading none.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import matter from "gray-matter";
import { parse } from "smol-toml";
import { loadAgents } from "../src/agents/catalog.js";
import { figure, measure, median } from "./measure.js";
import { scratchFolder } from "./scratch.js";

// It cannot be bundled.
const { build }: typeof import("esbuild") = createRequire(import.meta.url)("esbuild");

const PROMPT = "Read the change, trace what it touches, and report each finding with its file and line.\n".repeat(50);
const DESCRIPTION = "Reviews one area of the code for correctness, security and missing tests. Use after a change.";

const markdown = (name: string) =>
  `---\nname: ${name}\ndescription: ${DESCRIPTION}\ntools: Read, Grep, Glob, Bash\nmodel: sonnet\ncolor: blue\n---\n${PROMPT}`;

const toml = (name: string) => `name = "${name}"\ndescription = "${DESCRIPTION}"\nmodel = "small"
sandbox_mode = "read-only"\ndeveloper_instructions = """\n${PROMPT}"""\n`;

const scratch = scratchFolder();

const optionsFor = (root: string) => ({
  place: { root, cwd: root, home: join(root, "home"), retinueHome: join(root, "home/.retinue") },
  env: {},
  userFiles: true,
  builtin: true,
  trust: { accepts: () => false },
});

/** Other work on the machine does not count. */
function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

async function compare(extension: "md" | "toml", count: number): Promise<void> {
  const root = join(scratch, `${extension}-${count}`);
  const folder = join(root, ".retinue/agents");
  mkdirSync(folder, { recursive: true });
  for (let n = 0; n < count; n++) {
    writeFileSync(join(folder, `agent-${n}.${extension}`), (extension === "md" ? markdown : toml)(`agent-${n}`));
  }
  const parseBare = extension === "md" ? (text: string) => matter(text, {}) : parse;
  // In turns, so that a change in the machine's speed meets both alike. The first half warms up.
  const ratios: number[] = [];
  for (let round = 0; round < 40_000 / count + 6; round++) {
    const start = cpuMs();
    readdirSync(folder).map((file) => parseBare(readFileSync(join(folder, file), "utf8")));
    const between = cpuMs();
    const { agents } = await loadAgents(optionsFor(root));
    ratios.push((cpuMs() - between) / (between - start));
    if (agents.length < count) throw new Error(`Only ${agents.length} agents loaded.`);
  }
  const warm = ratios.slice(ratios.length / 2);
  figure(`${count} .${extension} files, CPU time over a bare read and parse`, median(warm), 1.5);
}

/** Counts the parsers that a fresh process loads. They are left out of the bundle, so that each load shows. */
async function parsersLoaded(root: string): Promise<number> {
  const contents = `import { loadAgents } from "./src/agents/catalog.js";
    await loadAgents({ ...${JSON.stringify(optionsFor(root))}, trust: { accepts: () => false } });
    console.log(globalThis.parsers ?? 0);`;
  const counted = "globalThis.parsers = (globalThis.parsers ?? 0) + 1; module.exports = { engines: { yaml: {} } };";
  const stub = join(scratch, "parser.cjs");
  writeFileSync(stub, counted);
  const outfile = join(scratch, "probe.mjs");
  const alias = { "gray-matter": stub, "smol-toml": stub, "jsonc-parser/lib/esm/main.js": stub };
  await build({ stdin: { contents, resolveDir: "." }, bundle: true, platform: "node", format: "esm", alias, outfile });
  return Number(execFileSync(process.execPath, [outfile], { encoding: "utf8" }));
}

await compare("md", 1000);
await compare("toml", 1000);
await compare("md", 10_000);
await measure({ "no agent files": () => loadAgents(optionsFor(scratch)) }, { time: 200 });
figure("parsers loaded with no agent files", await parsersLoaded(scratch), 0);
