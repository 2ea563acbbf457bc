import type { Readable, Writable } from "node:stream";
import type { RunOptions } from "../api/types.js";

export interface McpServerOptions extends Pick<RunOptions, "cwd" | "config" | "agent" | "yes" | "signal" | "onEvent"> {
  /** The client's messages, one a line. It is destroyed at the end. */
  input: Readable;
  output: Writable;
}
