import type { RoleContext } from "../../api/extension.js";
import type { Run } from "../../api/types.js";
import { messageOf } from "../../base/errors.js";
import { clip, oneLine, plural } from "../../base/text.js";
import type { ToolListing } from "./connection.js";
import type { ServerGrant } from "./grants.js";
import { launchOf, type ServerLaunch } from "./launch.js";
import { SharedServer } from "./shared-server.js";
import { toolsOf } from "./tools.js";

const STARTUP_SECONDS = 15;
/** Providers refuse a request with more than 128 tools, Retinue's own included. */
const MOST_TOOLS = 100;
const MOST_INSTRUCTION_BYTES = 2000;

/** One run's use of one server. Its tools are listed once, so all of the run's agents see the same. */
interface ServerUse {
  server: SharedServer;
  listing: Promise<ToolListing | undefined>;
  warn(fault: unknown): void;
}

/** A supervisor's servers. Each lives from its first use until the last run that used it ends. */
export class ServerPool {
  readonly #servers = new Map<string, SharedServer>();
  readonly #uses = new WeakMap<Run, Map<string, ServerUse>>();

  async extendRole(role: RoleContext, grants: ServerGrant[]) {
    const offers = await Promise.all(grants.map((grant) => this.#offer(role, grant)));
    const tools = offers.flatMap((offer) => offer?.tools ?? []);
    if (tools.length > MOST_TOOLS) {
      const remedy = "Choose among them with enabled_tools, or in the agent's tool list.";
      role.notice({ message: `An agent gets only the first ${MOST_TOOLS} of ${tools.length} MCP tools. ${remedy}` });
    }
    return { tools: tools.slice(0, MOST_TOOLS), prompt: offers.flatMap((offer) => offer?.prompt || []).join("\n\n") };
  }

  async release(run: Run): Promise<void> {
    const uses = [...(this.#uses.get(run) ?? [])];
    await Promise.all(
      uses.map(async ([key, { server, warn }]) => {
        server.users.delete(warn);
        if (server.users.size > 0) return;
        await server.stop();
        if (server.users.size === 0 && this.#servers.get(key) === server) this.#servers.delete(key);
      }),
    );
  }

  async #offer(role: RoleContext, grant: ServerGrant) {
    let launch: ServerLaunch;
    try {
      launch = launchOf(grant.settings, role.run.project, role.env);
    } catch (error) {
      role.notice({ message: `The MCP server "${oneLine(grant.server)}" is left out: ${messageOf(error)}.` });
      return undefined;
    }
    const use = this.#use(role, grant, launch);
    const listing = await use.listing;
    const tools = toolsOf(role, grant, use.server, listing?.tools ?? []);
    const notes = tools.length > 0 && listing?.instructions?.trim();
    const prompt =
      notes && `# The server of the ${grant.prefix}* tools says\n${clip(notes, MOST_INSTRUCTION_BYTES, "")}`;
    return { tools, prompt: prompt && use.server.redact(prompt) };
  }

  #use({ run, notice }: RoleContext, { server: name, settings }: ServerGrant, launch: ServerLaunch): ServerUse {
    const key = JSON.stringify([name, launch]);
    const uses = this.#uses.get(run) ?? new Map<string, ServerUse>();
    const known = uses.get(key);
    if (known) return known;

    const server =
      this.#servers.get(key) ?? new SharedServer(name, launch, settings.startup_timeout_seconds ?? STARTUP_SECONDS);
    let [isListed, hasWarned] = [false, false];
    const warn = (fault: unknown): void => {
      const sequel = isListed ? "It is started again at the next call." : "Agents work without it.";
      if (!hasWarned && server.users.has(warn)) notice({ message: server.describe(fault, sequel) });
      hasWarned = true;
    };
    server.users.add(warn);
    const listing = server.list().then(
      (listed) => {
        isListed = true;
        const left = `${plural(listed.malformed, "malformed tool")}, which Retinue leaves out`;
        if (listed.malformed > 0) notice({ message: `The MCP server "${oneLine(name)}" lists ${left}.` });
        return listed;
      },
      (error) => void warn(error),
    );
    const use = { server, listing, warn };
    this.#servers.set(key, server);
    this.#uses.set(run, uses.set(key, use));
    return use;
  }
}
