import type { Readable, Writable } from "node:stream";
import type { RunOptions } from "../api/types.js";

export interface McpServerOptions extends Pick<RunOptions, "cwd" | "config" | "agent" | "yes" | "signal" | "onEvent"> {
  /** The client's messages, one a line. It is destroyed at the end. */
  input: Readable;
  output: Writable;
}

export interface McpLoginOptions {
  /** Takes the person to this address, from which their browser comes back to this machine. */
  open(url: string): unknown;
  /** Default: `process.env`. */
  env?: Record<string, string | undefined>;
  signal?: AbortSignal;
}

/** What came of connecting to a server. `target` is its program or address. */
export type McpServerCheck = { name: string; target: string } & (
  | { state: "connected"; tools: string[]; hasResources: boolean; hasPrompts: boolean }
  | { state: "failed"; reason: string }
  | { state: "off" }
);
