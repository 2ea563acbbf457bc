// Entry points only: parsers and the queue are loaded when they are first used.

import { resolve } from "node:path";
import type { Supervisor } from "../api/types.js";
import { realPath } from "../config/place.js";
import type { SharedLimit } from "../gateway/session.js";
import type {
  BatchLanding,
  BatchOptions,
  BatchPreview,
  BatchResult,
  BatchWorker,
  LandBatchOptions,
  ResumeBatchOptions,
  WorkerOptions,
} from "./api.js";

export type { BatchCounts } from "../protocol/batch.js";
export type * from "./api.js";

/** Runs one subagent for each row that has no result yet, and writes the output. */
export const runBatch = async (supervisor: Supervisor, options: BatchOptions): Promise<BatchResult> =>
  (await import("./standalone.js")).runBatch(supervisor, options);

/** Carries on the batch that a run is; by default, the latest run. */
export const resumeBatch = async (
  supervisor: Supervisor,
  run?: string,
  options: ResumeBatchOptions = {},
): Promise<BatchResult> => (await import("./standalone.js")).resumeBatch(supervisor, run, options);

/** Merges the patches of a batch's successful rows into the checkout, in the order of the rows. */
export const landBatch = async (
  supervisor: Supervisor,
  run?: string,
  options: LandBatchOptions = {},
): Promise<BatchLanding> => (await import("./land.js")).landBatch(supervisor, run, options);

/** Makes every check that `runBatch` makes on its files, and runs and writes nothing. */
export const previewBatch = async (supervisor: Supervisor, options: BatchOptions): Promise<BatchPreview> =>
  (await import("./standalone.js")).previewBatch(supervisor, options);

/** Runs rows from a queue, `max_threads` at a time. Resolves once it is connected. */
export const startWorker = async (supervisor: Supervisor, options: WorkerOptions): Promise<BatchWorker> =>
  (await import("./queue/worker.js")).startWorker(supervisor, options);

/** A `sharedLimit` for `createSupervisor`, which holds for every process that uses this Redis. */
export const redisRateLimit = async (address: string): Promise<SharedLimit & { close(): void }> =>
  (await import("./queue/rate-limit.js")).redisRateLimit(address);

/** Reads a JSON Schema for a typed answer. Its errors name the file and the line. */
export const readResultSchema = async (file: string): Promise<Record<string, unknown>> =>
  (await import("./input/schema.js")).readSchema(realPath(resolve(file)), file);
