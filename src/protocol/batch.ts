/** What a batch's run needs to start again. Paths are absolute. */
export interface BatchCommand {
  /** Release 0.1.0 kept only the rows. */
  file?: string;
  agent: string;
  task: string;
  out: string;
  schema?: Record<string, unknown>;
  check?: string;
  encoding?: string;
  /** Whether the output gets a byte order mark. */
  isMarked?: boolean;
  retryFailed?: boolean;
  /** Workers run its rows. The queue's address may hold a password, so it is not kept. */
  isQueued?: boolean;
}

export interface BatchCounts {
  rows: number;
  succeeded: number;
  /** With those that are only partly done. */
  failed: number;
  /** Rows with no result yet, and failures that are yet to be tried again. */
  left: number;
  /** Rows in which a tool call was refused. */
  refused: number;
  /** Those of `succeeded` that say something which the record does not bear out. */
  unsupported: number;
}
