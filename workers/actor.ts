import type { MessagePort } from "node:worker_threads";
import { wrap } from "comlink";
import type { ActorPort } from "../src/protocol/actor.js";
import { endpointOf } from "../src/protocol/endpoint.js";
import { type ActorState, step } from "./step.js";

/** One task of the thread pool: it takes the steps of the actor that holds the thread, until none does. */
export async function act(port: MessagePort, takeStep = step): Promise<void> {
  // Each use of a comlink property makes a proxy, so take them once.
  const { start, perform } = wrap<ActorPort<ActorState>>(endpointOf(port));
  try {
    for (let given = await start(); given; ) given = await perform(takeStep(given.state, given.input));
  } finally {
    // comlink keeps the port until its proxies are finalised.
    port.removeAllListeners("message").close();
  }
}
