import { sharedController } from "../base/async.js";
import { Broker } from "../broker/broker.js";
import type { ModelTarget } from "../config/settings.js";
import type { Completion, ModelSession, Prompt } from "../gateway/session.js";
import { now } from "../journal/recorder.js";
import { callKey, replay } from "../journal/replay.js";
import type { ActorStart, Answered, Ending, Host } from "../protocol/actor.js";
import type { ToolResult } from "../protocol/events.js";
import type { Message, ToolCall } from "../protocol/messages.js";
import type { Role } from "../roles/roles.js";
import type { Stage } from "../run/stage.js";
import type { Agent } from "../team/agent.js";
import { Watchdog } from "./deadlines.js";
import type { ActorThread } from "./pool.js";

const SUMMARISE = `Summarise this part of an agent's work so that it can carry on without it. Keep every instruction that it was given, decisions, findings with their files and lines, what was changed, and what is left. Be brief.`;

export interface Casting {
  role: Role;
  system: string;
  target: ModelTarget;
  compactOnly?: boolean;
}

/** One actor in one thread, from its start until it and its commands are gone. It is also all that the actor can call. */
export class Life implements Host {
  /** What the model has streamed of the reply under way. */
  partialText = "";
  lastActivity: string | undefined;
  readonly watchdog: Watchdog;
  readonly #controller = sharedController();
  readonly #broker: Broker;
  readonly #line: ModelSession;
  #messages: Message[];
  readonly #start: Omit<ActorStart, "mail">;
  #thread: ActorThread | undefined;
  /** The actor has been sent all mail up to this id. */
  #postedUpTo = Number.POSITIVE_INFINITY;
  #cause: Ending | undefined;
  /** Host calls that have deadlines of their own or wait for others. */
  #patient = 0;

  constructor(
    private readonly agent: Agent,
    private readonly stage: Stage,
    private readonly casting: Casting,
  ) {
    const { role, system, target, compactOnly } = casting;
    const { ledger, definition } = agent;
    const { results, ...replayed } = replay(ledger.hasHistory ? stage.recorder.transcript(agent.id) : []);
    const { temperature, topP } = definition;
    this.#broker = new Broker(
      { caller: agent, toolNamed: (name) => role.tools.named(name), recorded: results },
      stage.recorder,
      stage.requests,
    );
    this.watchdog = new Watchdog(agent, {
      isWaiting: () => this.#patient > 0 || this.#broker.isWaiting,
      timeIsShort: () => this.#timeIsShort(),
      stop: (cause) => this.stop(cause),
    });
    this.#line = stage.services.gateway.open({
      target,
      effort: agent.effort,
      temperature,
      topP,
    });
    this.#messages = [...replayed.history];
    this.#start = {
      ...replayed,
      compactOnly,
      turnsLeft: agent.maxTurns - ledger.turns,
      contextWindow: this.#line.contextWindow,
      fixedBytes: Buffer.byteLength(system) + role.tools.bytes,
    };
  }

  async live(): Promise<Ending> {
    const { agent, stage } = this;
    this.#thread = await stage.services.threads.launch({
      host: this,
      signal: this.#controller.signal,
      start: () => {
        this.#postedUpTo = stage.recorder.state.lastMailId;
        // A copy, since the pool sends it only once a thread is ready, and later mail is delivered by itself.
        return { ...this.#start, mail: [...agent.ledger.mail] };
      },
      onStarted: () => this.#started(),
    });
    if (this.#cause) this.#thread?.stop(this.#graceMs);
    this.deliver();
    const ending = await this.#thread?.ended;
    this.lastActivity ??= agent.activity;
    this.#halt();
    await this.#broker.revoke();
    return this.#cause ?? (ending as Ending);
  }

  /** The one way to stop, whatever the cause: revoke, ask, wait the grace, terminate. `live` then ends the commands. */
  stop(cause: Ending): void {
    if (this.#controller.signal.aborted) return;
    this.#cause = cause;
    this.lastActivity ??= this.agent.activity;
    this.#thread?.stop(this.#graceMs);
    this.#halt();
    void this.#broker.revoke();
  }

  /** Passes on the mail that the actor has not been sent. */
  deliver(): void {
    for (const message of this.#thread ? this.agent.ledger.mail : []) {
      const id = message.mail?.id ?? 0;
      if (id <= this.#postedUpTo) continue;
      this.#postedUpTo = id;
      this.#thread?.post({ signal: "mail", message });
    }
  }

  async complete(added: Message[], withoutTools: boolean): Promise<Answered> {
    const { recorder } = this.stage;
    const agent = this.agent.id;
    for (const message of added) if (message.role === "user") recorder.record({ type: "input", agent, message });
    this.#messages.push(...added);
    const spent = this.agent.spent();
    if (spent) return { spent, contextWindow: this.#line.contextWindow };
    const startedAt = now();
    this.partialText = "";
    recorder.announce({ type: "model_requested", agent });
    const prompt = {
      system: this.casting.system,
      tools: this.casting.role.tools.specs,
      messages: this.#messages,
      withoutTools,
    };
    const completion = await this.#ask(this.#line, prompt, (delta) => {
      if (this.agent.ledger.asking?.waiting) this.partialText = "";
      this.partialText += delta;
      recorder.announce({ type: "text", agent, delta });
    });
    const { contextWindow } = this.#line;
    if ("failure" in completion) {
      const spentMeanwhile = completion.failure.kind === "aborted" && this.agent.spent();
      return spentMeanwhile ? { spent: spentMeanwhile, contextWindow } : { failure: completion.failure, contextWindow };
    }
    const { reply } = completion;
    if (!this.#controller.signal.aborted) {
      this.partialText = "";
      this.#messages.push(reply.message);
      recorder.record({ type: "reply", agent, model: this.casting.target.label, ms: now() - startedAt, ...reply });
    }
    return { reply, contextWindow };
  }

  async call({ id, name, arguments: json }: ToolCall): Promise<ToolResult> {
    const key = callKey(this.agent.ledger.replies, id);
    this.watchdog.signOfLife();
    const { text, error, attachments, rest } = await this.#broker.call(key, name, json);
    this.watchdog.signOfLife();
    return { text, error, attachments, rest };
  }

  async summarise(transcript: string): Promise<string | undefined> {
    const line = this.stage.services.gateway.open({ target: this.casting.target });
    const completion = await this.#ask(line, {
      system: SUMMARISE,
      tools: [],
      messages: [{ role: "user", text: transcript }],
      withoutTools: true,
    });
    if ("failure" in completion || this.#controller.signal.aborted) return;
    this.stage.recorder.record({ type: "summarised", agent: this.agent.id, usage: completion.reply.usage });
    return completion.reply.message.text.trim() || undefined;
  }

  async rewrite(messages: Message[]): Promise<void> {
    const { recorder } = this.stage;
    const { id: agent, ledger } = this.agent;
    const taken = new Set(messages.map((message) => message.role === "user" && message.mail?.id));
    // Mail that the actor took just now enters the conversation here, and will not come through `complete`.
    for (const message of ledger.mail) {
      if (taken.has(message.mail?.id)) recorder.record({ type: "input", agent, message });
    }
    recorder.record({ type: "compacted", agent, messages });
    this.#messages = [...messages];
  }

  finish(text: string): Promise<boolean> {
    return this.#patiently(this.agent.mayFinish(text, this.#controller.signal));
  }

  get #graceMs(): number {
    return this.agent.config.agents.grace_seconds * 1000;
  }

  #ask(line: ModelSession, prompt: Prompt, onText?: (delta: string) => void): Promise<Completion> {
    const { agent, stage } = this;
    return this.#patiently(
      line.complete({
        signal: this.#controller.signal,
        ...prompt,
        onText,
        onWait: (reason, waitMs) => stage.recorder.announce({ type: "model_waiting", agent: agent.id, reason, waitMs }),
        mayStart: () => !agent.spent() && !stage.recorder.failure,
      }),
    );
  }

  async #patiently<T>(work: Promise<T>): Promise<T> {
    this.#patient++;
    try {
      return await work;
    } finally {
      this.#patient--;
      this.watchdog.signOfLife();
    }
  }

  #started(): void {
    const { agent, stage } = this;
    if (!this.casting.compactOnly) {
      stage.recorder.record({
        type: "agent_started",
        agent: agent.id,
        model: this.casting.target.label,
        worktree: agent.worktree,
      });
    }
    if (!this.#controller.signal.aborted) this.watchdog.start();
  }

  /** Ends its calls, so that a last turn fits inside the time limit. */
  #timeIsShort(): void {
    this.lastActivity = this.agent.activity;
    this.#thread?.post({ signal: "time_is_short" });
    void this.#broker.revoke();
  }

  #halt(): void {
    this.#controller.abort(HALTED);
    this.watchdog.end();
  }
}

/** A ready-made reason, since the default one captures a stack trace for every actor. */
const HALTED = new Error("The actor has ended.");
