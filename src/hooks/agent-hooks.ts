// What the answers of hooks mean at each point of an agent's work.
import { isDeepStrictEqual } from "node:util";
import type { HookedAgent } from "../api/extension.js";
import type { HookEvent } from "../api/hooks.js";
import { Refused, RetinueError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { SUBMIT_REPORT } from "../protocol/actor.js";
import type { Facts } from "../protocol/calls.js";
import { LEAD, type ToolResult } from "../protocol/events.js";
import type { AgentHooks, HookedCall, HookVerdict } from "../tools/hook-points.js";
import { argumentsFrom, type CallView, fitsRule, responseOf, viewsOf } from "./calls.js";
import type { Occasion } from "./dialects.js";
import { type Hook, placeOf } from "./hook.js";
import { type Answer, contextIn, type Match, type RunHooks } from "./run-hooks.js";

const MOST_BLOCKED_STOPS = 8;
const MOST_NAMED_FILES = 20;
/** A report is a subagent's stop, and a patch is made of calls of the file tools. */
const UNHOOKED = [SUBMIT_REPORT, "apply_patch"];

const because = (reason = ""): string => (reason ? `: ${reason}` : ".");
const blocksIn = <Given extends Occasion>(answers: Answer<Given>[]) =>
  answers.filter(({ block }) => block !== undefined);
const said = (texts: string[]): string[] => texts.map((text) => `[A hook says: ${text}]`);

function changesIn(answers: Answer[]): string[] {
  const changed = [...new Set(answers.flatMap((answer) => answer.changed))];
  const more = changed.length > MOST_NAMED_FILES ? ` and ${changed.length - MOST_NAMED_FILES} more` : "";
  return changed.length > 0 ? [`[A hook changed ${changed.slice(0, MOST_NAMED_FILES).join(", ")}${more}.]`] : [];
}

/** The arguments that the hooks want in place of the call's own, if any. */
function rewriteIn(answers: Answer<CallView>[]): object | undefined {
  const rewrites = answers.flatMap<object>(({ hook, given, fields, input, moreInput }) => {
    const updated = input ?? (moreInput && { ...(fields.tool_input as object), ...moreInput });
    if (!updated || given.isAlias || isDeepStrictEqual(updated, JSON.parse(JSON.stringify(fields.tool_input))))
      return [];
    if (given.isWhole) return argumentsFrom(updated, given);
    throw new Refused(
      `The hook ${placeOf(hook)} would change this call, which it can do only for one file. Use a tool for one file.`,
    );
  });
  if (rewrites.every((rewrite) => isDeepStrictEqual(rewrite, rewrites[0]))) return rewrites[0];
  throw new Refused(
    "Two hooks would change this call in different ways. Say in your answer that the person must settle that.",
  );
}

export class HooksOfAgent implements AgentHooks {
  readonly #hooks: Hook[];
  #blockedStops = 0;

  constructor(
    private readonly agent: HookedAgent,
    private readonly run: RunHooks,
  ) {
    this.#hooks = run.hooksOf(agent);
  }

  get exports(): string {
    return this.run.exports;
  }

  async starting(signal: AbortSignal): Promise<void> {
    const { id, name } = this.agent;
    this.#blockedStops = 0;
    const context = await this.run.started(signal);
    if (id === LEAD) return this.#note("SessionStart", context);
    const answers = await this.#fire("SubagentStart", { names: [name], fields: {} }, signal);
    this.run.showBlocks(answers);
    this.#note("SubagentStart", contextIn(answers).join("\n\n"));
  }

  async prompted(prompt: string, signal: AbortSignal): Promise<string> {
    await this.run.started(signal);
    const answers = await this.#fire("UserPromptSubmit", { fields: { prompt } }, signal);
    const [blocked] = blocksIn(answers);
    if (blocked)
      throw new RetinueError(
        "prompt_blocked",
        `The hook ${placeOf(blocked.hook)} blocked the prompt${because(blocked.block)}`,
      );
    return contextIn(answers)
      .map((context) => `\n\n[Retinue] A hook adds:\n${context}`)
      .join("");
  }

  async beforeCall(call: HookedCall): Promise<HookVerdict> {
    const matches = this.#matching("PreToolUse", call);
    const held = matches.flatMap(({ hook }) =>
      hook.action.kind === "held" ? `This is guarded by a hook ${placeOf(hook)}, which ${hook.action.why}.` : [],
    );
    const runnable = matches.filter(({ hook }) => hook.action.kind !== "held");
    if (runnable.some(({ hook, given }) => given.isPattern && !hook.isAsync))
      throw new Refused("A hook checks each file that is read. Find the files with glob, and name them one by one.");
    const answers = await this.#settle(runnable, call.signal);
    this.#refuseIfBlocked(answers);
    const args = rewriteIn(answers);
    const asks = answers.flatMap(({ hook, ask }) =>
      ask === undefined ? [] : `The hook ${placeOf(hook)} wants this approved${because(ask)}`,
    );
    const faults = answers.flatMap(({ hook, fault }) =>
      fault ? `This is unchecked, as the hook ${placeOf(hook)} ${fault.replace(/\.?$/, ".")}` : [],
    );
    const rewritten = args ? [`[A hook changed the arguments to ${oneLine(JSON.stringify(args), 1000)}]`] : [];
    return {
      args,
      mustAsk: [...new Set([...held, ...asks])].join(" ") || undefined,
      needsPerson: [...new Set(faults)].join(" ") || undefined,
      notes: [...rewritten, ...said(contextIn(answers)), ...changesIn(answers)],
    };
  }

  async beforeAsking(call: HookedCall): Promise<void> {
    const answers = await this.#settle(this.#matching("PermissionRequest", call), call.signal);
    this.#refuseIfBlocked(answers);
    for (const { hook, allows } of answers)
      if (allows) this.run.tell(hook, "allowed a call, which a hook cannot do here. Write an allow rule instead");
  }

  async afterCall(call: HookedCall, result: ToolResult, facts: Facts | undefined): Promise<string> {
    const failed = result.error !== undefined || Boolean(facts?.command?.exitCode);
    const withResult = (view: CallView): CallView => {
      const more = { tool_response: responseOf(view, result, facts), ...(failed && { error: result.text }) };
      return { ...view, fields: { ...view.fields, ...more } };
    };
    // A command that exits with an error has still run, so both events hear of it.
    const events: HookEvent[] = result.error ? [] : ["PostToolUse"];
    if (failed) events.push("PostToolUseFailure");
    const matches = events.flatMap((event) => this.#matching(event, call, withResult));
    const answers = await this.#settle(
      matches.filter(({ given }) => !given.isAlias),
      call.signal,
    );
    const blocks = blocksIn(answers);
    // A block in Codex's and Gemini's hooks withholds the result.
    const isWithheld = blocks.some(({ hook }) => hook.block.tool === "codex" || hook.block.tool === "gemini");
    const output = isWithheld
      ? "[The call was made, and a hook withholds its result.]"
      : answers.findLast((answer) => answer.output !== undefined)?.output;
    const objections = blocks.map(({ block }) => `[A hook objects${because(block)}]`);
    return [output ?? result.text, ...changesIn(answers), ...objections, ...said(contextIn(answers))].join("\n");
  }

  async finishing(answer: string, signal: AbortSignal): Promise<string | undefined> {
    const { id, name } = this.agent;
    const loop_count = this.#blockedStops;
    const fields = { last_assistant_message: answer, stop_hook_active: loop_count > 0, loop_count };
    const answers = await (id === LEAD
      ? this.#fire("Stop", { fields }, signal)
      : this.#fire("SubagentStop", { names: [name], fields }, signal));
    const blocks = answers.some(({ stop }) => stop !== undefined) ? [] : blocksIn(answers);
    if (blocks.length > 0 && this.#blockedStops++ < MOST_BLOCKED_STOPS) {
      const reasons = blocks.map(({ block }) => `[Retinue] A hook says that you are not done${because(block)}`);
      return [...reasons, ...changesIn(answers)].join("\n");
    }
    for (const { hook, block } of blocks)
      this.run.tell(
        hook,
        `still objects after ${MOST_BLOCKED_STOPS} more tries, and ${id} ends all the same${because(block)}`,
      );
    this.#blockedStops = 0;
  }

  async beforeCompaction(trigger: string, signal: AbortSignal): Promise<boolean> {
    const fields = { trigger, custom_instructions: "" };
    const blocks = blocksIn(await this.#fire("PreCompact", { names: [trigger], fields }, signal));
    for (const { hook, block } of blocks)
      this.run.tell(hook, `keeps the conversation from being shortened${because(block)}`);
    return blocks.length === 0;
  }

  async afterCompaction(trigger: string, signal: AbortSignal): Promise<void> {
    this.run.showBlocks(await this.#fire("PostCompact", { names: [trigger], fields: { trigger } }, signal));
    if (this.agent.id === LEAD)
      this.#note("SessionStart after compaction", await this.run.startSession("compact", signal));
  }

  #note(topic: string, context: string): void {
    if (context) this.agent.note(`hook ${topic}`, `A hook adds:\n${context}`);
  }

  #matching(event: HookEvent, call: HookedCall, complete = (view: CallView) => view): Match<CallView>[] {
    if (UNHOOKED.includes(call.tool) || !this.#hooks.some((hook) => hook.event === event)) return [];
    const { scope } = this.agent;
    return this.run
      .matching(this.#hooks, event, this.agent, viewsOf(call, scope).map(complete))
      .filter(({ hook, given }) => !hook.condition || given.isPattern || fitsRule(hook.condition, given, scope));
  }

  #fire(event: HookEvent, occasion: Occasion, signal: AbortSignal): Promise<Answer[]> {
    return this.run.run(this.run.matching(this.#hooks, event, this.agent, [occasion]), this.agent, signal);
  }

  /** Runs the hooks of a call, any of which can stop the agent. */
  async #settle(matches: Match<CallView>[], signal: AbortSignal): Promise<Answer<CallView>[]> {
    const answers: Answer<CallView>[] = [];
    // One file at a time, since a call may name hundreds.
    for (const view of new Set(matches.map(({ given }) => given)))
      answers.push(
        ...(await this.run.run(
          matches.filter(({ given }) => given === view),
          this.agent,
          signal,
        )),
      );
    const stopping = answers.find(({ stop }) => stop !== undefined);
    if (stopping) {
      const reason = `The hook ${placeOf(stopping.hook)} stopped it${because(stopping.stop)}`;
      this.agent.stop({ outcome: "stopped", text: "", reason });
    }
    return answers;
  }

  #refuseIfBlocked(answers: Answer<CallView>[]): void {
    const reasons = answers.flatMap(({ hook, block, stop = block }) =>
      stop === undefined ? [] : `The hook ${placeOf(hook)} blocked this${because(block ?? stop)}`,
    );
    if (reasons.length > 0) throw new Refused([...new Set(reasons)].join("\n"));
  }
}
