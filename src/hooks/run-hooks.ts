// What a run's agents share: the hooks of its settings, and the events of the session.
import type { HookedAgent, HookedRun } from "../api/extension.js";
import type { HookEvent, HookFunctions, HookInput } from "../api/hooks.js";
import { sharedController, unlessAborted } from "../base/async.js";
import type { HookBlock } from "../config/hook-blocks.js";
import { LEAD, type RunEvent } from "../protocol/events.js";
import { seenAcross } from "../tools/files/versions.js";
import { Acceptances, HOOK } from "./acceptance.js";
import { DIALECTS, type Occasion } from "./dialects.js";
import { type Hook, placeOf } from "./hook.js";
import { invoke } from "./invoke.js";
import { readBlock } from "./read.js";
import { type HookReply, replyOf } from "./reply.js";
import { HookShells } from "./shells.js";

const IDLE_MS = 60_000;
/** How long the end of a run waits for hooks that nothing else waits for. */
const LINGER_MS = 1500;
const SAID = ["fault", "warning", "block", "ask", "stop", "context", "message"] as const;

/** A hook, and what it is run for, in its own tool's words. */
export interface Match<Given extends Occasion = Occasion> {
  hook: Hook;
  given: Given;
  fields: Occasion["fields"];
}

export type Answer<Given extends Occasion = Occasion> = Match<Given> & HookReply & { changed: string[] };

export class RunHooks {
  readonly #acceptances: Acceptances;
  readonly #shells: HookShells;
  readonly #read = new WeakMap<HookBlock, Hook[]>();
  readonly #unawaited = new Set<Promise<unknown>>();
  readonly #closing = sharedController();
  readonly #closed = sharedController();
  readonly #shared: Hook[];
  /** By hook, so that one that runs again after a compaction replaces its own. */
  readonly #exports = new Map<Hook, string>();
  #session: Promise<string> | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(
    readonly parts: HookedRun,
    functions: HookFunctions = {},
  ) {
    const own: HookBlock = {
      tool: "retinue",
      path: "the program's hooks",
      scope: "user",
      hooks: functions,
      trusted: true,
    };
    this.#acceptances = new Acceptances(parts, this.#closing.signal);
    this.#shells = new HookShells(parts.run);
    this.#shared = [...parts.run.project.config.hookBlocks, own].flatMap((block) => this.#hooksIn(block));
    parts.run.on((event) => this.#notify(event));
  }

  get exports(): string {
    return [...this.#exports.values()].join("\n");
  }

  /** Those of its own file last while it works, where `Stop` means its own. A lead's guards hold for its subagents too. */
  hooksOf({ id, definition }: HookedAgent): Hook[] {
    const ofLead = this.#hooksIn(this.parts.lead().definition.hooks);
    if (id === LEAD) return [...this.#shared, ...ofLead];
    const own = this.#hooksIn(definition.hooks).map((hook) =>
      hook.event === "Stop" ? { ...hook, event: "SubagentStop" as const, ownEvent: "SubagentStop" } : hook,
    );
    return [...this.#shared, ...ofLead, ...own];
  }

  /** A handler that several files repeat is there once. */
  matching<Given extends Occasion>(
    hooks: Hook[],
    event: HookEvent,
    agent: HookedAgent,
    occasions: Given[],
  ): Match<Given>[] {
    const matches = hooks.filter((hook) => hook.event === event);
    if (matches.length === 0) return [];
    const { run } = this.parts;
    const common = {
      session_id: run.id,
      cwd: agent.scope.cwd,
      permission_mode: run.planning ? "plan" : "default",
      ...(agent.id !== LEAD && { agent_id: agent.id, agent_type: agent.name }),
    };
    return occasions.flatMap((given) => {
      const seen = new Set<unknown>();
      return matches.flatMap((hook) => {
        const { adapt = (same: Occasion) => same } = DIALECTS[hook.block.tool];
        const adapted = adapt({ ...given, fields: { ...common, ...given.fields } }, hook.ownEvent);
        if (!adapted || (adapted.names && !hook.matches(adapted.names))) return [];
        const { action, ownEvent, condition, isAsync, block } = hook;
        const key =
          action.kind === "function"
            ? action.run
            : JSON.stringify([action, ownEvent, condition, isAsync, block.tool, block.plugin?.root]);
        if (seen.has(key)) return [];
        seen.add(key);
        return { hook, given, fields: adapted.fields };
      });
    });
  }

  /** Runs them at once, tells the person what went wrong, and gives the answers of those that are waited for. */
  async run<Given extends Occasion>(
    matches: Match<Given>[],
    agent: HookedAgent,
    signal: AbortSignal,
  ): Promise<Answer<Given>[]> {
    for (const match of matches) if (match.hook.isAsync) this.#leave(this.#runOne(match, agent, this.#closed.signal));
    const awaited = matches.filter(({ hook }) => !hook.isAsync).map((match) => this.#runOne(match, agent, signal));
    // When the agent is stopped, every process must be gone before it is.
    await Promise.allSettled(awaited);
    return Promise.all(awaited);
  }

  fire(event: HookEvent, agent: HookedAgent, occasion: Occasion, signal: AbortSignal): Promise<Answer[]> {
    return this.run(this.matching(this.hooksOf(agent), event, agent, [occasion]), agent, signal);
  }

  /** The session starts with the run's first work. Resolves with what its hooks have to tell the lead. */
  started(signal: AbortSignal): Promise<string> {
    this.#session ??= this.startSession(
      this.parts.recorder.state.lead.hasHistory ? "resume" : "startup",
      this.#closing.signal,
    );
    return unlessAborted(this.#session, signal);
  }

  async startSession(source: string, signal: AbortSignal): Promise<string> {
    const answers = await this.fire("SessionStart", this.parts.lead(), { names: [source], fields: { source } }, signal);
    this.showBlocks(answers);
    return contextIn(answers).join("\n\n");
  }

  /** For an event that cannot be blocked. */
  showBlocks(answers: Answer[]): void {
    for (const { hook, block } of answers) if (block) this.tell(hook, `says: ${block}`);
  }

  /** `what` completes "The hook …". It is said once a run. */
  tell({ block, line, ownEvent }: Hook, what: string): void {
    this.parts.recorder.notice({ path: block.path, line, message: `A ${ownEvent} hook ${what.replace(/\.?$/, ".")}` });
  }

  async close(): Promise<void> {
    clearTimeout(this.#idle);
    this.#closing.abort();
    const timer = setTimeout(() => this.#closed.abort(), LINGER_MS);
    try {
      await Promise.allSettled([this.#session, ...this.#unawaited]);
      if (!this.#session) return;
      const occasion = { names: ["other"], fields: { reason: "other" } };
      this.showBlocks(await this.fire("SessionEnd", this.parts.lead(), occasion, new AbortController().signal));
      await Promise.all(this.#unawaited);
    } finally {
      clearTimeout(timer);
      await this.#shells.close();
    }
  }

  #hooksIn(block: HookBlock | undefined): Hook[] {
    if (!block) return [];
    const known = this.#read.get(block);
    if (known) return known;
    const { hooks, problems } = readBlock(block);
    for (const { path, line, message } of problems) this.parts.recorder.notice({ path, line, message });
    this.#read.set(block, hooks);
    return hooks;
  }

  #notify(event: RunEvent): void {
    const send = (notification_type: string, message: string): void => {
      if (this.#closing.signal.aborted) return;
      const fields = { notification_type, message, title: "Retinue" };
      this.#leave(
        this.fire("Notification", this.parts.lead(), { names: [notification_type], fields }, this.#closed.signal),
      );
    };
    if (event.type === "turn_started") clearTimeout(this.#idle);
    if (event.type === "turn_ended")
      this.#idle = setTimeout(send, IDLE_MS, "idle_prompt", "Retinue is waiting for your input").unref();
    if (event.type !== "request_opened") return;
    const { request } = event;
    // A request that `--yes` or nobody answers is closed by then.
    queueMicrotask(() => {
      if (!this.parts.recorder.state.recordOf(request.agent)?.requests.some(({ id }) => id === request.id)) return;
      if (request.kind === "question") send("elicitation_dialog", `${request.agentName} has a question`);
      else if (request.tool !== HOOK)
        send("permission_prompt", `${request.agentName} needs your permission to use ${request.tool}`);
    });
  }

  #leave(work: Promise<unknown>): void {
    const done: Promise<unknown> = work.catch(() => {}).then(() => this.#unawaited.delete(done));
    this.#unawaited.add(done);
  }

  async #runOne<Given extends Occasion>(
    match: Match<Given>,
    agent: HookedAgent,
    signal: AbortSignal,
  ): Promise<Answer<Given>> {
    const { hook, fields } = match;
    const { recorder } = this.parts;
    const input = { ...fields, hook_event_name: hook.ownEvent } as HookInput;
    const stillSeen = hook.action.kind === "command" ? seenAcross(agent) : undefined;
    const startedAt = performance.now();
    const changed: string[] = [];
    const exit = await invoke({
      hook,
      input,
      agent,
      signal,
      shells: this.#shells,
      acceptances: this.#acceptances,
      onChanged({ changed: own, changedMeanwhile }) {
        if (own.length + changedMeanwhile.length === 0) return;
        changed.push(...own);
        recorder.record({
          type: "tool_ended",
          agent: agent.id,
          call: `aside:${HOOK}:${recorder.state.lastSeq}`,
          tool: HOOK,
          ms: performance.now() - startedAt,
          text: `The ${hook.ownEvent} hook ${placeOf(hook)} changed files.`,
          facts: { changed: own, changedMeanwhile, seen: stillSeen?.(own) },
        });
      },
    });
    if (exit.exports) this.#exports.set(hook, await agent.workspace.secrets.redact(exit.exports, agent, agent.env));
    const reply = replyOf(exit, hook);
    for (const field of SAID) {
      const text = reply[field];
      if (text) reply[field] = await agent.workspace.secrets.redact(text, agent, agent.env);
    }
    const failure = reply.fault ?? reply.warning;
    if (failure) this.tell(hook, failure);
    if (reply.message) recorder.record({ type: "notice", agent: agent.id, message: reply.message });
    return { ...match, ...reply, changed };
  }
}

export const contextIn = (answers: Answer[]): string[] => answers.flatMap(({ context }) => context ?? []);
