import type { Notice } from "./events.js";

export const STATUS_KINDS = [
  "settings",
  "instructions",
  "restriction",
  "agent",
  "skill",
  "command",
  "hook",
  "mcp",
  "plugin",
] as const;

/** One thing of a person's set-up that Retinue found. */
export interface StatusEntry {
  kind: (typeof STATUS_KINDS)[number];
  name: string;
  /** Where it comes from. */
  path?: string;
  line?: number;
  /** Why it is not in force, and the remedy. Absent when it is. */
  notLoaded?: string;
  /** It is broken and may hold a restriction, so no run starts. */
  stopsRuns?: true;
  /** A few more words, such as when it applies. */
  detail?: string;
}

export interface SetupStatus {
  entries: StatusEntry[];
  /** Files and parts of files that could not be used as they are written. */
  notices: Notice[];
}
