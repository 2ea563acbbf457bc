import type { MessagePort } from "node:worker_threads";
import { wrap } from "comlink";
import type { ActorPort, Exit, Input, Parked } from "../src/protocol/actor.js";
import { endpointOf } from "../src/protocol/endpoint.js";
import { type ActorState, step } from "./step.js";

export interface ActorTask {
  port: MessagePort;
  /** Set for an actor that was parked: its state, and what it was waiting for. */
  waking?: Parked<ActorState> & { input: Input };
}

/** One task of the thread pool: an actor takes steps until it ends or is told to leave the thread. */
export async function act({ port, waking }: ActorTask, takeStep = step): Promise<Exit<ActorState>> {
  const supervisor = wrap<ActorPort>(endpointOf(port));
  // Each use of a comlink property makes a proxy, so take it once.
  const { perform } = supervisor;
  try {
    let state = waking?.state;
    let input = waking?.input ?? (await supervisor.start());
    while (input) {
      const taken = takeStep(state, input);
      if (taken.next.kind === "end") return { ending: taken.next.ending };
      state = taken.state;
      // That spares a call that could only be answered with "leave".
      if (input.isSharing && taken.next.kind === "ask") return { state, effect: taken.next };
      input = await perform(taken.next);
    }
    return { state };
  } finally {
    // comlink keeps the port until its proxies are finalised.
    port.removeAllListeners("message").close();
  }
}
