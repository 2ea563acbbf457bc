import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { unlessAborted } from "../../base/async.js";
import { oneLine } from "../../base/text.js";
import { Redactor } from "../../secrets/redactor.js";
import { hasExpired, reasonOf, ServerConnection, ServerFault, type ToolListing } from "./connection.js";
import { type ServerLaunch, secretsOf } from "./launch.js";

const MOST_FAULTS = 3;
const FAULT_WINDOW_MS = 60_000;
const GRACE_MS = 1000;

/** One server for all the agents and runs that use it. It starts when it is first asked, and again after a fault. */
export class SharedServer {
  /** For each run that uses it, how to warn that run. */
  readonly users = new Set<(fault: ServerFault) => void>();
  readonly #redactor = new Redactor();
  #connection: ServerConnection | undefined;
  #faults: { at: number; fault: ServerFault }[] = [];

  constructor(
    readonly name: string,
    private readonly launch: ServerLaunch,
    private readonly startupSeconds: number,
  ) {
    this.#redactor.add(secretsOf(launch));
  }

  /** Hides the keys that the server was given. */
  redact(text: string): string {
    return this.#redactor.redact(text);
  }

  describe(error: unknown, sequel?: string): string {
    const isFault = error instanceof ServerFault;
    const what = oneLine(this.redact(isFault ? error.message : `failed: ${reasonOf(error)}`), 600);
    const stderrTail = isFault ? oneLine(this.redact(error.stderrTail), 4000) : "";
    const shown = stderrTail.length > 600 ? `${stderrTail.slice(0, 300)} … ${stderrTail.slice(-300)}` : stderrTail;
    const headline = `The MCP server "${oneLine(this.name)}" ${what.replace(/\.$/, "")}.`;
    return [headline, sequel, shown && `It wrote: ${shown}`].filter(Boolean).join(" ");
  }

  list(): Promise<ToolListing> {
    return this.#inSession((connection) => connection.list());
  }

  call(tool: string, args: Record<string, unknown>, seconds: number, signal: AbortSignal): Promise<CallToolResult> {
    return unlessAborted(
      this.#inSession((connection) => connection.call(tool, args, seconds, signal)),
      signal,
    );
  }

  async stop(): Promise<void> {
    await this.#connection?.end(GRACE_MS);
  }

  async #inSession<T>(ask: (connection: ServerConnection) => Promise<T>): Promise<T> {
    const connection = await this.#connected();
    try {
      return await ask(connection);
    } catch (error) {
      if (!hasExpired(error)) throw error;
      connection.retire();
      if (this.#connection === connection) this.#connection = undefined;
      return ask(await this.#connected());
    }
  }

  async #connected(): Promise<ServerConnection> {
    // Two lives never overlap: a server may hold a port or a lock.
    while (this.#connection?.isOver) {
      const last = this.#connection;
      await last.end(0);
      if (this.#connection === last) this.#connection = undefined;
    }
    this.#connection ??= this.#connect();
    const connection = this.#connection;
    await connection.ready;
    return connection;
  }

  #connect(): ServerConnection {
    if (this.users.size === 0) throw new ServerFault("was stopped");
    this.#faults = this.#faults.filter(({ at }) => performance.now() - at < FAULT_WINDOW_MS);
    const last = this.#faults[MOST_FAULTS - 1]?.fault;
    if (last) throw new ServerFault(`keeps failing, and is left alone for a minute. It last ${last.message}`);
    return new ServerConnection(this.launch, this.startupSeconds, (fault) => {
      this.#faults.push({ at: performance.now(), fault });
      for (const warn of this.users) warn(fault);
    });
  }
}
