import type { Threads } from "../actor/pool.js";
import type { Extension } from "../api/extension.js";
import type { Environment } from "../config/settings.js";
import type { Gateway } from "../gateway/gateway.js";
import type { Admission } from "../team/admission.js";
import type { Tool } from "../tools/tool.js";

/** What all of a supervisor's runs share. */
export interface Services {
  env: Environment;
  userFiles: boolean;
  threads: Threads;
  gateway: Gateway;
  subagentSlots: Admission;
  /** Leads have capacity of their own, so a waiting lead never starves its subagents. */
  leadSlots: Admission;
  /** The built-in tools, the host's, and those that extensions give every role. */
  tools: readonly Tool[];
  extensions: readonly Extension[];
}
