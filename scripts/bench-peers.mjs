// Compares Retinue with its peers on the same scripted work. It installs the peers that are missing, and then runs
// bench/peers/compare.ts where there is no network but loopback, so that none of them can call home.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import { bundleBench, optionsOf, refuse } from "./bench-common.mjs";

const PINNED = {
  floor: {},
  "agents-sdk": { "@openai/agents": "0.20.0", zod: "4.6.7" },
  codex: { "@openai/codex": "0.177.4" },
  opencode: { "opencode-ai": "1.19.5" },
};

/** The peers that can run commands. */
const WRITERS = ["codex", "opencode"];

const DEFAULTS = { subagents: "1,6,32,128", steps: "20", runs: "3", latency: "0", tree: "0" };
const { values } = optionsOf({
  options: {
    ...Object.fromEntries(Object.entries(DEFAULTS).map(([name, value]) => [name, { type: "string", default: value }])),
    peers: { type: "string" },
    writes: { type: "boolean" },
    json: { type: "boolean" },
  },
});

const count = (name, text) =>
  /^[1-9]\d*$/.test(text) ? Number(text) : refuse(`--${name} takes whole numbers from 1.`);
const plan = {
  peers: [...new Set((values.peers ?? (values.writes ? "codex" : "agents-sdk,floor")).split(","))],
  sizes: values.subagents.split(",").map((text) => count("subagents", text)),
  steps: count("steps", values.steps),
  runs: count("runs", values.runs),
  latencyMs: values.latency === "0" ? 0 : count("latency", values.latency),
  tree: values.tree === "0" ? 0 : count("tree", values.tree),
  writes: values.writes === true,
  json: values.json,
  folder: resolve(process.env.PEERS_DIR || join(homedir(), ".cache", "retinue-peers")),
};
const unknown = plan.peers.find((name) => !Object.hasOwn(PINNED, name));
if (unknown !== undefined)
  refuse(`There is no peer named "${unknown}". Choose from: ${Object.keys(PINNED).join(", ")}.`);
if (plan.writes && !plan.peers.every((name) => WRITERS.includes(name)))
  refuse(`--writes needs peers that run commands: ${WRITERS.join(", ")}.`);
if (!relative(".", plan.folder).startsWith("..")) refuse("PEERS_DIR is inside the checkout. Name a folder outside it.");

// With process ids of its own as well, every process in /proc is the comparison's, and none outlives it.
const isolated = (...command) => [
  ...(process.getuid() === 0 ? [] : ["--map-root-user"]),
  ...["--net", "--pid", "--mount-proc", "--kill-child"],
  ...["sh", "-c", 'PATH="$PATH:/sbin:/usr/sbin" ip link set lo up && exec "$@"', "sh", ...command],
];
const trial = spawnSync("unshare", isolated("true"), { encoding: "utf8" });
if (trial.status !== 0) {
  const cause = trial.error?.message ?? trial.stderr.trim();
  refuse(
    `No network namespace could be made (${cause}). It takes Linux, unshare, iproute2, and root or user namespaces.`,
  );
}

const missing = plan.peers
  .flatMap((name) => Object.entries(PINNED[name]))
  .filter(([name, version]) => {
    const manifest = join(plan.folder, "node_modules", name, "package.json");
    return !existsSync(manifest) || JSON.parse(readFileSync(manifest, "utf8")).version !== version;
  })
  .map((pin) => pin.join("@"));
if (missing.length > 0) {
  console.error(`Installing ${missing.join(", ")} into ${plan.folder}`);
  mkdirSync(plan.folder, { recursive: true });
  const install = ["install", "--prefix", plan.folder, "--save-exact", "--no-audit", "--no-fund", ...missing];
  if (spawnSync("npm", install, { stdio: ["ignore", 2, 2] }).status !== 0) refuse("The peers could not be installed.");
}

await import("./build.mjs");
const program = await bundleBench("bench/peers/compare.ts", "peers");
const { status } = spawnSync("unshare", isolated(process.execPath, program, JSON.stringify(plan)), {
  stdio: "inherit",
});
process.exitCode = status ?? 1;
