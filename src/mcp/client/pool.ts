import type { CustomCommand, RoleContext } from "../../api/extension.js";
import type { Run } from "../../api/types.js";
import { messageOf } from "../../base/errors.js";
import { clip, oneLine, plural } from "../../base/text.js";
import type { Notice } from "../../protocol/events.js";
import type { StatusEntry } from "../../protocol/status.js";
import type { ToolListing } from "./connection.js";
import { type ServerGrant, serversOf } from "./grants.js";
import { type LaunchSource, launchOf, type ServerLaunch } from "./launch.js";
import { commandsOf } from "./prompts.js";
import { READ_RESOURCE } from "./resources.js";
import { type ServerUser, SharedServer, STARTUP_SECONDS } from "./shared-server.js";
import { toolsOf } from "./tools.js";

/** Providers refuse a request with more than 128 tools, Retinue's own included. */
const MOST_TOOLS = 100;
const MOST_INSTRUCTION_BYTES = 2000;

/** One run's use of one server. All of the run's agents see one listing, until the server says that it has changed. */
interface ServerUse extends ServerUser {
  server: SharedServer;
  /** How its last listing went. */
  standing: Pick<StatusEntry, "detail" | "notLoaded">;
  listing(): Promise<ToolListing | undefined>;
}

interface RunUses {
  uses: Map<string, ServerUse>;
  /** The way to tell the run something. A command can come before its first role, and notices then wait. */
  role?: Pick<RoleContext, "notice" | "toolsChanged">;
  waiting: Notice[];
}

const tell = (run: RunUses, message: string): void =>
  void (run.role ? run.role.notice({ message }) : run.waiting.push({ message }));

/** A supervisor's servers. Each lives from its first use until the last run that used it ends. */
export class ServerPool {
  readonly #servers = new Map<string, SharedServer>();
  readonly #runs = new WeakMap<Run, RunUses>();

  constructor(private readonly source: LaunchSource) {}

  async extendRole(role: RoleContext, grants: ServerGrant[]) {
    const run = this.#usesOf(role.run);
    run.role = role;
    for (const notice of run.waiting.splice(0)) role.notice(notice);
    const offers = await Promise.all(grants.map((grant) => this.#offer(role, grant)));
    const tools = offers.flatMap((offer) => offer?.tools ?? []);
    if (tools.length > MOST_TOOLS) {
      const remedy = "Choose among them with enabled_tools, or in the agent's tool list.";
      role.notice({ message: `An agent gets only the first ${MOST_TOOLS} of ${tools.length} MCP tools. ${remedy}` });
    }
    return { tools: tools.slice(0, MOST_TOOLS), prompt: offers.flatMap((offer) => offer?.prompt || []).join("\n\n") };
  }

  /** The prompts of the run's servers. They are the person's to use, whichever agents get the tools. */
  async commands(run: Run): Promise<CustomCommand[]> {
    const { config } = run.project;
    const lists = serversOf(config.mcp_servers).map(async (grant) => {
      const use = this.#use(run, grant);
      if (!use || !(await use.listing())?.hasPrompts) return [];
      const seconds = grant.settings.tool_timeout_seconds ?? config.tools.command_timeout_seconds;
      return commandsOf(use.server, grant.prefix, seconds).catch((error) => {
        tell(this.#usesOf(run), use.server.describe(error, "Its prompts are left out."));
        return [];
      });
    });
    return (await Promise.all(lists)).flat();
  }

  status(run: Run): StatusEntry[] {
    return [...this.#usesOf(run).uses.values()].map(({ server, standing }) => ({
      kind: "mcp",
      name: server.name,
      ...standing,
    }));
  }

  async release(run: Run): Promise<void> {
    await Promise.all(
      [...this.#usesOf(run).uses].map(async ([key, use]) => {
        const { server } = use;
        server.users.delete(use);
        if (server.users.size > 0) return;
        await server.stop();
        if (server.users.size === 0 && this.#servers.get(key) === server) this.#servers.delete(key);
      }),
    );
  }

  #usesOf(run: Run): RunUses {
    const uses = this.#runs.get(run) ?? { uses: new Map(), waiting: [] };
    this.#runs.set(run, uses);
    return uses;
  }

  async #offer(role: RoleContext, grant: ServerGrant) {
    const use = this.#use(role.run, grant);
    const listing = await use?.listing();
    if (!use || !listing) return undefined;
    // A tool of the server's own with that name wins.
    const tools = toolsOf(role, grant, use.server, [
      ...(listing.hasResources ? [READ_RESOURCE] : []),
      ...listing.tools,
    ]);
    const notes = tools.length > 0 && listing.instructions?.trim();
    const prompt =
      notes && `# The server of the ${grant.prefix}* tools says\n${clip(notes, MOST_INSTRUCTION_BYTES, "")}`;
    return { tools, prompt: prompt && use.server.redact(prompt) };
  }

  #use(run: Run, { server: name, settings }: ServerGrant): ServerUse | undefined {
    const ofRun = this.#usesOf(run);
    let launch: ServerLaunch;
    try {
      launch = launchOf(settings, run.project, this.source);
    } catch (error) {
      tell(ofRun, `The MCP server "${oneLine(name)}" is left out: ${messageOf(error)}.`);
      return undefined;
    }
    const key = JSON.stringify([name, launch]);
    const server =
      this.#servers.get(key) ?? new SharedServer(name, launch, settings.startup_timeout_seconds ?? STARTUP_SECONDS);
    const use = ofRun.uses.get(key) ?? useOf(server, ofRun);
    server.users.add(use);
    this.#servers.set(key, server);
    ofRun.uses.set(key, use);
    return use;
  }
}

function useOf(server: SharedServer, run: RunUses): ServerUse {
  let listing: Promise<ToolListing | undefined> | undefined;
  let last: ToolListing | undefined;
  let hasWarned = false;
  async function list(): Promise<ToolListing | undefined> {
    try {
      last = await server.list();
      use.standing = { detail: `connected, ${plural(last.tools.length, "tool")}` };
      const left = `${plural(last.malformed, "malformed tool")}, which Retinue leaves out`;
      if (last.malformed > 0) tell(run, `The MCP server "${oneLine(server.name)}" lists ${left}.`);
    } catch (error) {
      use.standing = { notLoaded: server.describe(error) };
      use.warn(error);
    }
    return last;
  }
  const use: ServerUse = {
    server,
    standing: { detail: "starting" },
    listing() {
      listing ??= list();
      return listing;
    },
    warn(fault) {
      const sequel = last ? "It is started again at the next call." : "Agents work without it.";
      if (!hasWarned && server.users.has(use)) tell(run, server.describe(fault, sequel));
      hasWarned = true;
    },
    toolsChanged() {
      // It is listed again when an agent next needs its tools, however often it changes until then.
      if (listing) run.role?.toolsChanged();
      listing = undefined;
    },
  };
  return use;
}
