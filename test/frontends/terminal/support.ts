import { callsAll } from "../../../src/testing/index.js";
import { delegation } from "../../support/harness.js";
import { has } from "../../support/programs.js";

export const noTmux = !has("tmux");
export const noShell = !has("tmux", "bwrap");

/** Options for a conversation in which every command, and editing b.ts, needs approval. */
export const asking = (files = {}) => ({
  files,
  homeFiles: { ".retinue/config.toml": '[permission]\nedit = { "b.ts" = "ask" }\nbash = "ask"\n' },
});

/** A step that delegates once for each `[role, task]`. */
export const delegatesAll = (...tasks) => callsAll(...tasks.map(([role, task]) => delegation(role, task)));

export const count = (text, part) => text.split(part).length - 1;
