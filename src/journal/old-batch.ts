// Release 0.1.0 tied a batch to its run only by the keys of its rows. Read through this, such a run is a batch like any other.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { BatchCounts } from "../protocol/batch.js";
import type { RecordedEvent, RunEvent } from "../protocol/events.js";

const ROW_KEY = /^host:([\da-f-]{36})-\d+-\d+$/;

/** What cannot be read is left to the batch's own reader, which names the damage. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {}
}

function countsIn(folder: string, rows: number): BatchCounts {
  const lines = orNothing(() => readFileSync(join(folder, "results.jsonl"), "utf8").split("\n")) ?? [];
  const latest = new Map<number, { hasFailed: boolean; wasRefused: boolean }>();
  for (const line of lines.slice(0, -1)) {
    const { row, outcome, error, refused } = orNothing(() => JSON.parse(line)) ?? {};
    if (outcome) latest.set(row, { hasFailed: error !== undefined || outcome === "partial", wasRefused: !!refused });
  }
  const results = [...latest.values()];
  const failed = results.filter(({ hasFailed }) => hasFailed).length;
  const refused = results.filter(({ wasRefused }) => wasRefused).length;
  return { rows, succeeded: latest.size - failed, failed, left: rows - latest.size, refused, unsupported: 0 };
}

function eventsOf(batches: string, id: string): RecordedEvent[] {
  for (const name of orNothing(() => readdirSync(batches)) ?? []) {
    const folder = join(batches, name);
    const manifest = orNothing(() => JSON.parse(readFileSync(join(folder, "batch.json"), "utf8")));
    if (manifest?.id !== id) continue;
    const { agent, task, out, schema, rows } = manifest;
    return [
      { type: "batch_started", command: { agent, task, out, schema } },
      { type: "batch_progress", counts: countsIn(folder, rows) },
    ];
  }
  return [];
}

/** Give it a journal's events in order. It returns those that the journal lacks before each. */
export function missingBatchEvents(batches: string): (event: RunEvent) => RunEvent[] | undefined {
  let hasBegun = false;
  return (event) => {
    if (hasBegun) return;
    hasBegun = event.type === "turn_started" || event.type === "batch_started" || event.type === "agent_queued";
    const id = event.type === "agent_queued" && ROW_KEY.exec(event.key ?? "")?.[1];
    if (!id) return;
    // Such a journal's events are numbered by their offsets, so there is room between them.
    return eventsOf(batches, id).map((body, index) => ({ ...body, at: event.at, seq: event.seq - 2 + index }));
  };
}
