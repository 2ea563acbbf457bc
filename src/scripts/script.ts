import { createHash } from "node:crypto";
import { Condition, onAbort } from "../base/async.js";
import type { ToolResult } from "../protocol/events.js";
import type { Order, Settled } from "../protocol/script.js";
import type { ToolContext } from "../tools/tool.js";
import { ScriptCalls } from "./calls.js";
import type { ScriptProcess } from "./processes.js";
import type { RunWatch } from "./replay.js";
import { type CallEnd, partOf, pastOf } from "./replay.js";
import { ScriptReports } from "./reports.js";

const STUCK = "It waits for a promise that nothing can settle. Only tool calls can be waited for.";

/** A script may pass on what a subagent wrote, which must not pass for Retinue's own words. */
const quoteSystemLines = (text: string): string => text.replace(/^(?=[^\S\r\n]*\[Retinue\])/gim, "> ");

/**
 * One run of a script. It gets its results one at a time, in the journal's order and with the journal's times, and its
 * random numbers are seeded. So when it runs again it makes the same calls, and the journal answers those that ended.
 */
export class ScriptRun {
  readonly #calls: ScriptCalls;
  readonly #reports: ScriptReports;
  readonly #logs: string[] = [];
  #returned: string | undefined;
  #failure: Required<Pick<ToolResult, "error" | "text">> | undefined;

  constructor(
    private readonly child: ScriptProcess,
    private readonly context: ToolContext,
    private readonly watch: RunWatch,
  ) {
    this.#calls = new ScriptCalls(context);
    this.#reports = new ScriptReports(watch.run);
  }

  async run(code: string): Promise<ToolResult> {
    const { caller, key, signal } = this.context;
    signal.throwIfAborted();
    const past = pastOf(key, this.watch.recordOf(caller.id, key));
    const digest = createHash("sha256").update(`${caller.owner.run}/${caller.owner.agent}/${key}`).digest();
    const seed = [0, 4, 8, 12].map((offset) => digest.readInt32LE(offset));
    const arrivals: CallEnd[] = [];
    const changed = new Condition();
    const stopWatching = this.watch.run.on((event) => {
      const part = event.type === "tool_ended" && event.agent === caller.id && partOf(key, event);
      if (!part) return;
      arrivals.push({ part, at: event.at });
      changed.notify();
    });
    const stopListening = onAbort(signal, () => void this.child.kill());
    try {
      await this.#order({ type: "start", code, seed, now: past.startedAt });
      for (const arrival of past.arrivals) await this.#deliver(arrival);
      // Whatever became of the script, calls at work are left to end: half a command is worse than a whole one.
      for (this.#startCalls(); this.#calls.size > 0; this.#startCalls()) {
        await changed.until(() => arrivals.length > 0, signal);
        signal.throwIfAborted();
        await this.#deliver(arrivals.shift() as CallEnd);
      }
      return this.#result();
    } finally {
      stopWatching();
      stopListening();
    }
  }

  #startCalls(): void {
    if (this.#failure) this.#calls.dropUnstarted();
    else this.#calls.start();
  }

  async #deliver({ part, at }: CallEnd): Promise<void> {
    const ended = await this.#calls.take(part);
    if (!ended) return;
    const { text, error } = ended.result;
    const value = error ? undefined : this.#reports.read(ended.call.tool, text);
    await this.#settle(ended.call.id, at, { text, error, value });
  }

  async #settle(id: number, now: number, settled: Settled): Promise<void> {
    if (!this.#failure) await this.#order({ type: "settle", id, now, settled });
  }

  async #order(order: Order): Promise<void> {
    const notes = await this.child.order(order);
    this.context.signal.throwIfAborted();
    const refusals: [id: number, refusal: ToolResult][] = [];
    for (const note of notes) {
      if (note.type === "log") this.#logs.push(note.text);
      else if (note.type === "returned") this.#returned = note.text;
      else if (note.type === "threw") this.#failure ??= { error: "script_failed", text: note.text };
      else if (note.type === "limit") this.#failure ??= { error: "script_stopped", text: note.text };
      else if (note.type === "call") {
        const refusal = this.#calls.add(note);
        if (refusal) refusals.push([note.id, refusal]);
      }
    }
    for (const [id, refusal] of refusals) await this.#settle(id, 0, refusal);
  }

  #result(): ToolResult {
    if (this.#returned === undefined) this.#failure ??= { error: "script_stopped", text: STUCK };
    const failure = this.#failure;
    const verb = failure?.error === "script_failed" ? "failed" : "was stopped";
    const outcome = failure ? `Error: The script ${verb}. ${failure.text}` : this.#returned;
    const logs = this.#logs.length > 0 && `Logs:\n${this.#logs.join("\n")}`;
    const own = [outcome || "The script returned nothing.", logs].filter(Boolean).join("\n\n");
    return {
      error: failure?.error,
      text: [...this.#reports.notes(Boolean(failure)), quoteSystemLines(own)].join("\n"),
    };
  }
}
