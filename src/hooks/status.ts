// The lines of `retinue status` about hooks.
import type { HookBlock } from "../config/hook-blocks.js";
import { WAITING } from "../config/imports/gate.js";
import type { StatusEntry } from "../protocol/status.js";
import { readBlock } from "./read.js";

/** The events for which a file has hooks that run, or will once it is trusted. */
export function inUse(block: HookBlock): StatusEntry[] {
  const { hooks } = readBlock({ ...block, trusted: true });
  const events = new Set(hooks.flatMap(({ action, ownEvent }) => (action.kind === "held" ? [] : ownEvent)));
  const notLoaded = block.trusted ? undefined : WAITING[block.scope];
  return events.size > 0 ? [{ kind: "hook", name: [...events].join(", "), path: block.path, notLoaded }] : [];
}

export const problemsOf = (block: HookBlock): StatusEntry[] =>
  readBlock(block).problems.map(({ event, message, ...where }) => ({
    kind: "hook",
    name: event,
    ...where,
    notLoaded: message,
  }));
