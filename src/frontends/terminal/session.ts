import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import {
  type AgentView,
  type EventOf,
  LEAD,
  type Request,
  type Run,
  type RunEvent,
  type RunOptions,
  type Supervisor,
  type TurnResult,
} from "../../index.js";
import { type Affected, isDelta, ViewState } from "../state.js";
import { callText, filesText, jobText, noticeText } from "../wording.js";
import { nameOf } from "./board.js";
import { errorRows, marked, warningRows } from "./event-rows.js";
import { fit } from "./lines.js";
import { subjectOf } from "./request-text.js";
import type { Screen } from "./screen.js";
import { bold, cyan, dim, yellow } from "./style.js";
import { Thread } from "./thread.js";

const ANSWERS = {
  once: "approved once",
  always: "approved for this run",
  save: "approved, and saved as a rule",
  no: "refused",
  reply: "answered",
};

const isAtWork = ({ state }: AgentView): boolean => state !== "ended";

export interface SessionListener {
  /** A turn is over. `completed` is false if it was cut short, or never began. */
  turnEnded(completed: boolean): void;
  needsPerson(request: Request): void;
}

/** One run as the person sees it: the thread that they are in, and the requests that wait for them. */
export class Session {
  run!: Run;
  readonly lead: Thread;
  /** The thread on the screen. The lead's rows are kept while it is another. */
  thread: Thread;
  readonly state = new ViewState();
  /** When the turn under way began. */
  turnAt = 0;
  /** Prompts that wait for the turn under way to end. */
  readonly queue: string[] = [];
  readonly #commands = new Set<AbortController>();
  #isStopping = false;

  private constructor(
    private readonly screen: Screen,
    private readonly debug: boolean,
    private readonly listener: SessionListener,
  ) {
    this.thread = this.lead = new Thread(
      LEAD,
      () => this.columns,
      () => this.state.usage,
    );
  }

  static async open(
    supervisor: Supervisor,
    screen: Screen,
    listener: SessionListener,
    { debug = false, ...options }: Pick<RunOptions, "agent" | "plan"> & { resume?: string | true; debug?: boolean },
  ): Promise<Session> {
    const session = new Session(screen, debug, listener);
    const early: RunEvent[] = [];
    const onEvent = (event: RunEvent) => (session.run ? session.#apply(event) : early.push(event));
    session.run = await supervisor.open({ ...options, interactive: true, introduce: true, onEvent });
    if (options.resume) session.#replay();
    for (const event of early) session.#apply(event);
    return session;
  }

  get columns(): number {
    return this.screen.size.columns;
  }

  /** Whether there is anything to resume. */
  get hasBegun(): boolean {
    const { turns, subagents } = this.state;
    return turns + subagents > 0;
  }

  get isAtWork(): boolean {
    return this.run.busy || this.#commands.size > 0 || this.run.agents().slice(1).some(isAtWork);
  }

  get agents(): AgentView[] {
    return this.run.agents().map((agent) => this.#withLatestCall(agent));
  }

  /** The subagents for the board. */
  get team(): AgentView[] {
    const { agents, inTurn, turns } = this.state;
    const isOfThisTurn = ({ id }: AgentView): boolean => inTurn && this.run.busy && agents.get(id)?.turn === turns;
    const subagents = this.run.agents().slice(1);
    return subagents
      .filter((agent) => isAtWork(agent) || isOfThisTurn(agent))
      .map((agent) => this.#withLatestCall(agent));
  }

  show(rows: string[]): void {
    this.thread.add(rows);
    this.screen.refresh(true);
  }

  say(text: string): void {
    this.show(marked(" ", text, this.columns));
  }

  fail(error: unknown): void {
    this.show(errorRows((this.debug && error instanceof Error && error.stack) || messageOf(error), this.columns));
  }

  /** Starts a turn, or steers the agent whose thread is open. */
  async send(text: string): Promise<void> {
    if (this.thread !== this.lead) this.run.send(text, this.thread.agent);
    else if (this.run.busy) this.run.send(text);
    else await this.turn(() => this.run.prompt(text));
  }

  async turn(work: () => Promise<TurnResult>): Promise<void> {
    let completed = false;
    try {
      completed = (await this.during(work)).outcome === "completed";
    } finally {
      this.listener.turnEnded(completed);
    }
  }

  /** Runs the person's own command. The lead sees its output with its next request. */
  async shell(command: string): Promise<void> {
    const running = new AbortController();
    this.#commands.add(running);
    const { text } = await this.run.shell(command, running.signal).finally(() => this.#commands.delete(running));
    if (this.run.planning && /read-only/i.test(text))
      this.say("In plan mode your own commands can only read, too. Shift-Tab ends it.");
  }

  refresh(): void {
    this.screen.refresh();
  }

  /** Shows the lead as at work until `work` ends. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    if (!this.run.busy) this.turnAt = performance.now();
    return work().finally(() => this.screen.refresh(true));
  }

  async interrupt(): Promise<void> {
    // The person's own command goes first, and alone.
    for (const running of this.#commands) running.abort();
    if (this.#isStopping || this.#commands.size > 0) return;
    this.#isStopping = true;
    const stopped = this.team.filter(isAtWork).map(({ id }) => id);
    await this.run.stop().finally(() => {
      this.#isStopping = false;
    });
    const names = `Stopped ${filesText(stopped, 50)}. The lead is told, and their histories are kept: ask it to carry on, or send one a message with /agent.`;
    this.show(marked(yellow("■"), stopped.length > 0 ? `Interrupted. ${names}` : "Interrupted.", this.columns));
  }

  switchTo(id: string): void {
    if (id === this.thread.agent) return;
    const events = id === LEAD ? [] : this.run.transcript(id);
    const agent = this.run.agents().find((known) => known.id === id) as AgentView;
    const title = fit(id === LEAD ? "back with the lead" : `${nameOf(agent)} · ${agent.model}`, this.columns - 8);
    this.screen.print([...this.thread.take().ready, "", `${cyan("━━━")} ${bold(title)} ${cyan("━━━")}`]);
    this.thread = id === LEAD ? this.lead : new Thread(id, () => this.columns);
    const past = new ViewState();
    for (const event of events) this.thread.apply(event, past.apply(event));
    const arriving = id !== LEAD && this.state.agents.get(id)?.text;
    if (arriving) this.thread.addText(arriving);
  }

  /** Most calls are too quick to be seen, so an agent that thinks or asks is shown with its latest. */
  #withLatestCall(agent: AgentView): AgentView {
    if (agent.state !== "model" && agent.state !== "asking") return agent;
    const call = this.state.agents.get(agent.id)?.latestCall;
    return { ...agent, activity: call && callText(call) };
  }

  #replay(): void {
    for (const event of this.run.project.runs.events(this.run.id)) {
      const affected = this.state.apply(event);
      if (concernsLead(event)) this.lead.apply(event, affected);
    }
    const unfinished = this.state.inTurn
      ? " Its last turn is unfinished: /continue carries it on."
      : this.run.hasPlan
        ? " Its plan waits for you: /plan"
        : "";
    this.say(`Resumed run ${this.run.id}.${unfinished}`);
  }

  #apply(event: RunEvent): void {
    const affected = this.state.apply(event);
    if (concernsLead(event)) this.lead.apply(event, affected);
    if (this.thread !== this.lead && affected.agent?.id === this.thread.agent) this.thread.apply(event, affected);
    if (this.debug && !isDelta(event))
      this.thread.add(marked(" ", oneLine(JSON.stringify(event), 2000), this.columns, dim), "notes");
    this.#announce(event, affected);
    this.screen.refresh();
  }

  /** What the person is told whichever thread is open. */
  #announce(event: RunEvent, { request }: Affected): void {
    switch (event.type) {
      case "mail_posted":
        if (event.message.mail?.from === "person" && event.agent !== LEAD && event.agent !== this.thread.agent)
          this.say(`Sent to ${event.agent}: ${oneLine(event.message.text, 300)}`);
        break;
      case "agent_closed":
        if (event.agent === this.thread.agent) this.switchTo(LEAD);
        break;
      case "request_opened":
        this.listener.needsPerson(event.request);
        break;
      case "request_closed":
        if (request && event.by !== "--yes") this.#showAnswer(request, event);
        break;
      case "job_started":
      case "job_listening":
      case "job_ended":
        this.thread.add(marked(" ", jobText(event), this.columns, dim), "notes");
        break;
      case "notice":
        if (event.isInfo) this.thread.add(marked(" ", event.message, this.columns, dim), "notes");
        else this.thread.add(warningRows(noticeText(event), this.columns), "notes");
        break;
      case "turn_ended":
        if (this.thread !== this.lead) this.say("The lead's turn has ended. Esc goes back to it.");
    }
  }

  #showAnswer(request: Request, { answer, by }: EventOf<"request_closed">): void {
    const verdict = answer ? ANSWERS[answer.decision] : by === "rule" ? "settled by a rule" : "withdrawn";
    const subject = `${request.kind === "approval" ? request.tool : ""} ${subjectOf(request, this.run.project.place)}`;
    const words = answer && ("text" in answer ? answer.text : "reason" in answer && answer.reason);
    const text = `${request.agent} · ${oneLine(subject, 200)} · ${verdict}${words ? `: ${words}` : ""}`;
    this.thread.add(marked(yellow("?"), text, this.columns, dim), "calls");
  }
}

const concernsLead = (event: RunEvent): boolean =>
  !("agent" in event) || event.agent === LEAD || event.type === "agent_queued" || event.type === "agent_ended";
