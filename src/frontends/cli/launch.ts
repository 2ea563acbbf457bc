#!/usr/bin/env node
// Compiling is a third of a short `retinue run`, and of the wait for a conversation's prompt. So each has a CommonJS
// bundle of its own, for which V8 can keep the compiled code on every supported Node.

import { opensConversation } from "./conversation-arguments.js";

/** Set by the build: it changes whenever a bundle does. */
declare const BUNDLES_HASH: string;

// Importing these as modules would evaluate every one of their lazy exports.
const fs = process.getBuiltinModule("node:fs");
const { join } = process.getBuiltinModule("node:path");

const args = process.argv.slice(2);

function runFromCache(command: string): void {
  const { RETINUE_HOME, HOME = process.getBuiltinModule("node:os").homedir() } = process.env;
  const folder = join(RETINUE_HOME?.startsWith("/") ? RETINUE_HOME : join(HOME, ".retinue"), "compiled", command);
  const cache = join(folder, `${BUNDLES_HASH}-${process.version}`);
  const filename = join(import.meta.dirname, `workers/${command}.js`);
  const cachedData = ifPossible(() => fs.readFileSync(cache));
  const { Script } = process.getBuiltinModule("node:vm");
  const script = new Script(fs.readFileSync(filename, "latin1"), { filename, cachedData });
  if (!cachedData && !args.some((arg) => /^(--help|-h|--version)$/.test(arg))) {
    // After a whole run, the cache also holds the functions that were compiled on the way.
    process.once("exit", (code) => code === 0 && ifPossible(() => save(script.createCachedData(), folder, cache)));
  }
  const { createRequire } = process.getBuiltinModule("node:module");
  script.runInThisContext()(createRequire(filename), join(filename, ".."), import.meta.url);
}

function save(compiled: Buffer, folder: string, cache: string): void {
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  fs.writeFileSync(`${cache}.${process.pid}`, compiled, { flush: true });
  fs.renameSync(`${cache}.${process.pid}`, cache);
}

/** Without a cache, a start is only slower. */
function ifPossible<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {}
}

if (args[0] === "run") runFromCache("run");
else if (opensConversation(args)) runFromCache("interactive");
else {
  // These run for long, and V8 would let garbage pile up to four times what is live. Any flag slows a thread's start.
  if (["batch", "worker", "stress"].includes(args[0] ?? "")) {
    process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=30");
  }
  await import("./main.js");
}
