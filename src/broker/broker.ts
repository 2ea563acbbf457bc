import { onAbort, sharedController, unlessAborted } from "../base/async.js";
import { now } from "../base/clock.js";
import { messageOf, Refused, RetinueError } from "../base/errors.js";
import { shownPath } from "../base/paths.js";
import { clip } from "../base/text.js";
import type { Recorder } from "../journal/recorder.js";
import { SUBMIT_REPORT } from "../protocol/actor.js";
import type { Access, Facts } from "../protocol/calls.js";
import type { ToolResult } from "../protocol/events.js";
import { argumentsFor } from "../tools/arguments.js";
import { type Caller, type Tool, type ToolContext, ToolError } from "../tools/tool.js";
import { throughHooks } from "./hooks.js";
import { type Judged, withToolName } from "./judge.js";
import { OutputStream } from "./output-stream.js";
import { type PendingCall, PolicyDenial, permit } from "./permit.js";
import type { Requests } from "./requests.js";

/** What one actor may call. */
export interface Grant {
  caller: Caller;
  /** Throws a `ToolError` for a tool that the agent does not have. */
  toolNamed(name: string): Tool;
  /** Hears of each call that was allowed and has run, before its result is recorded. */
  workedOn?(accesses: readonly Access[], facts?: Facts): Promise<void>;
  /** By key, the results that the journal holds already. */
  recorded: ReadonlyMap<string, ToolResult>;
}

interface ActiveCall {
  key: string;
  name: string;
  json: string;
  /** Why it cannot be made, if that is known beforehand. */
  fault?: ToolError;
  signal: AbortSignal;
  tool?: Tool;
  subject?: string;
  /** The file that it reads or edits. */
  file?: string;
  facts?: Facts;
  /** A hook has a deadline of its own. */
  isInHook?: boolean;
  /** Set once the tool runs, if the agent has hooks. */
  afterHooks?(result: ToolResult): Promise<string>;
}

const REFUSALS = new Set(["refused", "depth_limit"]);
const NEVER = new AbortController().signal;
const DEFAULT_REMEDY = "Ask for a smaller part to see the rest.";

function merged(earlier: Facts | undefined, later: Facts): Facts {
  if (!earlier) return later;
  const all: Record<string, unknown> = { ...earlier };
  for (const [name, value] of Object.entries(later)) {
    const before = all[name];
    all[name] = Array.isArray(before) && Array.isArray(value) ? [...before, ...value] : (value ?? before);
  }
  return all;
}

/** The one path of a tool call: check, judge, ask, journal, run, redact, cut, journal. */
export class Broker {
  readonly #controller = sharedController();
  readonly #atWork = new Map<Promise<unknown>, ActiveCall>();
  #lastEffect: Promise<unknown> | undefined;

  constructor(
    private readonly grant: Grant,
    private readonly recorder: Recorder,
    private readonly requests: Pick<Requests, "ask">,
  ) {}

  /** Whether a call is at work that has its own deadline or waits for others. */
  get isWaiting(): boolean {
    return [...this.#atWork.values()].some(({ tool, isInHook }) => tool?.waits || isInHook);
  }

  /** Never rejects: a failure is a result. A report can still be handed in after `revoke`. */
  call(key: string, name: string, json: string, fault?: ToolError): Promise<ToolResult> {
    const call: ActiveCall = {
      key,
      name,
      json,
      fault,
      signal: name === SUBMIT_REPORT ? NEVER : this.#controller.signal,
    };
    const result = this.#track(call, this.#lastEffect);
    // A turn's calls run at once, but none overtakes an earlier one with side effects: "edit, then test" means that.
    if (call.tool?.sideEffects) this.#lastEffect = result;
    return result;
  }

  /** Ends the calls at work and refuses further ones. Resolves once their commands are gone. */
  async revoke(): Promise<void> {
    this.#controller.abort(REVOKED);
    while (this.#atWork.size > 0) await Promise.all(this.#atWork.keys());
  }

  #track(call: ActiveCall, after?: Promise<unknown>): Promise<ToolResult> {
    const recorded = this.grant.recorded.get(call.key);
    if (recorded) return Promise.resolve(recorded);
    const result: Promise<ToolResult> = this.#settle(call, after).finally(() => this.#atWork.delete(result));
    this.#atWork.set(result, call);
    return result;
  }

  async #settle(call: ActiveCall, after: Promise<unknown> | undefined): Promise<ToolResult> {
    const { caller } = this.grant;
    const startedAt = now();
    let result: ToolResult;
    try {
      if (call.fault) throw call.fault;
      call.tool = this.grant.toolNamed(call.name);
      if (after) await after;
      result = await this.#attempt(call, call.tool);
    } catch (error) {
      result = this.#failure(call, error);
    }
    try {
      const redacted = await caller.workspace.secrets.redact(
        caller.scope.temp?.shown(result.text) ?? result.text,
        caller,
        caller.env,
        call.file,
      );
      const text = call.afterHooks ? await call.afterHooks({ ...result, text: redacted }) : redacted;
      const remedy = result.rest ?? call.tool?.whenCut ?? DEFAULT_REMEDY;
      result.text = clip(text, caller.config.tools.max_result_bytes, remedy);
    } catch (error) {
      result = {
        error: "failed",
        text: `The result is withheld, as it could not be checked for secrets: ${messageOf(error)}`,
      };
    }
    // With no result on record, a resumed run makes the call again.
    const toBeResumed =
      call.signal.aborted && (call.tool?.resumable || (result.error === "interrupted" && !call.facts));
    if (!toBeResumed) {
      const { key, name, facts } = call;
      const ms = now() - startedAt;
      this.recorder.record({ type: "tool_ended", agent: caller.id, call: key, tool: name, ms, facts, ...result });
    }
    return result;
  }

  async #attempt(call: ActiveCall, tool: Tool): Promise<ToolResult> {
    const { caller } = this.grant;
    const { key, signal } = call;
    signal.throwIfAborted();
    const given = await argumentsFor(tool, call.json);
    const asked = { key, tool: tool.name, args: given, accesses: await tool.access(given, caller), signal };
    const hooked = caller.hooks && (await throughHooks(await caller.hooks, asked, tool, caller, call));
    const { args, accesses } = hooked ?? asked;
    const named = accesses[0]?.subject ?? "";
    const subject = shownPath(caller.scope.root, caller.scope.temp?.shown(named) ?? named);
    call.subject = subject;
    const pending = { key, caller, tool, args, signal, beforeAsking: hooked?.beforeAsking };
    if (/^(read|edit)$/.test(accesses[0]?.key ?? "")) call.file = named;
    const verdicts = await permit(pending, withToolName(tool.name, accesses).concat(hooked?.asks ?? []), this.requests);
    signal.throwIfAborted();
    const repeatable = !tool.sideEffects || tool.resumable === true;
    this.recorder.record({
      type: "tool_started",
      agent: caller.id,
      call: key,
      tool: tool.name,
      subject,
      verdicts,
      repeatable,
    });
    if (!repeatable) {
      await this.recorder.sync();
      signal.throwIfAborted();
    }
    call.afterHooks = hooked?.after;
    const result = await this.#run(call, pending, verdicts.slice(0, accesses.length));
    if (!signal.aborted) await this.grant.workedOn?.(accesses, call.facts);
    return result;
  }

  async #run(call: ActiveCall, pending: PendingCall, verdicts: Judged[]): Promise<ToolResult> {
    const { caller, tool, args, signal } = pending;
    const { key } = call;
    /** The calls that a script makes end with it. */
    let nested: { controller: AbortController; stopListening(): void } | undefined;
    let stream: OutputStream | undefined;
    let hasEnded = false;
    const context: ToolContext = {
      caller,
      key,
      signal,
      verdicts,
      observe: (facts) => {
        const changed = facts.changed?.filter((path) => !caller.scope.temp?.holds(path));
        call.facts = merged(call.facts, changed ? { ...facts, changed } : facts);
      },
      stream: (text) => {
        if (hasEnded) return;
        stream ??= new OutputStream(caller, (delta) =>
          this.recorder.announce({ type: "tool_output", agent: caller.id, call: key, delta }),
        );
        stream.write(text);
      },
      permit: async (access) => void (await permit(pending, withToolName(tool.name, [access]), this.requests)),
      ask: async (question, options) => {
        const request = { kind: "question", agent: caller.id, agentName: caller.name, question, options } as const;
        const { answer } = await this.requests.ask(request, signal);
        signal.throwIfAborted();
        return answer?.decision === "reply" ? answer.text : undefined;
      },
      call: (part, name, input) => {
        if (!nested) {
          const controller = sharedController();
          nested = { controller, stopListening: onAbort(signal, () => controller.abort(REVOKED)) };
        }
        return this.#track({
          key: `${key}/${part}`,
          name,
          json: JSON.stringify(input),
          signal: nested.controller.signal,
        });
      },
    };
    try {
      const running = tool.run(args, context);
      // A tool that does not heed the signal is left behind after the grace.
      const mayHang = running instanceof Promise && !tool.waits;
      const output = await (mayHang
        ? unlessAborted(running, signal, caller.config.agents.grace_seconds * 1000)
        : running);
      return typeof output === "string" ? { text: output } : output;
    } finally {
      hasEnded = true;
      stream?.close();
      nested?.stopListening();
      nested?.controller.abort(REVOKED);
    }
  }

  #failure(call: ActiveCall, error: unknown): ToolResult {
    const isCoded = error instanceof ToolError || error instanceof Refused || error instanceof RetinueError;
    const uncoded = call.signal.aborted ? REVOKED.code : "failed";
    const code = isCoded ? error.code : uncoded;
    const reason = code === REVOKED.code ? REVOKED.message : messageOf(error);
    if (!REFUSALS.has(code)) return { error: code, text: `Error: ${reason}` };
    const verdict = error instanceof PolicyDenial ? error.verdict : undefined;
    const subject = verdict
      ? shownPath(this.grant.caller.scope.root, verdict.subject)
      : (call.subject ?? subjectIn(call.json));
    call.facts = merged(call.facts, { refusal: { tool: call.name, subject, reason, rule: verdict?.rule } });
    return { error: code, text: `Refused: ${reason}` };
  }
}

const REVOKED = new ToolError(
  "interrupted",
  "The call was interrupted, because the agent is being stopped or its time is up.",
);

/** For a call that was refused before its arguments were read. */
const subjectIn = (json: string): string =>
  /"(?:path|command|url|agent_name)"\s*:\s*"((?:[^"\\]|\\.)*)"/.exec(json)?.[1] ?? "";
