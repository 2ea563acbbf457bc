// Imports point down between folders. No file may lead back to itself, by a type or a lazy import either.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** From the top. Folders that share a level may import each other one way. */
const LEVELS = [
  ["frontends"],
  ["stress"],
  ["index", "testing"],
  // Every folder that is not listed: a feature built on the supervisor, such as batch or mcp.
  ["*"],
  // What all front ends share, the MCP server included.
  ["view"],
  ["run"],
  ["team"],
  ["actor"],
  ["roles"],
  ["api"],
  ["broker", "gateway", "journal", "agents", "instructions"],
  ["tools"],
  ["sandbox"],
  ["workspace"],
  ["changes"],
  ["secrets"],
  ["exec", "files"],
  ["config"],
  ["policy"],
  ["protocol", "base"],
];

/** These may import only the folders listed, though front ends may import types from any. */
const ONLY = {
  frontends: ["index", "testing", "base", "stress", "view"],
  view: ["protocol", "base"],
  workers: ["protocol"],
};

// A bundler's graph would leave out the imports of types. Biome's formatting keeps these forms regular.
const IMPORT = /^(?:import|export) (type )?(?:[^;"]*? from )?"(\.[^"]+)"|(typeof )?\bimport\(\s*"(\.[^"]+)"/gm;

const partOf = (path) =>
  path
    .replace(/^src\//, "")
    .replace(/^frontends\/mcp/, "mcp")
    .replace(/^frontends\/(state|wording)\./, "view.")
    .replace(/^stress/, "frontends")
    .replace(/[/.].*/, "");
const levelOf = (part) => LEVELS.findIndex((level) => level.includes(LEVELS.flat().includes(part) ? part : "*"));

const allImports = ["src", "workers"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, path)))
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(IMPORT)].map(([, type, path, typeOf, lazyPath]) => {
      const target = join(dirname(file), path ?? lazyPath);
      return { file, target, from: partOf(file), to: partOf(target), isType: Boolean(type ?? typeOf) };
    }),
  );
const imports = allImports.filter(({ from, to, target }) => from !== to && !target.endsWith(".json"));

function faultOf({ from, to, isType }) {
  if (from === "frontends" && isType) return undefined;
  if (ONLY[from]) return ONLY[from].includes(to) ? undefined : `${from} may import only ${ONLY[from].join(", ")}`;
  if (to === "workers") return "workers are started by path, never imported";
  if (levelOf(to) < levelOf(from)) return `${to} is above ${from}`;
  const isMutual = levelOf(to) === levelOf(from) && imports.some((other) => other.from === to && other.to === from);
  return isMutual ? `${from} and ${to} import each other` : undefined;
}

/** One cycle for each import that closes one, in a depth-first walk. Without those imports there would be none. */
function findCycles() {
  const moduleOf = (path) => path.replace(/\.[jt]sx?$/, "");
  const files = new Map(allImports.map(({ file }) => [moduleOf(file), file]));
  const targets = new Map([...files.values()].map((file) => [file, new Set()]));
  for (const { file, target } of allImports) targets.get(file).add(files.get(moduleOf(target)));
  const cycles = [];
  const done = new Set();
  const visit = (file, trail) => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file]);
    else if (file && !done.has(file)) {
      for (const target of targets.get(file)) visit(target, [...trail, file]);
      done.add(file);
    }
  };
  for (const file of [...targets.keys()].sort()) visit(file, []);
  return cycles;
}

const cycles = findCycles();
for (const cycle of cycles) console.error(`${cycle.join(" -> ")}: these import each other in a cycle`);
const faults = imports.filter(faultOf);
for (const fault of faults) console.error(`${fault.file} imports ${fault.target}: ${faultOf(fault)}`);
console.log(`${imports.length} imports between folders, ${faults.length} in the wrong direction`);
process.exitCode = faults.length + cycles.length > 0 ? 1 : 0;
