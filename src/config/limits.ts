import type { AgentsSettings, ToolsSettings } from "./settings.js";

export interface Range {
  min: number;
  max: number;
  whole?: boolean;
}

/** A timer cannot wait much longer than this. */
export const SECONDS: Range = { min: 0.001, max: 2_000_000 };
export const COUNT: Range = { min: 1, max: Number.MAX_SAFE_INTEGER, whole: true };

export const AGENT_DEFAULTS: AgentsSettings = {
  enabled: true,
  builtin: true,
  max_threads: 6,
  max_depth: 1,
  job_max_runtime_seconds: 1800,
  max_turns: 200,
  lead_max_turns: 1000,
  stall_seconds: 300,
  grace_seconds: 1,
  heap_mb: 512,
  worker_threads: 8,
};

export const AGENT_RANGES = {
  max_threads: { ...COUNT, max: 1024 },
  max_depth: { min: 0, max: 1, whole: true },
  job_max_runtime_seconds: SECONDS,
  max_turns: COUNT,
  lead_max_turns: COUNT,
  stall_seconds: SECONDS,
  grace_seconds: { min: 0, max: 600 },
  heap_mb: { min: 16, max: 65_536, whole: true },
  worker_threads: { ...COUNT, max: 2048 },
} satisfies Record<string, Range>;

export const TOOL_DEFAULTS: ToolsSettings = { command_timeout_seconds: 300, max_result_bytes: 32_768 };

export const TOOL_RANGES = {
  command_timeout_seconds: SECONDS,
  // Every message to an actor must stay small beside its heap.
  max_result_bytes: { min: 256, max: 2_097_152, whole: true },
} satisfies Record<string, Range>;

export const SANDBOX_MODES = ["read-only", "workspace-write", "danger-full-access"] as const;
