import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Command, Option } from "commander";
import { systemCodeOf } from "../../../base/errors.js";
import { oneLine, plural } from "../../../base/text.js";
import { type AgentDefinition, type AgentNotice, type Project, RetinueError } from "../../../index.js";
import { noticeText } from "../../wording.js";
import { STARTERS } from "../agent-starters.js";
import { agentInfoText, agentListText } from "../agent-text.js";
import { EXIT, optionsOf, projectOf } from "../common.js";

interface NewOptions {
  format: keyof typeof STARTERS;
  description: string;
  readOnly?: boolean;
  user?: boolean;
}

function print(command: Command, json: () => object, text: () => string): void {
  console.log(optionsOf(command).json ? JSON.stringify(json(), null, 2) : text());
}

const problemsOf = (project: Project): AgentNotice[] => project.notices.filter(({ minor }) => !minor);

/** The tools that it would get, and those that its file lists and that only wait to be set up. */
function toolsOf(project: Project, { name, tools: listed = [] }: AgentDefinition): string[] {
  const { tools } = project.rights(name);
  const waiting = ["web_search", "load_skill"].filter(
    (tool) => listed.includes(tool) && !tools.includes(tool) && project.explain(tool, "", name).action !== "deny",
  );
  return [...tools, ...waiting];
}

function summaryOf(project: Project, agent: AgentDefinition): object {
  const { name, description, path = null, origin, dialect, mode, hidden, model, sandbox, inputs, unusable } = agent;
  const tools = toolsOf(project, agent);
  return { name, description, path, tools, origin, dialect, mode, hidden, model, sandbox, inputs, unusable };
}

async function list(_: unknown, command: Command): Promise<void> {
  const project = await projectOf(command);
  const problems = problemsOf(project);
  print(
    command,
    () => ({ agents: project.agents.map((agent) => summaryOf(project, agent)), problems }),
    () => agentListText(project, process.stdout.columns),
  );
  if (!optionsOf(command).json) for (const notice of problems) console.error(`warning: ${noticeText(notice)}`);
}

async function info(words: string[], _: unknown, command: Command): Promise<void> {
  const project = await projectOf(command);
  const { definition, ...rights } = project.rights(words.join(" "));
  // A server's `env` and `headers` often hold keys.
  const own = definition.mcp?.own && Object.keys(definition.mcp.own);
  const notices = project.notices.filter(({ path }) => path !== undefined && path === definition.path);
  print(
    command,
    () => ({ ...definition, mcp: definition.mcp && { ...definition.mcp, own }, ...rights, notices }),
    () => agentInfoText(project, definition.name),
  );
}

async function check(_: unknown, command: Command): Promise<void> {
  const project = await projectOf(command);
  const notices = project.notices.toSorted(
    (a, b) => (a.path ?? "").localeCompare(b.path ?? "") || (a.line ?? 0) - (b.line ?? 0),
  );
  const levelOf = ({ fault, minor }: AgentNotice) => (fault ? "error" : minor ? "note" : "warning");
  const count = (level: string) => plural(notices.filter((notice) => levelOf(notice) === level).length, level);
  const ok = !notices.some(({ fault }) => fault);
  const loaded = project.agents.filter(({ path }) => path).length;
  print(
    command,
    () => ({
      ok,
      loaded,
      problems: notices.filter(({ minor }) => !minor),
      notes: notices.filter(({ minor }) => minor),
    }),
    () =>
      [
        ...notices.map((notice) => noticeText({ ...notice, message: `${levelOf(notice)}: ${notice.message}` })),
        `${plural(loaded, "agent")} loaded from files: ${["error", "warning", "note"].map(count).join(", ")}.`,
      ].join("\n"),
  );
  if (!ok) process.exitCode = EXIT.failed;
}

function agentNamed(project: Project, name: string): AgentDefinition | undefined {
  try {
    return project.rights(name).definition;
  } catch (error) {
    if (error instanceof RetinueError && error.code === "unknown_agent") return undefined;
    throw error;
  }
}

async function create(name: string, options: NewOptions, command: Command): Promise<void> {
  if (!/^[\p{L}\p{N}][\p{L}\p{N}._-]{0,63}$/u.test(name)) {
    const rule = 'Use up to 64 letters, digits, ".", "-" and "_", as in code-reviewer.';
    throw new RetinueError("invalid_usage", `"${oneLine(name)}" cannot name an agent. ${rule}`);
  }
  const project = await projectOf(command);
  const { place } = project;
  const taken = (path: string) =>
    new RetinueError("invalid_usage", `${path} exists already. Edit that file, or choose another name.`);
  const namesake = agentNamed(project, name);
  if (namesake?.path && (options.user || namesake.origin === "project")) throw taken(namesake.path);

  const { extension, text } = STARTERS[options.format];
  const path = join(options.user ? place.retinueHome : join(place.root, ".retinue"), "agents", `${name}.${extension}`);
  mkdirSync(dirname(path), { recursive: true });
  try {
    const description = oneLine(options.description, 1000);
    const content = Buffer.from(text({ name, description, readOnly: options.readOnly ?? false }));
    // A command that is running here would be taken to have planted it.
    await project.announceWrite(path, content);
    writeFileSync(path, content, { flag: "wx" });
  } catch (error) {
    throw systemCodeOf(error) === "EEXIST" ? taken(path) : error;
  }
  print(
    command,
    () => ({ name, path }),
    () => `Wrote ${path}\nEdit its prompt, then try it: retinue run "@${name} TASK"`,
  );
}

export function register(program: Command): void {
  const agents = program.command("agents").description("list, inspect, check and create agents");
  const add = (name: string, description: string, isDefault = false) =>
    agents.command(name, { isDefault }).description(description).option("--json", "print JSON");

  add("list", "list every agent and where it comes from", true).action(list);
  add("info", "show the tools, rules and model that would apply to an agent, and why")
    .argument("<name...>")
    .action(info);
  add("check", "give the file and line of each problem; exits with 1 if a file needs correcting").action(check);
  add("new", "write an agent file to start from")
    .argument("<name>")
    .option(
      "--description <text>",
      "when the lead should choose it",
      "Say here when the lead should choose this agent.",
    )
    .option("--read-only", "let it change nothing")
    .option("--user", "write it to your own folder, for every project")
    .addOption(new Option("--format <dialect>", "the file's dialect").choices(Object.keys(STARTERS)).default("claude"))
    .action(create);
}
