import { waits } from "../exec/waits.js";

/** Calls `look` from time to time, until the returned function is called. */
export function repeat(look: (isOver: () => boolean) => Promise<void>): () => void {
  let isOver = false;
  const turn = async () => {
    const start = performance.now();
    await look(() => isOver).catch(() => {});
    // A tree that is not watched has to be swept.
    if (!isOver) timer = setTimeout(turn, Math.max(waits.lookMs, 20 * (performance.now() - start))).unref();
  };
  let timer = setTimeout(turn, waits.lookMs).unref();
  return () => {
    isOver = true;
    clearTimeout(timer);
  };
}
