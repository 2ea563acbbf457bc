// /agent
import { closest } from "../../../base/text.js";
import { LEAD, type Run } from "../../../index.js";
import { agentRows } from "../board.js";
import type { Choice } from "../dialogs.js";
import { type CommandContext, firstWord, misuse } from "./context.js";

export const threads = (run: Run): Choice[] => run.agents().map(({ id, task }) => ({ value: id, detail: task }));

/** A thread is named by its id, its nickname, or its role if that has only one. */
function threadId(run: Run, name: string): string {
  const all = run.agents();
  const named = all.filter((agent) => [agent.name, agent.nickname].includes(name));
  const id = all.find((agent) => agent.id === name)?.id ?? (named.length === 1 ? named[0]?.id : undefined);
  if (id) return id;
  const meant =
    named[0]?.id ??
    closest(
      name,
      all.map((agent) => agent.id),
    );
  throw misuse(`There is no thread "${name}". ${meant ? `Did you mean ${meant}?` : "/agent lists them."}`);
}

export async function chooseThread({ session, ask }: CommandContext): Promise<void> {
  const { run } = session;
  if (run.agents().length === 1)
    return session.say("No subagent has been started yet. /agents lists those that can be.");
  const id = await ask({
    title: "Threads",
    choices: threads(run),
    current: session.thread.agent,
    rows(choices, columns) {
      const views = new Map(session.agents.map((view) => [view.id, view]));
      return agentRows(
        choices.flatMap(({ value }) => views.get(value) ?? []),
        columns,
      );
    },
  });
  if (id) session.switchTo(id);
}

export async function threadCommand(context: CommandContext, argument: string): Promise<void> {
  const { session } = context;
  const { run } = session;
  const [verb, rest] = firstWord(argument);
  const [name, message] = firstWord(rest);
  if (!verb) return chooseThread(context);
  if (verb === "list") return session.show(agentRows(session.agents, session.columns));
  if (!["send", "stop", "close"].includes(verb)) return session.switchTo(threadId(run, argument));
  const id = name ? threadId(run, verb === "send" ? name : rest) : session.thread.agent;
  if (verb === "send") {
    if (!message) throw misuse("Write it as /agent send ID MESSAGE.");
    if (id === LEAD && !run.busy) await session.turn(() => run.prompt(message));
    else run.send(message, id);
    return;
  }
  if (id === LEAD) throw misuse(`Name a subagent: /agent ${verb} ID. Esc interrupts the lead.`);
  await (verb === "stop" ? run.stop(id) : run.closeAgent(id));
  session.say(verb === "stop" ? `Stopped ${id}. A message to it carries it on.` : `Closed ${id}.`);
}
