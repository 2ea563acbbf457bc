import type { HookEvent, HookFunction } from "../api/hooks.js";
import type { HookBlock } from "../config/hook-blocks.js";

export type HookAction =
  | { kind: "command"; command: string; outside: boolean }
  | { kind: "http"; url: string; headers: Record<string, string>; variables: string[] }
  | { kind: "function"; run: HookFunction }
  /** A guard that is not run. `why` completes "which …". */
  | { kind: "held"; why: string };

/** One handler of one event. */
export interface Hook {
  event: HookEvent;
  /** The event as its own tool spells it. */
  ownEvent: string;
  block: HookBlock;
  line?: number;
  /** Whether its matcher fits any of the names that a tool, an agent or a cause goes by. */
  matches(names: string[]): boolean;
  /** A permission rule that the call must fit as well. */
  condition?: string;
  action: HookAction;
  timeoutMs: number;
  /** Nothing waits for it, so it blocks nothing. */
  isAsync: boolean;
  /** Any failure blocks. */
  failsClosed: boolean;
}

/** For "the hook …". A command may hold a key, so only its place is given. */
export const placeOf = ({ block, line }: Hook): string => `in ${block.path}${line ? `:${line}` : ""}`;
