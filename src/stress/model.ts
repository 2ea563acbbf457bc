// The scripted model of a stress run. It also notes what it sees, which is evidence that owes nothing to the journal.
import {
  calls,
  callsAll,
  cuts,
  fails,
  hangs,
  misbehaves,
  type ScriptedCall,
  type ScriptedReply,
  type ScriptedRequest,
  says,
} from "../testing/index.js";
import { hangingCommand } from "./leftovers.js";
import {
  answerOf,
  type Fault,
  fileOf,
  indexIn,
  lastLineOf,
  type Plan,
  type Role,
  taskOf,
  taskText,
  waveOf,
} from "./plan.js";

export interface ServerEvidence {
  /** The tasks that the lead was told to delegate are those below this. */
  delegated: number;
  /** By subagent id, how often the lead was given its report. */
  heard: Map<string, number>;
  /** By task, the serial numbers of its first request and of the one that got its answer. */
  firstRequest: Uint32Array;
  lastRequest: Uint32Array;
  /** By task, the turn at which its fault struck, counted from 1. */
  struck: Uint32Array;
  /** The tasks that were handed something other than the file that they asked for. */
  misled: number[];
}

/** The lead is scripted even when the subagents are not, so it must spend next to nothing of the budget. */
const LEAD_USAGE = { input: 1, output: 1 };

const STRIKES: Record<Fault, (index: number) => ScriptedReply> = {
  silent: () => hangs("Let me "),
  "429": () => fails(429, "Rate limit reached.", { "retry-after-ms": "20" }),
  "500": () => fails(500, "The server had an error."),
  cut: () => cuts("Let me "),
  "hung-command": (index) => calls("run_shell_command", { command: hangingCommand(index), timeout_seconds: 0.3 }),
  outage: () => fails(503, "The server is down."),
  overtime: (index) => calls("run_shell_command", { command: hangingCommand(index) }),
  stuck: () => misbehaves("spin"),
  crash: () => misbehaves("throw"),
  heap: () => misbehaves("heap"),
};

/** Each reply says its turn, since a compacted conversation no longer shows how many there have been. */
function progressOf({ body }: ScriptedRequest): { turn: number; news: string[] } {
  const messages: { role: string; content: string }[] = body.messages;
  const at = messages.findLastIndex(({ role }) => role === "assistant");
  const turn = Number(/^Turn (\d+)/.exec(messages[at]?.content ?? "")?.[1] ?? -1) + 1;
  return { turn, news: messages.slice(at + 1).map(({ content }) => content) };
}

/** A fault of the connection strikes once. Any other is the model's reply to that turn, however often it is asked. */
const mayStrike = (fault: Fault, struckAt: number, turn: number): boolean =>
  struckAt === 0 || (struckAt === turn + 1 && !["silent", "429", "500", "cut"].includes(fault));

export class StressModel {
  readonly seen: ServerEvidence;
  roles: Role[] = [];
  #requests = 0;
  #leadTurns = 0;

  constructor(private readonly plan: Plan) {
    const { subagents } = plan;
    this.seen = {
      delegated: 0,
      heard: new Map(),
      firstRequest: new Uint32Array(subagents),
      lastRequest: new Uint32Array(subagents),
      struck: new Uint32Array(subagents),
      misled: [],
    };
  }

  readonly reply = (request: ScriptedRequest): ScriptedReply => {
    if (request.role === "*") return says("So far, all went as planned.", { usage: LEAD_USAGE });
    const { turn, news } = progressOf(request);
    const reply = request.role === "lead" ? this.#lead(turn, news) : this.#subagent(request, turn, news);
    const delayMs = request.role === "lead" ? 0 : this.plan.latencyMs;
    return reply.kind === "answer" ? { text: `Turn ${turn}.`, ...reply, delayMs } : { ...reply, delayMs };
  };

  #lead(turn: number, news: string[]): ScriptedReply {
    const { plan, seen } = this;
    // A request that is sent again holds nothing new.
    if (turn === this.#leadTurns) {
      this.#leadTurns++;
      for (const [, id = ""] of news.join("\n").matchAll(/^\[Retinue\] Report of (.+?): /gm)) {
        // A copy, because a slice would keep the whole request in memory.
        seen.heard.set(structuredClone(id), (seen.heard.get(id) ?? 0) + 1);
      }
    }
    const from = Math.min(plan.subagents, turn * waveOf(plan));
    seen.delegated = Math.min(plan.subagents, from + waveOf(plan));
    const wave = Array.from({ length: seen.delegated - from }, (_, offset): ScriptedCall => {
      const { role, timeoutSeconds } = taskOf(plan, this.roles, from + offset);
      const task = taskText(from + offset, plan.steps);
      return [
        "delegate_to_agent",
        { agent_name: role.name, task, inputs: role.inputs, timeout_seconds: timeoutSeconds },
      ];
    });
    return { ...callsAll(...wave), usage: LEAD_USAGE };
  }

  #subagent({ task, tools, results }: ScriptedRequest, turn: number, news: string[]): ScriptedReply {
    const { plan, seen } = this;
    const index = indexIn(task);
    const { fault, faultAt } = taskOf(plan, this.roles, index);
    seen.firstRequest[index] ||= ++this.#requests;
    if (results.at(-1)?.name === "read_file") {
      const [result = ""] = news;
      if (!result.includes(lastLineOf(fileOf(index, turn - 1))) && !/^Refused|interrupted/.test(result))
        seen.misled.push(index);
    }
    const isLastTurn = turn >= plan.steps || !tools.includes("read_file");
    if (fault && (turn === faultAt || isLastTurn) && mayStrike(fault, seen.struck[index] ?? 0, turn)) {
      seen.struck[index] = turn + 1;
      return STRIKES[fault](index);
    }
    if (!isLastTurn) return calls("read_file", { path: fileOf(index, turn) });
    seen.lastRequest[index] ||= ++this.#requests;
    return says(answerOf(index));
  }
}
