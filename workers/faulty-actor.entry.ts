// The actor, with faults on cue: for stress runs and for tests of supervision.
import type { MessagePort } from "node:worker_threads";
import { act as actNormally } from "./actor.js";
import { step } from "./step.js";

function misbehave(cue: string): void {
  if (cue === "FAULT:throw") throw new Error("The actor was told to crash.");
  if (cue === "FAULT:spin") for (;;);
  // Small steps, because one huge allocation past the limit would abort the whole process.
  if (cue === "FAULT:heap") for (const hoard: number[][] = []; ; ) hoard.push(new Array(10_000).fill(hoard.length));
}

export const act = (port: MessagePort): Promise<void> =>
  actNormally(port, (state, input) => {
    const taken = step(state, input);
    if (taken.next.kind === "offer") misbehave(taken.next.text);
    return taken;
  });
