import { commandNamed } from "../../../base/command-names.js";
import { closest, oneLine, plural } from "../../../base/text.js";
import type { Run, SandboxMode } from "../../../index.js";
import type { Choice } from "../dialogs.js";
import { personRows } from "../event-rows.js";
import { hang, pad, wrap } from "../lines.js";
import { bold } from "../style.js";
import { threadCommand, threads } from "./agent.js";
import { diff, redo, rewind, undo } from "./changes.js";
import { type CommandContext, firstWord, misuse } from "./context.js";
import { jobChoices, jobsCommand } from "./jobs.js";
import { chooseEffort, chooseModel, efforts, modelNames } from "./models.js";
import { plan } from "./plan.js";
import { resume } from "./resume.js";
import { usageRows } from "./usage.js";
import { afterWork, checkCommand, workCommand } from "./work.js";

interface Command {
  name: string;
  takes?: string;
  summary: string;
  /** What may follow these words. */
  next?(words: string[], run: Run): Choice[];
  run(context: CommandContext, argument: string): unknown;
}

const MODES: (Choice & { value: SandboxMode })[] = [
  { value: "read-only", detail: "agents change nothing" },
  { value: "workspace-write", detail: "agents write in the workspace; commands run in the sandbox" },
  { value: "danger-full-access", detail: "no sandbox: commands have all of your rights" },
];

const KEYS = [
  ["@name task", "give a task straight to a subagent"],
  ["@path", "attach a file, a folder's listing or an image"],
  ["!command", "run a command, whose output the lead then sees"],
  ["Enter", "send; while agents work, this steers the lead"],
  ["Ctrl-J, \\ Enter", "a new line (also Alt-Enter)"],
  ["↑ ↓, Ctrl-R", "earlier prompts; search them"],
  ["Tab", "complete; else queue it for the next turn (↑ takes it back)"],
  ["Shift-Tab", "plan mode on or off"],
  ["Ctrl-G", "write in $EDITOR"],
  ["Ctrl-T", "choose a thread"],
  ["Ctrl-X, Ctrl-B", "stop a running command; move it to the background"],
  ["Esc", "leave a thread; else interrupt"],
  ["Ctrl-C", "clear the text; else interrupt; twice, exit"],
];

export const roles = (run: Run): Choice[] =>
  run.project.agents
    .filter(({ hidden }) => !hidden)
    .map(({ name, description }) => ({ value: name, detail: description }));

async function agents({ session }: CommandContext, argument: string): Promise<void> {
  const { run } = session;
  const [verb, name] = firstWord(argument);
  const { agentInfoText, agentListText } = await import("../../cli/agent-text.js");
  if (verb === "" || verb === "list") session.say(agentListText(run.project, session.columns - 2));
  else if (verb === "info" && name) session.say(agentInfoText(run.project, name));
  else if (verb === "reload") {
    await run.reloadAgents();
    session.say(`Reloaded ${plural(run.project.agents.length, "agent")}.`);
  } else throw misuse("Write it as /agents list, /agents info NAME or /agents reload.");
}

async function permissions({ session, ask }: CommandContext, argument: string): Promise<void> {
  const { run } = session;
  const mode = argument || (await ask({ title: `The mode is ${run.sandbox}`, choices: MODES, current: run.sandbox }));
  if (!mode) return;
  run.setSandbox(mode as SandboxMode);
  session.say(
    `The mode is now ${mode}${run.planning ? ", once a plan is approved" : ""}. Each role's own limits still hold.`,
  );
}

/** The kinds of event that `work` gave rise to. */
async function eventsOf({ session }: CommandContext, work: (run: Run) => Promise<unknown>): Promise<Set<string>> {
  const types = new Set<string>();
  const stopListening = session.run.on(({ type }) => types.add(type));
  await session.during(() => work(session.run)).finally(stopListening);
  return types;
}

async function carryOn(context: CommandContext): Promise<void> {
  const types = await eventsOf(context, (run) => context.session.turn(() => run.continue()));
  if (types.size === 0) context.session.say("Nothing is unfinished.");
}

async function compact(context: CommandContext): Promise<void> {
  const types = await eventsOf(context, (run) => run.compact());
  if (!types.has("compacted")) context.session.say("The conversation is as it was.");
}

async function status({ session }: CommandContext): Promise<void> {
  const { run } = session;
  const { statusText } = await import("../../cli/status-text.js");
  session.say(statusText(run.project, await run.project.status(run)));
}

/** The person's own commands, in the form of the built-in ones, which keep their names. */
export const customCommands = async (run: Run): Promise<Pick<Command, "name" | "takes" | "summary">[]> =>
  (await run.commands())
    .filter(({ name }) => !COMMANDS.some((builtIn) => builtIn.name === name))
    .map(({ name, argumentHint, description }) => ({
      name: oneLine(name),
      takes: argumentHint && oneLine(argumentHint),
      summary: oneLine(description),
    }));

async function servers({ session }: CommandContext): Promise<void> {
  const { project } = session.run;
  const { statusText } = await import("../../cli/status-text.js");
  const entries = (await project.status(session.run)).entries.filter(({ kind }) => kind === "mcp");
  session.say(
    entries.length > 0
      ? statusText(project, { entries, notices: [] })
      : "No MCP server is set up. Add one with: retinue mcp add",
  );
}

async function help({ session }: CommandContext): Promise<void> {
  const commands = [...COMMANDS, ...(await customCommands(session.run))].map(({ name, takes, summary }) => [
    `/${name}${takes ? ` ${takes}` : ""}`,
    summary,
  ]);
  const rowsOf = ([name = "", meaning = ""]: string[]): string[] =>
    session.columns < 60 || name.length > 21
      ? [`  ${bold(name)}`, ...wrap(`    ${meaning}`, session.columns)]
      : hang(`  ${bold(pad(name, 21))}`, wrap(meaning, session.columns - 23));
  session.show([...commands.flatMap(rowsOf), "", ...KEYS.flatMap(rowsOf)]);
}

const verbs = (details: Record<string, string>): Choice[] =>
  Object.entries(details).map(([value, detail]) => ({ value, detail }));

const authors = (words: string[], run: Run): Choice[] => (words.length === 0 ? threads(run) : []);

export const COMMANDS: Command[] = [
  {
    name: "agent",
    takes: "[ID]",
    summary: "switch threads; also list, send, stop and close",
    next([verb = "", ...rest], run) {
      const actions = {
        list: "every thread",
        send: "ID TEXT",
        stop: "keeps its history",
        close: "stops and forgets it",
      };
      if (!verb) return [...threads(run), ...verbs(actions)];
      return rest.length === 0 && ["send", "stop", "close"].includes(verb) ? threads(run).slice(1) : [];
    },
    run: threadCommand,
  },
  {
    name: "agents",
    summary: "the roles that can be started: list, info NAME, reload",
    next(words, run) {
      if (words.length > 0) return words.join(" ") === "info" ? roles(run) : [];
      return verbs({ list: "every role", info: "a role's tools and limits", reload: "read the agent files again" });
    },
    run: agents,
  },
  {
    name: "jobs",
    takes: "[ID]",
    summary: "background jobs and their ports; also stop ID",
    next(words, run) {
      if (words.length > 0) return words.join(" ") === "stop" ? jobChoices(run) : [];
      return [...jobChoices(run), ...verbs({ stop: "ID" })];
    },
    run: jobsCommand,
  },
  {
    name: "permissions",
    takes: "[MODE]",
    summary: "see or change what agents may write",
    next: (words) => (words.length === 0 ? MODES : []),
    run: permissions,
  },
  {
    name: "models",
    takes: "[NAME]",
    summary: "see or change the model",
    next: (words, run) => (words.length === 0 ? modelNames(run) : []),
    run: chooseModel,
  },
  {
    name: "effort",
    takes: "[LEVEL]",
    summary: "see or change how hard the model thinks",
    next: (words) => (words.length === 0 ? efforts : []),
    run: chooseEffort,
  },
  { name: "diff", takes: "[ID]", summary: "what the agents, or one, changed in this run", next: authors, run: diff },
  {
    name: "undo",
    takes: "[ID]",
    summary: "take back the last turn's file changes, or one agent's",
    next: authors,
    run: undo,
  },
  { name: "redo", takes: "[--force]", summary: "reverse the latest undo", run: redo },
  { name: "rewind", summary: "go back to an earlier prompt", run: rewind },
  { name: "work", summary: "worktrees: diff, land, keep, discard or restore ID", next: afterWork, run: workCommand },
  {
    name: "check",
    takes: "[COMMAND]",
    summary: "what must pass before the lead may answer",
    run: checkCommand,
  },
  {
    name: "usage",
    summary: "tokens in all, and each agent's share",
    run: ({ session }) => session.show(usageRows(session.run, session.columns)),
  },
  {
    name: "plan",
    takes: "[TASK]",
    summary: "plan first, and change nothing until you approve",
    run: plan,
  },
  { name: "resume", takes: "[RUN]", summary: "go on with an earlier conversation", run: resume },
  { name: "continue", summary: "carry on a turn that was cut short", run: carryOn },
  {
    name: "compact",
    summary: "shorten the lead's conversation now",
    run: compact,
  },
  { name: "clear", summary: "end this run and start a new one", run: (context) => context.restart() },
  {
    name: "setup",
    summary: "choose a provider and a model, and save them",
    run: async (context) => (await import("./setup.js")).setUp(context),
  },
  { name: "status", summary: "what is loaded of your set-up, and what is not", run: status },
  { name: "mcp", summary: "the MCP servers, and whether each is in use", run: servers },
  { name: "help", summary: "commands and keys", run: help },
  { name: "exit", summary: "leave; retinue --resume comes back", run: (context) => context.quit() },
];

const ALIASES = new Map([
  ["quit", "exit"],
  ["model", "models"],
  ["new", "clear"],
]);

/** A prompt may start with a path, such as /usr/bin. */
export const isCommand = (text: string): boolean => /^\/[a-z-]*(\s|$)/i.test(text);

export async function runCommand(context: CommandContext, text: string): Promise<void> {
  const [word, argument] = firstWord(text.slice(1));
  const name = ALIASES.get(word) ?? (word.toLowerCase() || "help");
  const command = COMMANDS.find((known) => known.name === name);
  const { session } = context;
  const custom = command ? [] : await session.run.commands();
  if (commandNamed(custom, word)) return session.send(text);
  session.show(personRows(text, session.columns));
  if (!command) {
    const meant = closest(
      name,
      [...COMMANDS, ...custom].map((known) => known.name),
    );
    const remedy = meant
      ? `Did you mean /${meant}?`
      : "/help lists them. To send it as a prompt, put a space before it.";
    throw misuse(`There is no command /${word}. ${remedy}`);
  }
  if (argument && !command.takes && !command.next) throw misuse(`/${name} takes nothing after it.`);
  await command.run(context, argument);
}
