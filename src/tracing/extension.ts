import type { Extension } from "../api/extension.js";
import type { Run } from "../api/types.js";
import type { RunSpans } from "./spans.js";

/** Where every copy of `@opentelemetry/api` keeps what the host has registered. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

const hasProvider = (): boolean => Boolean((globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace);

export function tracingExtension(): Extension {
  const traced = new WeakMap<Run, RunSpans>();
  return {
    async opened(run) {
      if (!hasProvider()) return;
      const { RunSpans } = await import("./spans.js");
      traced.set(run, new RunSpans(run));
    },
    closed(run) {
      const spans = traced.get(run);
      // A run whose journal cannot be written has no last event.
      if (spans) run.close().catch((error) => spans.abandon(error.code));
    },
  };
}
