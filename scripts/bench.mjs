// Runs each bench/*.bench.ts, or those whose names are given, in a process of its own.
// `--profile DIR` also writes a CPU profile of every process and thread.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import { bundleBench, optionsOf, refuse } from "./bench-common.mjs";

/** These time the hot paths, so they run first. */
const FIRST = ["policy", "routing"];

const { values, positionals } = optionsOf({ options: { profile: { type: "string" } }, allowPositionals: true });
const found = readdirSync("bench").flatMap((file) => /^(.*)\.bench\.ts$/.exec(file)?.[1] ?? []);
const known = [...new Set([...FIRST, ...found])];
const unknown = positionals.filter((name) => !known.includes(name));
if (unknown.length > 0) refuse(`There is no benchmark named ${unknown.join(", ")}. Choose from: ${known.join(", ")}.`);

await import("./build.mjs");
for (const name of positionals.length > 0 ? positionals : known) {
  const program = await bundleBench(`bench/${name}.bench.ts`, name);
  const folder = values.profile && resolve(values.profile, name);
  const profiling = folder ? ["--cpu-prof", `--cpu-prof-dir=${folder}`] : [];
  const earlier = folder && existsSync(folder) ? readdirSync(folder) : [];
  console.log(`\n## ${name}\n`);
  const { status } = spawnSync(process.execPath, ["--expose-gc", ...profiling, program], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
  else if (folder) {
    // Node names each file CPU.date.time.process.thread.serial.cpuprofile, and thread 0 is the main one.
    const threads = readdirSync(folder)
      .filter((file) => !earlier.includes(file))
      .map((file) => file.split(".")[4]);
    const main = threads.filter((thread) => thread === "0").length;
    console.log(`Profiles in ${folder}: ${main} of main threads, ${threads.length - main} of workers`);
  }
}
