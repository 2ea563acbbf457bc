import { unlessAborted } from "../../base/async.js";
import { oneLine } from "../../base/text.js";
import { Redactor } from "../../secrets/redactor.js";
import { secretsOfVariable } from "../../secrets/values.js";
import { ServerConnection, type ServerRequest, type ToolListing } from "./connection.js";
import { hasExpired, type Opening, reasonOf, ServerFault, WrongOpening } from "./faults.js";
import { type ServerLaunch, secretsOf } from "./launch.js";
import { type Browser, Credentials } from "./oauth.js";

export const STARTUP_SECONDS = 15;
const MOST_FAULTS = 3;
const FAULT_WINDOW_MS = 60_000;
const GRACE_MS = 1000;

/** A run that uses a server. */
export interface ServerUser {
  warn(fault: unknown): void;
  toolsChanged(): void;
}

/** One server for all the agents and runs that use it. It starts when it is first asked, and again after a fault. */
export class SharedServer {
  readonly users = new Set<ServerUser>();
  /** Absent for a program, and for a server whose settings give it a token. */
  readonly credentials: Credentials | undefined;
  readonly #redactor = new Redactor();
  /** `initialize` comes first: nearly every server takes it, and some exit when anything else does. */
  #opening: Opening;
  #connection: ServerConnection | undefined;
  #faults: { at: number; fault: ServerFault }[] = [];

  constructor(
    readonly name: string,
    private readonly launch: ServerLaunch,
    private readonly startupSeconds: number,
    browser?: Browser,
  ) {
    this.#redactor.add(secretsOf(launch));
    this.#opening = "url" in launch && launch.overSse ? "sse" : "initialize";
    if (!("url" in launch) || Object.keys(launch.headers).some((header) => /^authorization$/i.test(header))) return;
    let known: string | undefined;
    const hide = (token: string): void => {
      if (token !== known) this.#redactor.add(secretsOfVariable("token", token));
      known = token;
    };
    this.credentials = new Credentials(name, launch, hide, browser);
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

  request<Result>(request: ServerRequest<Result>): Promise<Result> {
    return unlessAborted(
      this.#inSession((connection) => connection.request(request)),
      request.signal,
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
    try {
      await connection.ready;
      return connection;
    } catch (error) {
      if (!(error instanceof WrongOpening)) throw error;
      this.#opening = error.next;
      return this.#connected().catch((failure) => {
        this.#opening = "initialize";
        throw failure;
      });
    }
  }

  #connect(): ServerConnection {
    if (this.users.size === 0) throw new ServerFault("was stopped");
    this.#faults = this.#faults.filter(({ at }) => performance.now() - at < FAULT_WINDOW_MS);
    const last = this.#faults[MOST_FAULTS - 1]?.fault;
    if (last) throw new ServerFault(`keeps failing, and is left alone for a minute. It last ${last.message}`);
    return new ServerConnection({
      launch: this.launch,
      opening: this.#opening,
      startupSeconds: this.startupSeconds,
      credentials: this.credentials,
      onLost: (fault) => {
        this.#faults.push({ at: performance.now(), fault });
        for (const user of this.users) user.warn(fault);
      },
      onToolsChanged: () => {
        for (const user of this.users) user.toolsChanged();
      },
    });
  }
}
