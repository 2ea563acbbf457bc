import { Command, CommanderError } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { messageOf, RetinueError } from "../../base/errors.js";
import { inert } from "../../base/text.js";
import { addCommonOptions, commonOptionsOf, EXIT, watchOutput } from "./common.js";
import { opensConversation } from "./conversation-arguments.js";

interface CommandFile {
  register(program: Command): void;
}

// Only the command that was asked for is loaded.
const COMMANDS: Record<string, () => Promise<CommandFile>> = {
  run: () => import("./commands/run.js"),
  demo: () => import("./commands/demo.js"),
  batch: () => import("./commands/batch.js"),
  worker: () => import("./commands/worker.js"),
  runs: () => import("./commands/runs.js"),
  agents: () => import("./commands/agents.js"),
  models: () => import("./commands/models.js"),
  policy: () => import("./commands/policy.js"),
  status: () => import("./commands/status.js"),
  trust: () => import("./commands/trust.js"),
  doctor: () => import("./commands/doctor.js"),
  stress: () => import("./commands/stress.js"),
  mcp: () => import("./commands/mcp.js"),
  acp: () => import("./commands/acp.js"),
  completion: () => import("./commands/completion.js"),
};
const interactive = (): Promise<CommandFile> => import("./commands/interactive.js");

const program: Command = new Command("retinue")
  .description("A coding agent whose subagents are isolated actors. With no command, it opens a conversation.")
  .version(manifest.version)
  .configureHelp({ showGlobalOptions: true, visibleGlobalOptions: (command) => commonOptionsOf(command, program) })
  .showHelpAfterError("See: retinue --help")
  .exitOverride();
addCommonOptions(program);

function fail(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  const isExpected = error instanceof RetinueError;
  if (program.opts().debug) console.error(error);
  else console.error(`retinue: ${inert(messageOf(error))}${isExpected ? "" : " (--debug shows where this came from)"}`);
  return isExpected && error.isUsageError ? EXIT.usage : EXIT.failed;
}

process.on("uncaughtException", (error) => process.exit(fail(error)));
watchOutput();

async function main(args: string[]): Promise<void> {
  const [first] = args;
  const named = first !== undefined && Object.hasOwn(COMMANDS, first) && COMMANDS[first];
  const loaders = named ? [named] : [interactive, ...(opensConversation(args) ? [] : Object.values(COMMANDS))];
  for (const file of await Promise.all(loaders.map((load) => load()))) file.register(program);
  await program.parseAsync();
}

main(process.argv.slice(2)).catch((error) => {
  process.exitCode = fail(error);
});
