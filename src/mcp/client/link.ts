import type { Transport } from "@modelcontextprotocol/client";

/** The way to one running server. */
export interface Link {
  transport: Transport;
  /** Resolves once nothing of it is left. The server has `graceMs` to tidy up. */
  end(graceMs: number): Promise<void>;
  /** The last that the server wrote to its standard error. */
  stderrTail?(): string;
}

/** What a link tells its connection. */
export interface LinkListener {
  /** `strayLines` are among the bytes, and are no messages. */
  heard(bytes: number, strayLines?: number): void;
  /** `what` completes "The server …". */
  lost(what: string): void;
}
