import type { MessagePort } from "node:worker_threads";
import { expose } from "comlink";
import { HOST_METHODS, type Host } from "../protocol/actor.js";
import { endpointOf } from "../protocol/endpoint.js";

/** comlink follows any property path and can mint further ports, so only plain calls of the known methods get through. */
function isPlainCall({ type, path, argumentList }: Record<string, unknown>): boolean {
  return (
    type === "APPLY" &&
    Array.isArray(path) &&
    path.length === 1 &&
    HOST_METHODS.includes(path[0]) &&
    Array.isArray(argumentList) &&
    argumentList.every((argument) => argument?.type === "RAW")
  );
}

/** Answers an actor's calls on `port`. Returns the function that revokes it. */
export function serve(host: Host, port: MessagePort): () => void {
  let revoked = false;
  const endpoint = endpointOf(port, (data) => !revoked && isPlainCall(data ?? {}));
  expose(host, { ...endpoint, postMessage: (message) => revoked || port.postMessage(message) });
  return () => {
    revoked = true;
  };
}
