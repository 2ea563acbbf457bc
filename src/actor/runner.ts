import { hash } from "node:crypto";
import { sharedController } from "../base/async.js";
import { oneLine } from "../base/text.js";
import { Broker, type Grant } from "../broker/broker.js";
import type { Requests } from "../broker/requests.js";
import type { Gateway } from "../gateway/gateway.js";
import type { Completion, Listeners, ModelSession, Prompt, SessionOptions } from "../gateway/session.js";
import type { AgentRecord } from "../journal/agent-record.js";
import type { Recorder } from "../journal/recorder.js";
import {
  type ActorStatus,
  type Addition,
  type Effect,
  type EffectResult,
  type Ending,
  type ReplyOutline,
  type SizeBudget,
  type Start,
  SUBMIT_REPORT,
} from "../protocol/actor.js";
import { LEAD } from "../protocol/events.js";
import type { ModelFailure, Reply, ToolCall, UserMessage } from "../protocol/messages.js";
import type { Report } from "../protocol/report.js";
import { factsOf, modeFact, modeNote, statesFacts } from "../roles/facts.js";
import type { Toolset } from "../roles/toolset.js";
import { type Caller, ToolError } from "../tools/tool.js";
import { Actor, type Effects } from "./actor.js";
import { bytesOf, compact, SUMMARY_PROMPT, sizeOf } from "./compaction.js";
import { Conversation, recordedResults } from "./conversation.js";
import { Deadlines } from "./deadlines.js";
import type { ActorPool } from "./pool.js";
import { isWaiting } from "./waiting.js";

const MOST_STEP_MS = 10_000;

/** No thread's heap limit covers a conversation. Past this it is compacted, whatever the context window. */
const MOST_CONVERSATION_MB = 64;
const TOO_LARGE: ModelFailure = {
  kind: "context_overflow",
  message: `The conversation is larger than ${MOST_CONVERSATION_MB} MB, and cannot be shortened. Attach less at once.`,
};

/** Broken arguments go back to the model as `{}`, so this alone says which call it was and how much fitted. */
const cutOff = ({ arguments: json }: ToolCall): ToolError =>
  new ToolError(
    "cut_off",
    `This call was cut off by your output limit after ${json.length} characters, so it was not made. The same call would be cut off again: split it into smaller ones, such as a short file and then edits that add to it. It began: ${oneLine(json, 100)}`,
  );

/** A ready-made reason, since the default one captures a stack trace for every actor. */
const HALTED = new Error("The actor has ended.");

/** The agent that an actor works for. */
export interface RunnerAgent extends Caller {
  readonly record: AgentRecord;
  readonly maxTurns: number;
  readonly limitMs: number;
  readonly worktree: Report["worktree"];
  /** Its tools under the rights that hold now. */
  tools(): Promise<Toolset>;
  workedOn: NonNullable<Grant["workedOn"]>;
  /** Which budget allows no further request, if any. */
  spent(): string | undefined;
  /** Whether the actor may end with this answer. If not, there is mail for it. */
  mayFinish(text: string, signal: AbortSignal): Promise<boolean>;
}

/** What is fixed from an actor's start to its end. */
export interface RunnerTask {
  system: string;
  model: SessionOptions;
  /** Those that it starts with. */
  tools: Toolset;
  /** For a fork, the lead's: the model is shown these, and can still call only its own. */
  shownTools?: Toolset;
  compactOnly: boolean;
}

export interface RunnerParts {
  pool: ActorPool;
  gateway: Gateway;
  recorder: Recorder;
  requests: Requests;
}

const noteOf = (text: string, topic?: string): UserMessage => ({
  role: "user",
  text: `[Retinue] ${text}`,
  ...(topic && { topic }),
});

const outlineOf = ({ message, finish }: Reply): ReplyOutline => ({
  text: message.text,
  callIds: message.calls.map(({ id }) => id),
  finish,
  hasCutCall: message.calls.at(-1)?.isCutOff,
});

/** Runs one actor, from its start until it and its commands are gone, and carries out its effects. */
export class ActorRunner implements Effects {
  /** Never rejects. */
  readonly ended: Promise<Ending>;
  readonly deadlines: Deadlines;
  /** What the model has streamed of the reply under way. */
  partialText = "";
  lastActivity: string | undefined;
  readonly #controller = sharedController();
  readonly #conversation: Conversation;
  readonly #session: ModelSession;
  readonly #broker: Broker;
  readonly #actor: Actor;
  #tools: Toolset;
  #isCalling = false;
  #hasToldFacts = false;

  constructor(
    private readonly agent: RunnerAgent,
    private readonly task: RunnerTask,
    private readonly parts: RunnerParts,
  ) {
    const { pool, gateway, recorder, requests } = parts;
    const { stall_seconds, grace_seconds } = agent.config.agents;
    const { queued } = agent.record;
    const events = agent.record.hasHistory ? recorder.transcript(agent.id) : [];
    this.#conversation = new Conversation(
      events,
      queued?.delegation.fork ? recorder.transcript(LEAD).filter(({ seq }) => seq < queued.seq) : [],
    );
    this.#tools = task.tools;
    this.#session = gateway.open(task.model);
    const toolNamed = (name: string) => this.#tools.named(name);
    this.#broker = new Broker(
      { caller: agent, toolNamed, workedOn: agent.workedOn.bind(agent), recorded: recordedResults(events) },
      recorder,
      requests,
    );
    this.deadlines = new Deadlines(
      {
        limitMs: agent.limitMs,
        stallMs: stall_seconds * 1000,
        remainingMs: () => agent.remainingMs(),
        isWorking: () => agent.record.isWorking,
        mayStall: () => this.#isCalling && !this.#broker.isWaiting,
        onTimeIsShort: () => this.#endCalls(),
        stop: (cause) => this.stop(cause),
      },
      pool.clock,
    );
    const unfollow = recorder.follow(agent.id, (event) => this.#conversation.apply(event));
    const stepMs = Math.min(MOST_STEP_MS, stall_seconds * 1000);
    this.#actor = new Actor(pool, this, { stepMs, graceMs: grace_seconds * 1000 });
    this.ended = this.#actor.ended.then(async (ending) => {
      this.#halt();
      await this.#broker.revoke();
      unfollow();
      return ending;
    });
  }

  /** The one way to stop, whatever the cause. `ended` waits until its thread is free and its commands are gone. */
  stop(cause: Ending): void {
    this.#actor.stop(cause);
    this.#halt();
  }

  start(): Start {
    const { id, record, worktree, maxTurns, scope } = this.agent;
    const { compactOnly, model } = this.task;
    const { unfinished, begun } = this.#conversation;
    if (!compactOnly) {
      const started = { agent: id, model: model.target.label, worktree, sandbox: scope.sandbox };
      this.parts.recorder.record({ type: "agent_started", ...started });
    }
    if (!this.#controller.signal.aborted) this.deadlines.start();
    const turnsLeft = maxTurns - record.turns;
    return { kind: "start", turnsLeft, unfinished: unfinished && outlineOf(unfinished), begun, compactOnly };
  }

  status(): ActorStatus {
    return {
      mailbox: this.agent.record.mail.map((message) => ({ id: message.mail?.id ?? 0, bytes: bytesOf(message) })),
      timeIsShort: this.deadlines.timeIsShort,
      bytes: this.#conversation.bytes,
      fixedBytes: this.#fixedBytes,
      contextWindow: this.#session.contextWindow,
    };
  }

  async perform(effect: Effect): Promise<EffectResult> {
    // Rights can change at any time, so tools are resolved for each request and each round of calls.
    this.#tools = await this.agent.tools();
    const { signal } = this.#controller;
    signal.throwIfAborted();
    switch (effect.kind) {
      case "ask":
        this.#add(effect.add);
        return this.#ask(effect.withoutTools);
      case "call":
        return this.#call(new Set(effect.ids));
      case "summarise":
        // On request, it adds nothing: the last reply may still have calls to make.
        if (!this.task.compactOnly) this.#add(effect.add);
        return { kind: "summarised", shorter: await this.#shorten(effect.budget) };
      case "offer":
        return { kind: "offered", text: effect.text, accepted: await this.agent.mayFinish(effect.text, signal) };
    }
  }

  get #fixedBytes(): number {
    return Buffer.byteLength(this.task.system) + (this.task.shownTools ?? this.#tools).bytes;
  }

  /** Messages enter the conversation by being recorded. */
  #add(additions: Addition[]): void {
    const { recorder } = this.parts;
    const { id: agent, record } = this.agent;
    const isFirst = !record.hasHistory;
    // A conversation opens with its task, and later the newest word is the person's or the lead's.
    if (!isFirst) this.#tellChanges(false);
    for (const addition of additions) {
      const message =
        "note" in addition ? noteOf(addition.note) : record.mail.find(({ mail }) => mail?.id === addition.mail);
      if (message) recorder.record({ type: "input", agent, message });
    }
    if (isFirst) this.#tellChanges(true);
  }

  /** Says what no longer is as the system prompt has it. The date and the branch are looked up once for each actor. */
  #tellChanges(isFirst: boolean): void {
    const { recorder } = this.parts;
    const { id: agent, record, scope, worktree } = this.agent;
    const { system, shownTools } = this.task;
    const { sandbox } = scope;
    // A fork's brief has its mode.
    const isMisstated = isFirst && !shownTools && statesFacts(system) && !system.includes(modeFact(sandbox));
    if (record.knownSandbox !== sandbox || isMisstated)
      recorder.record({ type: "input", agent, message: noteOf(modeNote(sandbox), "your mode"), sandbox });
    if (this.#hasToldFacts) return;
    this.#hasToldFacts = true;
    if (!statesFacts(system)) return;
    for (const [topic, fact] of Object.entries(factsOf(worktree ? undefined : scope.root))) {
      const message = noteOf(fact, topic);
      if (!(record.wasTold(topic, message.text) ?? system.includes(fact)))
        recorder.record({ type: "input", agent, message });
    }
  }

  async #ask(withoutTools: boolean): Promise<EffectResult> {
    const { recorder, pool } = this.parts;
    const { id: agent, record } = this.agent;
    const { messages, bytes, heldBytes } = this.#conversation;
    const spent = this.agent.spent();
    if (spent) return { kind: "over_budget", reason: spent };
    if (heldBytes > MOST_CONVERSATION_MB * 2 ** 20) return { kind: "failed", failure: TOO_LARGE };
    const startedAt = pool.clock.now();
    this.partialText = "";
    recorder.announce({ type: "model_requested", agent });
    const completion = await this.#complete(this.#session, {
      system: this.task.system,
      tools: (this.task.shownTools ?? this.#tools).specs,
      messages,
      withoutTools,
      onText: (delta) => {
        this.partialText = (record.asking?.waiting ? "" : this.partialText) + delta;
        recorder.announce({ type: "text", agent, delta });
      },
      onReasoning: (delta) => {
        if (record.asking?.waiting) this.partialText = "";
        recorder.announce({ type: "reasoning", agent, delta });
      },
    });
    if ("failure" in completion) {
      // What was streamed answers a prompt that the server cut.
      if (completion.failure.kind === "context_overflow") this.partialText = "";
      const reason = completion.failure.kind === "aborted" && this.agent.spent();
      return reason ? { kind: "over_budget", reason } : { kind: "failed", failure: completion.failure };
    }
    const { reply, model = this.task.model.target.label } = completion;
    const ms = pool.clock.now() - startedAt;
    this.partialText = "";
    recorder.record({
      type: "reply",
      agent,
      model,
      ms,
      contextWindow: this.#session.contextWindow,
      ...reply,
    });
    const { inputTokens } = reply.usage;
    return { kind: "replied", reply: outlineOf(reply), inputTokens, requestBytes: bytes + this.#fixedBytes };
  }

  async #call(ids: Set<string>): Promise<EffectResult> {
    const conversation = this.#conversation;
    const calls = conversation.unfinished?.message.calls.filter(({ id }) => ids.has(id)) ?? [];
    let submitted = false;
    this.#isCalling = true;
    this.deadlines.progressed();
    const turn = await Promise.all(
      calls.map(async (call) => {
        const { name, arguments: json } = this.#tools.meant(call);
        const { text, error } = await this.#broker.call(
          conversation.keyOf(call.id),
          name,
          json,
          call.isCutOff ? cutOff(call) : undefined,
        );
        this.deadlines.progressed();
        submitted ||= name === SUBMIT_REPORT && !error;
        // The key makes the digest unlike any other, so that waiting is not taken for a loop.
        const mark = !error && isWaiting(name, json, this.agent.jobs) ? conversation.keyOf(call.id) : "";
        return `${name}\0${json}\0${text}${mark}`;
      }),
    );
    this.#isCalling = false;
    conversation.finishReply();
    return { kind: "called", digest: hash("sha1", turn.join("\0"), "base64"), tool: calls[0]?.name ?? "", submitted };
  }

  /** Resolves with whether the conversation got any shorter. */
  async #shorten(budget: SizeBudget): Promise<boolean> {
    const conversation = this.#conversation;
    const hooks = await this.agent.hooks;
    const trigger = this.task.compactOnly ? "manual" : "auto";
    if (hooks && !(await hooks.beforeCompaction(trigger, this.#controller.signal))) return false;
    const messages = await compact(conversation.messages, budget, (transcript) => this.#summarise(transcript));
    if (sizeOf(messages) >= conversation.bytes) return false;
    this.parts.recorder.record({ type: "compacted", agent: this.agent.id, messages });
    await hooks?.afterCompaction(trigger, this.#controller.signal);
    return true;
  }

  async #summarise(transcript: string): Promise<string | undefined> {
    const { target, fallback } = this.task.model;
    const completion = await this.#complete(this.parts.gateway.open({ target, fallback }), {
      system: SUMMARY_PROMPT,
      tools: [],
      messages: [{ role: "user", text: transcript }],
      withoutTools: true,
    });
    if ("failure" in completion) return;
    this.parts.recorder.record({ type: "summarised", agent: this.agent.id, usage: completion.reply.usage });
    return completion.reply.message.text.trim() || undefined;
  }

  /** Rejects if the actor was stopped meanwhile, so that nothing more is recorded for it. */
  async #complete(session: ModelSession, prompt: Prompt & Listeners): Promise<Completion> {
    const { agent } = this;
    const { recorder } = this.parts;
    const { signal } = this.#controller;
    const completion = await session.complete({
      ...prompt,
      signal,
      onWait: (reason, waitMs) => recorder.announce({ type: "model_waiting", agent: agent.id, reason, waitMs }),
      onNotice: (message) => recorder.notice({ message }),
      mayStart: () => !agent.spent() && !recorder.failure,
    });
    signal.throwIfAborted();
    return completion;
  }

  /** Also when time is short, so that a last turn fits inside the limit. */
  #endCalls(): void {
    this.lastActivity ??= this.agent.record.activity;
    void this.#broker.revoke();
  }

  #halt(): void {
    this.#endCalls();
    this.#controller.abort(HALTED);
    this.deadlines.end();
  }
}
