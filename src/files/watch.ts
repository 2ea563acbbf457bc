// File-system events, and how to tell that some were lost. Linux only: elsewhere a tree is swept instead.
import { type FSWatcher, readFileSync, watch } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { onDisk } from "./disk.js";

/** All watches of a process share one queue in the kernel, and Node does not report its overflow. */
const queue = { total: 0, drainedAt: 0, overflows: 0, safeLength: 0 };

function countEvent(): void {
  if (++queue.total - queue.drainedAt < queue.safeLength) return;
  queue.drainedAt = queue.total;
  queue.overflows++;
}

/** Rises whenever events may have been lost. */
export const overflows = (): number => queue.overflows;

/** Hears the name of each entry that changes, or none if it cannot be told. Returns what stops it. Throws if it cannot watch. */
export function watchFolder(path: string, listener: (name: string | undefined, isRename: boolean) => void): () => void {
  // Half, since events for a watch that has been closed take room and never arrive.
  queue.safeLength ||= Number(readFileSync("/proc/sys/fs/inotify/max_queued_events", "latin1")) / 2;
  const watcher: FSWatcher = watch(onDisk(path), { persistent: false }, (type, name) => {
    countEvent();
    listener(!name || name.includes("\ufffd") ? undefined : name, type === "rename");
  });
  watcher.on("error", () => queue.overflows++);
  return () => {
    countEvent();
    watcher.close();
  };
}

/**
 * Resolves once the events of all that has happened so far have been heard. The kernel queues an event before the
 * call that caused it returns, and between two immediates the event loop empties the queue.
 */
export async function eventsHeard(): Promise<void> {
  await setImmediate();
  const counted = queue.total;
  await setImmediate();
  queue.drainedAt = Math.max(queue.drainedAt, counted);
}
