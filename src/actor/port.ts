import type { MessagePort } from "node:worker_threads";
import { expose } from "comlink";
import { type ActorPort, PORT_METHODS } from "../protocol/actor.js";
import { endpointOf } from "../protocol/endpoint.js";

/** comlink follows any property path and can mint further ports, so only plain calls of the known methods get through. */
function isPlainCall({ type, path, argumentList }: Record<string, unknown>): boolean {
  return (
    type === "APPLY" &&
    Array.isArray(path) &&
    path.length === 1 &&
    PORT_METHODS.includes(path[0]) &&
    Array.isArray(argumentList) &&
    argumentList.every((argument) => argument?.type === "RAW")
  );
}

/** Answers an actor's calls on `port`. */
export function serve(methods: ActorPort, port: MessagePort): void {
  expose(
    methods,
    endpointOf(port, (data) => isPlainCall(data ?? {})),
  );
}
