// The one fold from a run's events to what front ends show. An event costs the same however many agents there are.
// The page's script imports this file too, so it uses nothing of Node's.
import { SUBMIT_REPORT } from "../protocol/actor.js";
import type { BatchCounts } from "../protocol/batch.js";
import { hasFailed, type Request, type Todo } from "../protocol/calls.js";
import { type EventOf, LEAD, type RunEvent } from "../protocol/events.js";
import { addUsage, NO_USAGE, totalTokens, type Usage } from "../protocol/messages.js";
import { type Report, STANDINGS, type Standing } from "../protocol/report.js";
import { awaitsLanding, standingOf } from "../protocol/standing.js";

export { awaitsLanding, tallyOf } from "../protocol/standing.js";
export { hasFailed, STANDINGS };

/** Of reasoning and of a call's output, at least this many of the last characters are kept, and at most twice as many. */
export const TAIL_LENGTH = 4000;

export interface Counts {
  calls: number;
  refusals: number;
  /** What the latest report cites or says that the record does not bear out. It stands until the next report. */
  unsupported: number;
}

export interface RoleUsage {
  role: string;
  model: string;
  usage: Usage;
}

export interface CallSummary {
  tool: string;
  /** The command, URL or path; for a search, what it looks for. Empty if the call never started. */
  subject: string;
  /** The JSON that the model wrote. A script's calls have none. */
  arguments?: string;
  /** The end of what it has printed so far. */
  output: string;
}

export interface AgentSummary extends Counts {
  readonly id: string;
  readonly role: string;
  model: string;
  standing: Standing;
  retriedBy?: string;
  /** Whether it reports to a program or a batch, and so the lead need not land its work. */
  isDirect?: boolean;
  /** What has become of the work in its worktree. */
  work?: NonNullable<Report["fate"]> | "unlanded";
  restarts: number;
  /** In tokens, as of its latest reply: how much of the context window is used. */
  context?: { used: number; size: number };
  todos: Todo[];
  usage: Usage;
  readonly filesChanged: Set<string>;
  readonly changedMeanwhile: Set<string>;
  /** The number of the last turn in which it was queued or started. */
  turn: number;
  /** The reply that is arriving, which no transcript has yet. */
  text: string;
  /** The end of the reasoning that is arriving. */
  reasoning: string;
  /** By key, the calls at work. */
  readonly running: Map<string, CallSummary>;
  /** The call that it started or asked about last, until it ends its work. */
  latestCall?: Pick<CallSummary, "tool" | "subject">;
  /** By id, the arguments of its latest reply's calls. */
  replyArguments?: Map<string, string>;
}

/** What an event was about, as it is after the event. That includes what the event took out of the state. */
export interface Affected {
  agent?: AgentSummary;
  call?: CallSummary;
  request?: Request;
}

/** Whose record an event belongs to. */
function agentOf(event: RunEvent): string | undefined {
  if ("agent" in event) return event.agent;
  return event.type === "turn_ended" || event.type === "settings_changed" ? LEAD : undefined;
}

/** A piece of a stream, of which there are too many to log. */
export const isDelta = (event: RunEvent): boolean => "delta" in event;

/** The model's own id for a call. The key of a call made by a script gives an id that no reply has. */
export const callIdOf = (key: string): string => key.slice(key.indexOf(":") + 1);

export const isCheckCall = (key: string): boolean => key.startsWith("check:");

/** A command fails also when a pipe or a later command hides its status. */
export const callFailed = ({ error, facts }: EventOf<"tool_ended">): boolean =>
  error !== undefined || (facts?.command !== undefined && hasFailed(facts.command));

export function argumentsOf({ arguments: json = "{}" }: CallSummary): Record<string, unknown> {
  try {
    return { ...JSON.parse(json) };
  } catch {
    // The broker mends some arguments that are not valid JSON.
    return {};
  }
}

export const textArguments = (call: CallSummary): Record<string, string | undefined> =>
  Object.fromEntries(
    Object.entries(argumentsOf(call)).filter((entry): entry is [string, string] => typeof entry[1] === "string"),
  );

function callOf(agent: AgentSummary, key: string, tool: string, subject = ""): CallSummary {
  const call = { tool, subject, arguments: agent.replyArguments?.get(callIdOf(key)), output: "" };
  if (tool !== "glob" && tool !== "search_file_content") return call;
  // The subject of a search is its folder, but a person wants to know what it looks for.
  const { pattern, path } = textArguments(call);
  return pattern ? { ...call, subject: `${pattern}${path ? ` in ${path}` : ""}` } : call;
}

/** Cutting copies the text, so it is done seldom, and never through a character. */
const tailOf = (text: string): string =>
  text.length > TAIL_LENGTH * 2 ? text.slice(-TAIL_LENGTH - 1).replace(/^[\udc00-\udfff]/, "") : text;

function clearReply(agent: AgentSummary): void {
  agent.text = "";
  agent.reasoning = "";
}

function clearWork(agent: AgentSummary): void {
  clearReply(agent);
  agent.running.clear();
  agent.latestCall = undefined;
}

/** Only `apply` and `halt` change it. A closed subagent leaves `agents`, and stays in the totals. */
export class ViewState {
  /** In the order in which they came. A run may have no lead at all, as in a batch. */
  readonly agents = new Map<string, AgentSummary>();
  /** The ids of the agents that are queued or at work. */
  readonly busy = new Set<string>();
  /** By id, the requests that wait for a person, oldest first. */
  readonly requests = new Map<number, Request>();
  /** The subagents whose work the lead has neither landed, kept nor discarded. */
  readonly unlanded = new Set<string>();
  turns = 0;
  /** Whether a turn has started and not ended. */
  inTurn = false;
  /** That of the latest turn. */
  answer = "";
  subagents = 0;
  /** Set if the run is a batch. These count, and not `standings`: a row may take several subagents, or none here. */
  batch: BatchCounts | undefined;
  /** How many subagents have each. */
  readonly standings = Object.fromEntries(STANDINGS.map((name) => [name, 0])) as Record<Standing, number>;
  readonly counts: Counts = { calls: 0, refusals: 0, unsupported: 0 };
  usage = NO_USAGE;
  readonly usageByRole = new Map<string, RoleUsage>();

  apply(event: RunEvent): Affected {
    this.#applyToRun(event);
    const agent = this.agents.get(agentOf(event) ?? "");
    if (agent) this.#applyToAgent(agent, event);
    return { agent, call: agent && this.#applyToCall(agent, event), request: this.#applyToRequest(event) };
  }

  /** The process has gone, so whoever had work has not finished it. */
  halt(): void {
    for (const agent of this.agents.values()) {
      if (agent.standing === "running" || agent.standing === "queued") this.#setStanding(agent, "unfinished");
      agent.running.clear();
    }
    this.busy.clear();
    this.requests.clear();
  }

  #applyToRun(event: RunEvent): void {
    switch (event.type) {
      case "turn_started":
        this.turns++;
        this.inTurn = true;
        this.busy.add(LEAD);
        if (!event.to && !event.review) this.#add(LEAD, LEAD, "").standing = "running";
        break;
      // The person's own calls count as the lead's, and may come before it has ever started.
      case "request_opened":
      case "tool_started":
      case "tool_ended":
        if (event.agent === LEAD) this.#add(LEAD, LEAD, "");
        break;
      case "turn_ended":
        this.inTurn = false;
        this.answer = event.answer;
        this.busy.delete(LEAD);
        break;
      case "agent_queued":
        this.#add(event.agent, event.name, event.model);
        this.busy.add(event.agent);
        break;
      // Outside a turn, mail waits for the lead.
      case "mail_posted":
        if (event.agent !== LEAD) this.busy.add(event.agent);
        break;
      case "agent_started":
        this.#add(event.agent, event.agent, event.model);
        if (event.agent !== LEAD || this.inTurn) this.busy.add(event.agent);
        break;
      case "agent_ended":
      case "agent_closed":
        this.busy.delete(event.agent);
        break;
      case "batch_progress":
        this.batch = event.counts;
        if (event.usage) this.usage = addUsage(this.usage, event.usage);
        break;
      case "run_resumed":
      case "run_ended":
        this.halt();
    }
  }

  #applyToAgent(agent: AgentSummary, event: RunEvent): void {
    switch (event.type) {
      case "agent_queued": {
        agent.turn = this.turns;
        agent.isDirect = event.reportsBy === "host";
        const replaced = this.agents.get(event.delegation.retryOf ?? "");
        if (replaced) replaced.retriedBy = agent.id;
        if (replaced?.standing === "failed") this.#setStanding(replaced, "retried");
        break;
      }
      case "mail_posted":
        if (agent.id === LEAD || agent.standing === "running") break;
        this.#setStanding(agent, "queued");
        break;
      case "agent_started":
        agent.model = event.model;
        if (event.worktree) agent.work = "unlanded";
        agent.turn = this.turns;
        if (this.busy.has(agent.id)) this.#setStanding(agent, "running");
        break;
      case "text":
        agent.text += event.delta;
        break;
      case "reasoning":
        agent.reasoning = tailOf(agent.reasoning + event.delta);
        break;
      case "model_requested":
      case "model_waiting":
        clearReply(agent);
        break;
      case "reply":
        clearReply(agent);
        if (event.contextWindow) agent.context = { used: totalTokens(event.usage), size: event.contextWindow };
        agent.replyArguments = new Map(event.message.calls.map((call) => [call.id, call.arguments]));
        this.#spend(agent, event.usage);
        break;
      case "summarised":
        this.#spend(agent, event.usage);
        break;
      case "request_opened":
        if (event.request.kind === "approval") agent.latestCall = { tool: event.request.tool, subject: "" };
        break;
      case "job_ended":
        this.#observe(agent, event);
        break;
      case "agent_restarted":
        agent.restarts++;
        agent.running.clear();
        break;
      case "agent_ended":
        clearWork(agent);
        // After a resume, an interrupted subagent still makes its last reply's calls.
        if (!event.report.interrupted) agent.replyArguments = undefined;
        this.#setStanding(agent, standingOf(event.report));
        this.#count(agent, "unsupported", event.report.unsupported.length - agent.unsupported);
        // The report also counts a call that a kill left without a result.
        this.#count(agent, "calls", event.report.observed.calls - agent.calls);
        this.#settle(agent, event.report);
        // Changes in a worktree are found when it is settled.
        for (const path of event.report.observed.filesChanged) agent.filesChanged.add(path);
        break;
      case "work_settled":
        this.#settle(agent, event);
        break;
      case "turn_ended": {
        clearWork(agent);
        // A turn that went straight to a subagent says nothing of the lead.
        if (agent.standing !== "running" && agent.standing !== "unfinished") break;
        const { outcome, check } = event;
        const isSound = (outcome === "completed" || outcome === "stopped") && check?.passed !== false;
        this.#setStanding(agent, isSound ? outcome : "failed");
        break;
      }
      case "agent_closed":
        this.agents.delete(agent.id);
        this.unlanded.delete(agent.id);
    }
  }

  #applyToCall(agent: AgentSummary, event: RunEvent): CallSummary | undefined {
    switch (event.type) {
      case "tool_started": {
        const call = callOf(agent, event.call, event.tool, event.subject);
        agent.running.set(event.call, call);
        agent.latestCall = call;
        return call;
      }
      case "tool_output": {
        const call = agent.running.get(event.call);
        if (call) call.output = tailOf(call.output + event.delta);
        return call;
      }
      case "tool_ended": {
        const call = agent.running.get(event.call) ?? callOf(agent, event.call, event.tool);
        agent.running.delete(event.call);
        if (event.tool !== SUBMIT_REPORT) this.#count(agent, "calls", 1);
        this.#observe(agent, event);
        return call;
      }
    }
  }

  #applyToRequest(event: RunEvent): Request | undefined {
    if (event.type === "request_opened") {
      this.requests.set(event.request.id, event.request);
      return event.request;
    }
    if (event.type !== "request_closed") return undefined;
    const request = this.requests.get(event.id);
    this.requests.delete(event.id);
    return request;
  }

  #add(id: string, role: string, model: string): AgentSummary {
    const known = this.agents.get(id);
    if (known) return known;
    const agent: AgentSummary = {
      id,
      role,
      model,
      // The lead is never queued.
      standing: id === LEAD ? "completed" : "queued",
      restarts: 0,
      todos: [],
      usage: NO_USAGE,
      calls: 0,
      refusals: 0,
      unsupported: 0,
      filesChanged: new Set(),
      changedMeanwhile: new Set(),
      turn: 0,
      text: "",
      reasoning: "",
      running: new Map(),
    };
    this.agents.set(id, agent);
    if (id === LEAD) return agent;
    this.subagents++;
    this.standings.queued++;
    return agent;
  }

  #settle(agent: AgentSummary, work: Parameters<typeof awaitsLanding>[0]): void {
    if (work.worktree) agent.work = work.fate ?? "unlanded";
    if (awaitsLanding(work) && !agent.isDirect) this.unlanded.add(agent.id);
    else this.unlanded.delete(agent.id);
  }

  #setStanding(agent: AgentSummary, standing: Standing): void {
    if (agent.id !== LEAD) {
      this.standings[agent.standing]--;
      this.standings[standing]++;
    }
    agent.standing = standing;
  }

  #count(agent: AgentSummary, what: keyof Counts, more: number): void {
    agent[what] += more;
    this.counts[what] += more;
  }

  #observe(agent: AgentSummary, { facts }: EventOf<"tool_ended" | "job_ended">): void {
    agent.todos = facts?.todos ?? agent.todos;
    if (facts?.refusal) this.#count(agent, "refusals", 1);
    for (const path of facts?.changed ?? []) agent.filesChanged.add(path);
    for (const path of facts?.changedMeanwhile ?? []) agent.changedMeanwhile.add(path);
  }

  #spend(agent: AgentSummary, usage: Usage): void {
    const { role, model } = agent;
    const key = `${role}\n${model}`;
    this.usageByRole.set(key, { role, model, usage: addUsage(this.usageByRole.get(key)?.usage ?? NO_USAGE, usage) });
    agent.usage = addUsage(agent.usage, usage);
    this.usage = addUsage(this.usage, usage);
  }
}
