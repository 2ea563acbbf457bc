import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { callsAll } from "../../../src/testing/index.js";
import { folder } from "../../support/files.js";
import { delegation } from "../../support/harness.js";
import { has } from "../../support/programs.js";

export const noTmux = !has("tmux");
export const noShell = !has("tmux", "bwrap");

const preloading = (code) => ({ NODE_OPTIONS: `--require ${join(folder({ "preload.cjs": code }), "preload.cjs")}` });

/** Variables with which a request takes keys after a tenth of its usual waits. */
export const shortWaits = () =>
  preloading(`const plain = setTimeout;
    setTimeout = (fire, ms, ...rest) => plain(fire, ms === 500 || ms === 1000 ? ms / 10 : ms, ...rest);`);

/** Options for a conversation in which every command, and editing b.ts, needs approval. */
export const asking = (files = {}) => ({
  files,
  env: shortWaits(),
  homeFiles: { ".retinue/config.toml": '[permission]\nedit = { "b.ts" = "ask" }\nbash = "ask"\n' },
});

/** A step that delegates once for each `[role, task]`. */
export const delegatesAll = (...tasks) => callsAll(...tasks.map(([role, task]) => delegation(role, task)));

export const count = (text, part) => text.split(part).length - 1;

/** With `env`, the CLI stands still, as on a busy machine, once it has first read or written `text`. */
export function stallingAt(text) {
  const preload = `let isDone = false;
    const stall = (seen) => isDone || !String(seen).includes(${JSON.stringify(text)}) || (isDone = process.kill(process.pid, "SIGSTOP"));
    for (const [stream, method, at] of [[process.stdout, "write", 0], [process.stdin, "emit", 1]]) {
      const plain = stream[method];
      stream[method] = (...args) => [plain.apply(stream, args), stall(args[at])][0];
    }`;
  return {
    env: preloading(preload),
    /** It goes on `ms` after `work`. */
    async during(term, ms, work) {
      const [pid] = term.children();
      await expect.poll(() => readFileSync(`/proc/${pid}/status`, "utf8")).toContain("(stopped)");
      await work();
      await sleep(ms);
      process.kill(pid, "SIGCONT");
    },
  };
}

export const UNCONFIGURED = { OPENAI_BASE_URL: undefined, OPENAI_API_KEY: undefined, RETINUE_MODEL: undefined };
