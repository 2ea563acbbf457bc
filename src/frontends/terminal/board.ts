// The live table of subagents.
import { type AgentView, LEAD, standingOf, totalTokens } from "../../index.js";
import type { Standing } from "../../protocol/report.js";
import { awaitsLanding } from "../state.js";
import { fit, pad, type Size, widthOf } from "./lines.js";
import { bold, cyan, dim, green, red, type Style, yellow } from "./style.js";

interface StateLabel {
  word: string;
  mark: string;
  style: Style;
  /** Lower ranks keep their rows when there are too many. */
  rank: number;
}

const AT_WORK = 2;
const SPINNER = "◐◓◑◒";
const SPIN_MS = 160;
/** From this width on, a row has room for its task beside its tool. */
const WIDE = 110;

export const spinner = (): string => SPINNER[Math.floor(performance.now() / SPIN_MS) % SPINNER.length] as string;

export function elapsedText(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, "0")}s`;
}

export const shortCount = (count: number): string =>
  count < 1000 ? String(count) : count < 999_950 ? `${(count / 1000).toFixed(1)}k` : `${(count / 1e6).toFixed(1)}M`;

const ENDED: Partial<Record<Standing, Omit<StateLabel, "word">>> = {
  failed: { mark: "✗", style: red, rank: 1 },
  flagged: { mark: "!", style: yellow, rank: 1 },
  completed: { mark: "✓", style: green, rank: 4 },
};

/** Only work that is whole, and of which nothing is in doubt, is green. */
export const lookOf = (standing: Standing): Omit<StateLabel, "word"> =>
  ENDED[standing] ?? { mark: "■", style: yellow, rank: 4 };

function labelOf({ id, state, report }: AgentView): StateLabel {
  if (state === "asking") return { word: "asking", mark: "?", style: yellow, rank: 0 };
  if (state === "queued") return { word: "queued", mark: "○", style: dim, rank: 3 };
  if (state !== "ended") {
    const word = { model: "thinking", tools: "running", waiting: "waiting" }[state];
    return { word, mark: spinner(), style: cyan, rank: AT_WORK };
  }
  if (id === LEAD || !report) return { word: "idle", mark: "○", style: dim, rank: 4 };
  const standing = standingOf(report);
  if (standing === "completed" && awaitsLanding(report)) return { word: "unlanded", ...lookOf("unfinished") };
  const how = standing === "failed" && report.outcome !== "completed" ? report.outcome.replace("_", " ") : standing;
  return { word: how === "completed" ? "done" : how, ...lookOf(standing) };
}

export const nameOf = ({ id, nickname }: AgentView): string => (nickname ? `${id} (${nickname})` : id);

/** The number is what tells the instances of a role apart. */
function shortId(id: string, columns: number): string {
  const [number = ""] = /-\d+$/.exec(id) ?? [];
  return fit(id.slice(0, id.length - number.length), columns - number.length) + number;
}

/** A row for each agent, in columns. `withTask` puts the task in the row, too. */
export function agentRows(agents: AgentView[], columns: number, withTask = true): string[] {
  const cells = agents.map((agent) => ({
    label: labelOf(agent),
    name:
      columns < WIDE
        ? shortId(agent.id, Math.max(Math.min(12, columns - 28), columns >> 2))
        : fit(nameOf(agent), columns >> 2),
    model: fit(agent.model, Math.max(8, Math.floor(columns / (columns < WIDE ? 4.5 : 4)))),
    figures: `${elapsedText(agent.workedMs).padStart(6)} ${shortCount(totalTokens(agent.usage)).padStart(6)}`,
    agent,
  }));
  const widest = (text: (cell: (typeof cells)[number]) => string, least = 0): number =>
    cells.reduce((most, cell) => Math.max(most, widthOf(text(cell))), least);
  const [name, state] = [widest((cell) => cell.name), widest((cell) => cell.label.word, 8)];
  const free = columns - name - state - widest((cell) => cell.figures) - 5;
  const model = Math.min(
    widest((cell) => cell.model),
    free - 1,
  );
  const rest = free - model - 1;
  return cells.map(({ label, agent, ...cell }) => {
    const wanted = agent.activity ?? agent.report?.reason ?? "";
    const activity = fit(wanted, withTask ? Math.max(Math.min(rest, 20), rest >> 1) : rest);
    const taskWidth = withTask ? rest - (activity ? widthOf(activity) + 3 : 0) : 0;
    const task = taskWidth > 3 && agent.task ? dim((activity && " · ") + fit(agent.task, taskWidth)) : "";
    return [
      label.style(label.mark),
      bold(pad(cell.name, name)),
      label.style(pad(label.word, state)),
      ...(model > 3 ? [dim(pad(fit(cell.model, model), model)), pad(activity + task, rest)] : []),
      dim(cell.figures),
    ].join(" ");
  });
}

function countsText(agents: AgentView[]): string {
  const counts = new Map<string, number>();
  for (const { word, rank } of agents.map(labelOf).sort((a, b) => a.rank - b.rank)) {
    const kind = rank === AT_WORK ? "at work" : word;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  return [...counts].map(([kind, count]) => `${count} ${kind}`).join(", ");
}

/** Never more than `rows` rows. Those that ask, failed or work come before the rest, which fold into a count. */
export function boardRows(agents: AgentView[], { columns, rows }: Size): string[] {
  if (rows < 1) return [];
  if (columns < WIDE && agents.length * 2 <= rows) {
    const tasks = agents.map(({ task, nickname }) =>
      dim(`  └ ${fit(nickname ? `${nickname}: ${task}` : task, columns - 4)}`),
    );
    return agentRows(agents, columns, false).flatMap((row, index) => [row, tasks[index] as string]);
  }
  if (agents.length <= rows) return agentRows(agents, columns);
  const ranked = agents.map((agent) => ({ agent, rank: labelOf(agent).rank })).sort((a, b) => a.rank - b.rank);
  const folded = new Set(ranked.slice(rows - 1).map(({ agent }) => agent));
  const shown = agents.filter((agent) => !folded.has(agent));
  return [...agentRows(shown, columns), dim(fit(`+ ${folded.size} more: ${countsText([...folded])}`, columns))];
}
