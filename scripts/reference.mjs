// The text of docs/cli.md and docs/settings.md. test/package/reference.test.ts compares it, and `npm run docs` writes it.
import { execFileSync } from "node:child_process";
import { Command } from "commander";
import * as z from "zod/mini";
import { AGENT_DEFAULTS, TOOL_DEFAULTS } from "../src/config/limits.js";
import { providersOf } from "../src/config/providers.js";
import { SECTIONS } from "../src/config/schema.js";
import { addCommonOptions, commonOptionsOf } from "../src/frontends/cli/common.js";
import { STARTUP_SECONDS } from "../src/mcp/client/shared-server.js";

const page = (title, ...parts) => `# ${title}\n\n<!-- Written by \`npm run docs\`. -->\n\n${parts.join("\n\n")}\n`;

/** Commander's help, without its headings and without the `run` argument, which the page explains once. */
function helpOf(command) {
  const parts = [];
  command.configureOutput({ writeOut: (part) => parts.push(part), getOutHelpWidth: () => 120 });
  command
    .configureHelp({ visibleCommands: () => [] })
    .helpOption(false)
    .outputHelp();
  return parts
    .join("")
    .replace(/^Usage: | \[options\]| +$|^(Arguments|Options):$|^ {2}run {2}.*/gm, "")
    .replace(/\n+/g, "\n")
    .trim();
}

export async function commandsPage() {
  const program = new Command("retinue").description("open a conversation");
  addCommonOptions(program);
  const all = program.options.length;
  const names = execFileSync(process.execPath, ["dist/cli.js", "complete", "--", ""], { encoding: "utf8" }).match(
    /\S+/g,
  );
  for (const name of ["interactive", ...names.filter((name) => name !== "help")])
    (await import(`../src/frontends/cli/commands/${name}.ts`)).register(program);

  const described = (command) => {
    const common = commonOptionsOf(command, program).flatMap(({ long }) => (long && long !== "--debug" ? long : []));
    const also = common.length === all - 2 ? "all common options" : common.join(" ");
    return helpOf(command) + (also && `\n  Also: ${also}`);
  };
  const sections = program.commands
    .filter((command) => names.includes(command.name()))
    .map(
      (command) =>
        `## ${command.name()}\n\n\`\`\`text\n${[command, ...command.commands].map(described).join("\n\n")}\n\`\`\``,
    );
  return page(
    "Command line",
    "The common options come first. Every command takes `-C` and `--debug`, and names any others that it takes. `run` is a run's id or a part of it; by default, the workspace's latest.",
    `\`\`\`text\n${helpOf(program)}\n\`\`\``,
    ...sections,
  );
}

/** Every key of the schema, by its table. */
export const MEANINGS = {
  "": {
    model: "The lead's [model](providers.md#model-names)",
    fallback_model: "[Takes over](providers.md#a-fallback-model) while a model is down",
    effort: "How hard the model thinks",
    sandbox: "What agents [may write](sandbox.md), normally the workspace",
    max_tokens: "A whole run's token budget",
    max_cost: "Its money budget, in US dollars or the currency of your own prices",
    add_dirs: "Further folders to work in, from the workspace's top. Every file's list counts",
    check: "A command that [must pass](checks.md) for each agent that changed files",
    worktree_setup: "A command that prepares a new [worktree](worktrees.md)",
    encoding: "The encoding of the project's files, or a table from globs to encodings",
    imports: "`false` ignores other tools' files",
    plugins: "Folders to load as plugins",
    "models.NAME": 'An alias, such as `sonnet = "local/qwen3-coder"`',
    "permission.NAME": '`"allow"`, `"ask"`, `"deny"`, or a table from [patterns](permissions.md) to those',
    "hooks.NAME": "An event's [hooks](hooks.md)",
  },
  agents: {
    enabled: "Whether the lead can delegate",
    builtin: "Whether `default`, `worker` and `explorer` exist",
    max_threads: "Subagents at work at once; others queue",
    max_depth: "0 turns delegation off",
    job_max_runtime_seconds: "A subagent's working time",
    max_turns: "A subagent's turns",
    lead_max_turns: "The lead's turns between your messages",
    stall_seconds: "The wait for a tool with no deadline of its own",
    grace_seconds: "The wait between asking an agent to stop and killing it",
    heap_mb: "Each thread's memory",
    worker_threads: "Past this many threads, an agent that only waits gives up its own",
    default_subagent_model: "For agents whose file names none; otherwise the lead's",
    default_subagent_reasoning_effort: "Likewise",
  },
  tools: {
    command_timeout_seconds: "For a command that asks for no other",
    max_result_bytes: "Longer tool results are cut",
    localhost_ports: "Your machine's ports that commands [reach without the network](jobs.md)",
  },
  "providers.NAME": {
    base_url: "Its address, with `/v1`. A query in it goes with every request",
    api_key_env: "The variable that holds its key. Without one, no key is sent",
    api: "Its protocol; a preset has its own",
    idle_timeout_seconds: "A stream that is silent this long, keep-alives aside, is retried",
    max_retries: "Replaces the [usual waits](providers.md#failures-and-retries)",
    requests_per_minute: "Shared by all agents, evenly spaced",
    "headers.NAME": "A further HTTP header",
    "quirks.NAME": "A [departure from the protocol](providers.md#quirks)",
    context_window: "For all its models",
  },
  "providers.NAME.models.NAME": {
    context_window: "In tokens",
    max_output_tokens: "Otherwise only the Messages API gets a limit: the catalog's, up to 64,000, else 32,000",
    "price.input": "For a million tokens",
    "price.output": "Likewise",
    "price.cached_input": "Otherwise as `input`",
    "price.cache_write": "Otherwise 1.25 times `input`",
  },
  "mcp_servers.NAME": {
    command: "Starts a [server](mcp.md) on standard input and output",
    args: "Its arguments",
    "env.NAME": "A variable for it",
    cwd: "Its folder, from the workspace's top",
    url: "A server on HTTP. An entry with `command` or `url` replaces an earlier one; any other adjusts it",
    "headers.NAME": "A header to send",
    bearer_token_env_var: "The variable that holds its token",
    transport: "The older HTTP+SSE, otherwise tried when streamable HTTP is refused",
    enabled: "`false` turns it off",
    enabled_tools: "Only these tools; `*` is a wildcard",
    disabled_tools: "All but these",
    agents: "The only agents that get it; `lead` is whichever leads",
    startup_timeout_seconds: "For the handshake, and again for the list of tools",
    tool_timeout_seconds: "For one call; otherwise `tools.command_timeout_seconds`",
  },
  "mcp_servers.NAME.oauth": {
    grant: "Logs in without a person",
    client_id: "A registered client; otherwise Retinue registers itself",
    client_secret: 'Write it as a variable: `"${SECRET}"`',
    client_metadata_url: "A client ID metadata document",
    issuer: "The only authorization server that gets the secret or key",
    scopes: "Asked for besides the server's own",
    callback_port: "In `http://localhost:PORT/callback`. Over SSH, forward it",
    private_key: "PEM, in place of the secret",
    algorithm: "The key's, if not RS256",
    id_token: "The token for that grant",
    idp_token_url: "Where it is exchanged",
    idp_client_id: "The client that exchanges it",
  },
  web_search: {
    engine: "Turns on web search",
    base_url: "Required for SearXNG",
    api_key_env: "For Brave, if not `BRAVE_API_KEY`",
  },
};

function leavesOf(schema, path) {
  const { type, innerType, shape, valueType } = schema.def;
  if (type === "optional") return leavesOf(innerType, path);
  if (type === "record") return leavesOf(valueType, `${path}.NAME`);
  if (type === "object") return Object.entries(shape).flatMap(([key, inner]) => leavesOf(inner, `${path}.${key}`));
  return [[path, schema]];
}

export const SCHEMAS = new Map(Object.entries(SECTIONS).flatMap(([key, schema]) => leavesOf(schema(), key)));

export const pathOf = (table, key) => (table ? `${table}.${key}` : key);

const DEFAULTS = {
  agents: AGENT_DEFAULTS,
  tools: TOOL_DEFAULTS,
  "providers.NAME": providersOf({ own: {} }, {}).own,
  "mcp_servers.NAME": { startup_timeout_seconds: STARTUP_SECONDS },
};

/** The choices or the range, from what the schema says to a wrong value. */
function valuesOf(schema) {
  if (schema.def.type === "enum")
    return Object.keys(schema.def.entries)
      .map((value) => `\`${value}\``)
      .join(", ");
  return /from ([\d.]+) to (\d+)/.exec(z.safeParse(schema, null).error?.issues[0].message)?.slice(1).join("–");
}

export function settingsPage() {
  const tables = Object.entries(MEANINGS).map(([table, keys]) => {
    const lines = Object.entries(keys).map(([key, meaning]) => {
      const value = DEFAULTS[table]?.[key];
      const values = valuesOf(SCHEMAS.get(pathOf(table, key)));
      return `- \`${key}${value ? `=${JSON.stringify(value)}` : ""}\`: ${meaning}${values ? ` (${values})` : ""}.`;
    });
    return `## ${table || "Above the first table"}\n\n${lines.join("\n")}`;
  });
  const presets = Object.entries(providersOf({}, {})).map(([name, { api_key_env, base_url }]) =>
    [`- \`${name}\`:`, api_key_env && `\`${api_key_env}\``, base_url].filter(Boolean).join(" "),
  );
  return page(
    "Settings",
    "The keys of [`config.toml`](configuration.md), under their tables. A default follows its key, and `NAME` is a name of your choice.",
    ...tables,
    `## Presets\n\nThese [providers](providers.md) need no table, only their key.\n\n${presets.join("\n")}`,
  );
}
