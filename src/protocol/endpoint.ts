import type { MessagePort } from "node:worker_threads";
import type { Endpoint } from "comlink";

/** A port as comlink wants it, passing on only the messages that `accepts` lets through. */
export function endpointOf(port: MessagePort, accepts = (_data: Record<string, unknown>): boolean => true): Endpoint {
  return {
    postMessage: (message: unknown) => port.postMessage(message),
    // `on` hands over the bare message, which spares building a MessageEvent for each.
    addEventListener: (_type, listener) =>
      port.on("message", (data) => {
        if (accepts(data)) (listener as (event: unknown) => void)({ data });
      }),
    removeEventListener: () => {},
  };
}
