// A run's events as the updates that an editor shows.
import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import type { ClientCapabilities, SessionUpdate, StopReason, ToolCall, ToolKind } from "@agentclientprotocol/sdk";
import { oneLine } from "../../base/text.js";
import { type ApprovalRequest, LEAD, type Outcome, type RunEvent } from "../../index.js";
import { editsInPatch, editsOf, type TextEdit } from "../edits.js";
import { type AgentSummary, type CallSummary, callFailed, ViewState } from "../state.js";
import { reportLines, turnLines } from "../wording.js";

const KINDS: [RegExp, ToolKind][] = [
  [/^(?:read_|list_directory|analyze_multimedia)/, "read"],
  [/^(?:edit_file|write_file|apply_)/, "edit"],
  [/^(?:glob|search_file_content|web_search|find_agents)$/, "search"],
  [/^run_/, "execute"],
  [/^web_fetch$/, "fetch"],
  [/^(?:sequential_thinking|todo_write)$/, "think"],
];

const text = (words: string) => ({ type: "text" as const, text: words });

/** Editors read tool content as Markdown, and no output may close the block that it stands in. */
function verbatim(output: string) {
  const longest = (output.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = "`".repeat(longest + 1);
  return { type: "content" as const, content: text(`${fence}\n${output}\n${fence}`) };
}

export class Updates {
  readonly state = new ViewState();
  /** The calls that the editor has been told of, until they end. */
  readonly #announced = new Set<string>();
  /** By agent, the id of the reply that is arriving, once some of it has been sent. */
  readonly #streaming = new Map<string, string>();
  readonly #worktrees = new Map<string, string>();
  /** Only the lead's answer streams. That of a review, or of a prompt for a subagent, comes with the turn's end. */
  #isLeadsTurn = true;

  constructor(
    private readonly run: string,
    private readonly root: string,
    private readonly capabilities: ClientCapabilities,
    private readonly send: (sessionId: string, update: SessionUpdate) => void,
  ) {}

  /** Without the editor's support, a subagent's calls show in the lead's session. */
  sessionOf(agent: string): string {
    return agent !== LEAD && this.capabilities.subagents ? `${this.run}/${agent}` : this.run;
  }

  /** `isReplay`: the editor does not have the person's own prompts either. */
  apply(event: RunEvent, isReplay = false): void {
    const { agent, call } = this.state.apply(event);
    if (event.type === "turn_started" && isReplay && event.prompt)
      this.send(this.run, { sessionUpdate: "user_message_chunk", content: text(event.prompt) });
    if (event.type === "turn_started") this.#isLeadsTurn = !event.to && !event.review;
    if (event.type === "turn_ended" && !this.#isLeadsTurn && event.answer) this.say(event.answer);
    if (event.type === "notice" && !isReplay) this.notice(`${event.path ? `${event.path}: ` : ""}${event.message}`);
    // Whatever the lead's answer says, as of a failed check or of work that was not landed.
    if (event.type === "turn_ended" && (event.check?.passed === false || event.unlanded || event.collisions))
      this.notice(turnLines(event).join("\n"));
    if (!agent) return;
    if (call) this.#call(event, agent, call);
    if (agent.id === LEAD || this.capabilities.subagents) this.#reply(event, agent);
    if (agent.id !== LEAD) this.#subagent(event, agent);
  }

  notice(title: string): void {
    if (this.capabilities.session?.notices)
      this.send(this.run, { sessionUpdate: "notice", severity: "warning", title });
    else this.say(`Retinue: ${title}\n\n`);
  }

  say(words: string): void {
    this.send(this.run, { sessionUpdate: "agent_message_chunk", messageId: randomUUID(), content: text(words) });
  }

  /** The call that an approval is about. A call is approved before it starts, so this may be the first word of it. */
  pending({ agent, call, tool, subject, diff, reason, arguments: rawInput }: ApprovalRequest): ToolCall {
    const content = [...this.#diffs(agent, editsInPatch(diff ?? "", subject)), verbatim(`${subject}\n\n${reason}`)];
    const toolCall = {
      ...this.#heading(agent, call ?? "", { tool, subject }),
      status: "pending" as const,
      rawInput,
      content,
    };
    this.#upsert(agent, toolCall);
    return toolCall;
  }

  #reply(event: RunEvent, { id: agent, context }: AgentSummary): void {
    const send = (update: SessionUpdate) => this.send(this.sessionOf(agent), update);
    const messageId = this.#streaming.get(agent) ?? `${event.seq}`;
    if (event.type === "reasoning") {
      send({ sessionUpdate: "agent_thought_chunk", content: text(event.delta) });
    } else if (event.type === "text") {
      this.#streaming.set(agent, messageId);
      send({ sessionUpdate: "agent_message_chunk", messageId, content: text(event.delta) });
    } else if (event.type === "model_waiting") {
      // Text cannot be taken back, so the person is told that it is void.
      if (this.#streaming.delete(agent)) this.notice(`That reply broke off, and is asked for again: ${event.reason}`);
    } else if (event.type === "model_requested") {
      this.#streaming.delete(agent);
    } else if (event.type === "reply") {
      if (!this.#streaming.delete(agent) && event.message.text)
        send({ sessionUpdate: "agent_message_chunk", messageId, content: text(event.message.text) });
      const { cost } = this.state.usage;
      const spent = agent === LEAD && cost !== undefined ? { amount: cost, currency: "USD" } : undefined;
      if (context) send({ sessionUpdate: "usage_update", ...context, cost: spent });
    }
  }

  #call(event: RunEvent, { id: agent, todos }: AgentSummary, call: CallSummary): void {
    if (event.type !== "tool_started" && event.type !== "tool_output" && event.type !== "tool_ended") return;
    const heading = this.#heading(agent, event.call, call);
    if (event.type !== "tool_ended") {
      const content = call.output ? [verbatim(call.output)] : this.#diffs(agent, editsOf(call));
      this.#upsert(agent, { ...heading, status: "in_progress", content });
      return;
    }
    const diffs = event.error ? [] : this.#diffs(agent, editsOf(call));
    const isFailure = callFailed(event);
    // One that was refused never started, and its heading from the approval is the fuller one.
    const known = this.#announced.has(heading.toolCallId) && !call.subject && { title: undefined };
    this.#upsert(agent, {
      ...heading,
      ...known,
      status: isFailure ? "failed" : "completed",
      content: diffs.length > 0 ? diffs : [verbatim(event.text)],
    } as ToolCall);
    this.#announced.delete(heading.toolCallId);
    if (event.facts?.todos && (agent === LEAD || this.capabilities.subagents)) {
      const entries = todos.map((todo) => ({ ...todo, priority: "medium" as const }));
      this.send(this.sessionOf(agent), { sessionUpdate: "plan", entries });
    }
  }

  #subagent(event: RunEvent, { id }: AgentSummary): void {
    if (event.type === "agent_started" && event.worktree) this.#worktrees.set(id, event.worktree.path);
    // A failure or a flag must reach the person, whatever the lead makes of it.
    if (event.type === "agent_ended" && (event.report.failed || event.report.unsupported.length > 0))
      this.notice(reportLines(event.report).join("\n"));
    if (!this.capabilities.subagents) return;
    const child = { sessionUpdate: "subagent_update" as const, sessionId: this.sessionOf(id) };
    if (event.type === "agent_queued") {
      const description = oneLine(event.delegation.task, 200);
      this.send(this.run, { ...child, title: id, description, capabilities: { cancel: {} } });
    } else if (event.type === "agent_started") {
      this.send(this.run, { ...child, state: { state: "running" }, cwd: event.worktree?.path });
    } else if (event.type === "agent_ended") {
      this.send(this.run, { ...child, state: { state: "idle", stopReason: stopReasonOf(event.report.outcome) } });
    }
    if ((event.type === "agent_queued" || event.type === "mail_posted") && event.message.mail?.from !== "retinue") {
      const ends = { senderSessionId: this.run, recipientSessionId: child.sessionId };
      const content = [text(event.message.text)];
      this.send(child.sessionId, { sessionUpdate: "session_message", messageId: `${event.seq}`, ...ends, content });
    }
  }

  #heading(agent: string, key: string, { tool, subject }: Pick<CallSummary, "tool" | "subject">): ToolCall {
    const kind = KINDS.find(([names]) => names.test(tool))?.[1] ?? "other";
    const whose = agent === LEAD || this.capabilities.subagents ? "" : `${agent}: `;
    const isFile = subject !== "" && /_file$/.test(tool);
    const locations = isFile ? [{ path: this.#pathOf(agent, subject) }] : undefined;
    return {
      toolCallId: `${agent}/${key}`,
      name: tool,
      title: oneLine(`${whose}${tool} ${subject}`, 200),
      kind,
      locations,
    };
  }

  #upsert(agent: string, toolCall: ToolCall): void {
    const isKnown = this.#announced.has(toolCall.toolCallId);
    this.#announced.add(toolCall.toolCallId);
    const session = this.sessionOf(agent);
    if (isKnown) this.send(session, { sessionUpdate: "tool_call_update", ...toolCall });
    else this.send(session, { sessionUpdate: "tool_call", ...toolCall });
  }

  #diffs(agent: string, edits: TextEdit[]) {
    return edits.map(({ path, before, after }) => ({
      type: "diff" as const,
      path: this.#pathOf(agent, path),
      oldText: before || undefined,
      newText: after,
    }));
  }

  #pathOf(agent: string, path: string): string {
    return resolve(this.#worktrees.get(agent) ?? this.root, path);
  }
}

const STOP_REASONS: Partial<Record<Outcome, StopReason>> = {
  completed: "end_turn",
  stopped: "cancelled",
  over_budget: "max_tokens",
  turn_limit: "max_turn_requests",
};

/** Nothing for a failure, which the protocol has no reason for. */
export const stopReasonOf = (outcome: Outcome): StopReason | undefined => STOP_REASONS[outcome];
