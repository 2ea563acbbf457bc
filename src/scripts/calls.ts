import { createHash } from "node:crypto";
import { oneLine } from "../base/text.js";
import { DELEGATE, SUBMIT_REPORT } from "../protocol/actor.js";
import type { ToolResult } from "../protocol/events.js";
import { type Note, SCRIPT_LIMITS } from "../protocol/script.js";
import type { ToolContext } from "../tools/tool.js";
import { RUN_SCRIPT } from "./replay.js";

export interface ScriptCall extends Extract<Note, { type: "call" }> {
  /** Set once the broker has it. */
  result?: Promise<ToolResult>;
}

const BARRED = new Set([RUN_SCRIPT, SUBMIT_REPORT]);

/** The calls that a script has made and has no result of yet, by their keys. */
export class ScriptCalls {
  readonly #open = new Map<string, ScriptCall>();
  readonly #occurrences = new Map<string, number>();
  readonly #unstarted = { delegations: new Set<string>(), others: new Set<string>() };
  #othersAtWork = 0;

  constructor(private readonly context: ToolContext) {}

  get size(): number {
    return this.#open.size;
  }

  /** Returns a refusal for a call that no script may make. */
  add(call: ScriptCall): ToolResult | undefined {
    const { tool, json } = call;
    if (BARRED.has(tool)) return { error: "refused", text: `A script cannot call ${tool}. Call it yourself.` };
    const hash = createHash("sha256").update(`${tool}\0${json}`).digest("hex").slice(0, 16);
    const occurrence = (this.#occurrences.get(hash) ?? 0) + 1;
    this.#occurrences.set(hash, occurrence);
    const part = `${oneLine(tool, 64)}.${hash}.${occurrence}`;
    this.#open.set(part, call);
    this.#unstarted[tool === DELEGATE ? "delegations" : "others"].add(part);
  }

  /** Hands the broker as many as may be at work at once. */
  start(): void {
    const { delegations, others } = this.#unstarted;
    for (const part of delegations) this.#start(part);
    for (const part of others) {
      if (this.#othersAtWork >= SCRIPT_LIMITS.callsAtWork) break;
      this.#start(part);
    }
  }

  dropUnstarted(): void {
    for (const parts of Object.values(this.#unstarted)) {
      for (const part of parts) this.#open.delete(part);
      parts.clear();
    }
  }

  /** Closes a call that has ended. The broker answers one that ended in an earlier run from the journal. */
  async take(part: string): Promise<{ call: ScriptCall; result: ToolResult } | undefined> {
    const call = this.#open.get(part);
    if (!call) return;
    const result = await (call.result ?? this.#start(part));
    this.#open.delete(part);
    if (call.tool !== DELEGATE) this.#othersAtWork--;
    return { call, result };
  }

  #start(part: string): Promise<ToolResult> {
    const call = this.#open.get(part) as ScriptCall;
    this.#unstarted.delegations.delete(part);
    if (this.#unstarted.others.delete(part)) this.#othersAtWork++;
    call.result = this.context.call(part, call.tool, JSON.parse(call.json));
    return call.result;
  }
}
