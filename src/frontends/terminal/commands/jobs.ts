// /jobs, and the keys that act on one command
import { inert } from "../../../base/text.js";
import type { JobView, Run } from "../../../index.js";
import { elapsedText } from "../board.js";
import { runningCommands } from "../command-rows.js";
import type { Choice } from "../dialogs.js";
import { chopped, fit, hang } from "../lines.js";
import { bold, cyan, dim } from "../style.js";
import { type CommandContext, firstWord, misuse } from "./context.js";

const SHOWN_LINES = 40;

export const jobChoices = (run: Run): Choice[] =>
  run.jobs.list().map(({ id, command }) => ({ value: id, detail: command }));

function rowsOf({ id, agent, command, startedAt, ending, ports }: JobView, columns: number): string[] {
  const state = ending ?? `running for ${elapsedText(Date.now() - startedAt)}`;
  return [
    `  ${bold(id)} ${fit(`${agent} · ${state} · ${command}`, columns - id.length - 3)}`,
    ...ports.map(({ port, url }) => `    ${cyan(fit(`port ${port} is at ${url}`, columns - 4))}`),
  ];
}

export async function jobsCommand({ session }: CommandContext, argument: string): Promise<void> {
  const { jobs } = session.run;
  const { columns } = session;
  const [first, rest] = firstWord(argument);
  if (first === "" || first === "list") {
    const rows = jobs.list().flatMap((job) => rowsOf(job, columns));
    if (rows.length === 0) return session.say("There are no background jobs. Ctrl-B makes one of a running command.");
    return session.show([...rows, dim(fit("  /jobs ID shows a job's output, and /jobs stop ID stops it.", columns))]);
  }
  const name = first === "stop" || first === "show" ? rest : argument;
  if (!name) throw misuse(`Write it as /jobs ${first} ID.`);
  const id = /^\d+$/.test(name) ? `job-${name}` : name;
  if (first === "stop") return jobs.stop(id);
  const lines = inert(await jobs.output(id))
    .trimEnd()
    .split("\n")
    .slice(-SHOWN_LINES);
  const heading = jobs.list().flatMap((job) => (job.id === id ? rowsOf(job, columns) : []));
  session.show([
    ...heading,
    ...hang(
      dim("  └ "),
      lines.flatMap((line) => chopped(line.slice(0, 3 * columns), columns - 4)),
    ),
  ]);
}

/** Acts on the one command in sight, or asks which. */
export async function onCommand(
  { session, ask }: CommandContext,
  action: "stopCommand" | "moveToBackground",
): Promise<void> {
  const commands = runningCommands(session.state, session.thread.agent);
  const title = action === "stopCommand" ? "Stop which command?" : "Move which command to the background?";
  const choices = commands.map(({ agent, call }) => ({ value: agent, detail: call.subject }));
  const agent = commands.length > 1 ? await ask({ title, choices }) : commands[0]?.agent;
  const chosen = commands.find((command) => command.agent === agent);
  if (!chosen) return;
  // The agent may have gone on to another while the person chose.
  if (runningCommands(session.state, chosen.agent).some(({ call }) => call === chosen.call))
    session.run.jobs[action](chosen.agent);
  else session.say("That command has ended.");
}
