// What stands below the scrollback, and how the rows are shared out among its parts.

import { inert, plural } from "../../base/text.js";
import { LEAD, type Run, totalTokens } from "../../index.js";
import type { AgentSummary } from "../state.js";
import { boardRows, elapsedText, shortCount, spinner } from "./board.js";
import { commandRows, runningCommands } from "./command-rows.js";
import { currentModel } from "./commands/models.js";
import { type Frame, fit, type Size, stack, widthOf, wrap } from "./lines.js";
import type { Prompt } from "./prompt.js";
import type { Session } from "./session.js";
import { bold, cyan, dim, italic, type Style, yellow } from "./style.js";

const MENU_ROWS = 8;
const UNREAD_ROWS = 3;
const REASONING_ROWS = 3;
const TODO_ROWS = 4;
/** The board leaves at least this many rows to a reply that is arriving. */
const REPLY_ROWS = 4;

interface Fact {
  text: string;
  /** When the row is too narrow, the lowest goes first. */
  rank: number;
  style?: Style;
}

function modeFact({ planning, sandbox }: Run): Fact {
  if (planning) return { text: "plan mode", rank: 9, style: cyan };
  if (sandbox === "workspace-write") return { text: sandbox, rank: 0 };
  return { text: sandbox, rank: 9, style: sandbox === "read-only" ? dim : yellow };
}

function footer({ run, thread, isAtWork, state }: Session, columns: number): string {
  const isLead = thread.agent === LEAD;
  const { context } = state.agents.get(thread.agent) ?? {};
  const { cost } = run.usage;
  const jobs = run.jobs.list().filter(({ ending }) => !ending).length;
  const isRunning = runningCommands(state, thread.agent).length > 0;
  const all: (Fact | false | undefined)[] = [
    { text: currentModel(run) ?? "no model", rank: 3 },
    modeFact(run),
    { text: `${shortCount(totalTokens(run.usage))} tokens`, rank: 2 },
    cost !== undefined && { text: `$${cost.toFixed(cost < 0.1 ? 3 : 2)}`, rank: 4 },
    context && { text: `context ${Math.round((100 * context.used) / context.size)}%`, rank: 5 },
    jobs > 0 && { text: `${plural(jobs, "job")} (/jobs)`, rank: 6 },
    { text: !isLead ? "Esc back to the lead" : isAtWork ? "Esc interrupts" : "/help", rank: 7 },
    isLead && isAtWork && { text: "Ctrl-T threads", rank: 1 },
    isRunning && { text: "Ctrl-X stop command · Ctrl-B background", rank: 8 },
  ];
  const facts = new Set(all.flatMap((fact) => fact || []));
  for (const fact of [...facts].sort((a, b) => a.rank - b.rank).slice(0, -1)) {
    if (widthOf([...facts].map(({ text }) => text).join(" · ")) <= columns) break;
    facts.delete(fact);
  }
  return [...facts].map(({ text, style = dim }) => style(fit(text, columns))).join(dim(" · "));
}

/** It has no border: a terminal that is narrowed may push wrapped rows into the scrollback, where they would stay. */
export function promptFrame(session: Session, prompt: Prompt, { columns, rows }: Size, notice?: string): Frame {
  const { thread, run } = session;
  const placeholder =
    thread.agent !== LEAD
      ? `Message ${fit(thread.agent, 40)}`
      : run.busy
        ? "Type to steer; Tab queues it"
        : "Ask for something, or type @ for agents and files";
  const editor = prompt.editor.view(
    { columns, rows: Math.max(1, rows >> 1) },
    { placeholder: fit(placeholder, columns - 2) },
  );
  const menu = prompt.menu({ columns, rows: Math.max(1, Math.min(MENU_ROWS, rows - editor.lines.length - 2)) });
  return stack(editor, [""], menu.length > 0 ? menu : [`  ${notice ? yellow(notice) : footer(session, columns - 2)}`]);
}

function reasoningRows(agent: AgentSummary | undefined, columns: number): string[] {
  const tail = agent && !agent.text ? inert(agent.reasoning.slice(-REASONING_ROWS * columns)).trim() : "";
  const rows = tail ? wrap(tail, columns - 2).filter((row) => row.trim() !== "") : [];
  return rows.length > 0 ? [...rows.slice(-REASONING_ROWS).map((row) => `  ${dim(italic(row))}`), ""] : [];
}

/** The tasks that are left, under a count. */
function todoRows(agent: AgentSummary | undefined, columns: number): string[] {
  const { todos = [] } = agent ?? {};
  const left = todos.filter(({ status }) => status !== "completed");
  if (left.length === 0) return [];
  const rows = left
    .slice(0, TODO_ROWS)
    .map(({ content, status }) =>
      status === "pending" ? dim(`  ☐ ${fit(content, columns - 4)}`) : `  ${cyan("▸")} ${fit(content, columns - 4)}`,
    );
  return [dim(`  Tasks: ${todos.length - left.length} of ${todos.length} done`), ...rows];
}

function statusRows(session: Session, working: number, columns: number): string[] {
  const { run, thread, turnAt } = session;
  const unread = [...thread.unread.values()]
    .slice(-UNREAD_ROWS)
    .map((text) => dim(`› ${fit(text, columns - 17)} (not read yet)`));
  unread.push(
    ...session.queue.slice(-UNREAD_ROWS).map((text) => dim(`› ${fit(text, columns - 29)} (queued; ↑ takes it back)`)),
  );
  if (!run.busy) return unread;
  const agent = session.state.agents.get(thread.agent);
  const [lead] = run.agents();
  const doing =
    lead?.state === "asking"
      ? "Waiting for you"
      : lead?.state === "model"
        ? "Thinking"
        : working > 0
          ? `Waiting for ${plural(working, "subagent")}`
          : (lead?.activity ?? "Working");
  const time = elapsedText(performance.now() - turnAt);
  return [
    ...reasoningRows(agent, columns),
    ...todoRows(agent, columns),
    ...unread,
    `${cyan(spinner())} ${bold(fit(doing, columns - time.length - 3))} ${dim(time)}`,
  ];
}

/** The part of the screen that the board may fill. It gives way to whatever the person is reading. */
function boardShare({ thread, state: { requests } }: Session, isAsking: boolean): number {
  if (isAsking) return 0;
  if (thread.agent === LEAD) return requests.size > 0 ? 0.35 : 0.65;
  return requests.size > 0 ? 0 : 0.2;
}

/** `controls` gets the rows that it takes; the status, the board and the arriving reply share the rest. */
export function liveArea(
  session: Session,
  arriving: string[],
  controls: Frame,
  { columns, rows }: Size,
  isAsking: boolean,
): Frame {
  const { team } = session;
  const working = team.filter(({ state }) => state !== "ended").length;
  let free = rows - controls.lines.length - 2;
  const status = free > 0 ? statusRows(session, working, columns).slice(-free) : [];
  free -= status.length;
  const most = Math.floor(rows * boardShare(session, isAsking));
  const board = boardRows(team, { columns, rows: Math.min(most, free - Math.min(arriving.length, REPLY_ROWS)) });
  free -= board.length;
  const output = commandRows(session.state, session.thread.agent, {
    columns,
    rows: Math.min(most || 5, isAsking ? 0 : free - Math.min(arriving.length, REPLY_ROWS), 6),
  });
  free -= output.length;
  const reply = free > 0 ? arriving.slice(-free) : [];
  const progress = status.length + board.length + output.length > 0 ? ["", ...status, ...board, ...output] : [];
  const gap = rows > controls.lines.length ? [""] : [];
  return { ...stack(reply, progress, gap, controls), isMoving: session.run.busy || working > 0 };
}
