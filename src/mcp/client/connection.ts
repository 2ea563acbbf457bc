import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  McpError,
  PaginatedResultSchema,
  type Tool as ServerTool,
  ToolSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { LONGEST_TIMER_MS, onAbort, sharedController, timerFor, unlessAborted } from "../../base/async.js";
import { messageOf } from "../../base/errors.js";
import { MOST_MESSAGE_BYTES, RETINUE } from "../identity.js";
import type { ServerLaunch } from "./launch.js";
import type { Link, LinkListener } from "./link.js";

const MOST_TOOLS = 2000;
const MOST_PAGES = 200;
const FLOOD_WINDOW_MS = 10_000;
/** What a line that answers no request counts for, however short it is. */
const STRAY_BYTES = 2048;
/** Deadlines are Retinue's own. */
const PATIENT = { timeout: LONGEST_TIMER_MS };

export interface ToolListing {
  tools: ServerTool[];
  /** How many entries were not tools as the protocol defines them. */
  malformed: number;
  instructions?: string;
}

/** Its message completes "The server …". */
export class ServerFault extends Error {
  constructor(
    message: string,
    readonly stderrTail = "",
  ) {
    super(message);
  }
}

/** One life of a server: a process, or an HTTP session. */
export class ServerConnection {
  /** Rejects if the handshake fails. */
  readonly ready: Promise<void>;
  readonly #client = new Client(RETINUE);
  readonly #closed = sharedController();
  readonly #opening: Promise<Link>;
  #link: Link | undefined;
  #closing: Promise<void> | undefined;
  #isRetired = false;
  #waiting = 0;
  #heardBytes = 0;
  #windowEnd = 0;

  constructor(
    launch: ServerLaunch,
    private readonly startupSeconds: number,
    private readonly onLost: (fault: ServerFault) => void,
  ) {
    const listener: LinkListener = { heard: (bytes) => this.#heard(bytes), lost: (what) => this.#lose(what) };
    this.#opening =
      "url" in launch
        ? import("./http.js").then(({ openAddress }) => openAddress(launch, listener))
        : import("./stdio.js").then(({ startProgram }) => startProgram(launch, listener));
    this.ready = this.#inTime("its handshake", "could not start", () => this.#handshake());
  }

  get isOver(): boolean {
    return this.#closed.signal.aborted;
  }

  /** A server that cannot list its tools is of no use, so a failure ends the connection. */
  list(): Promise<ToolListing> {
    return this.#inTime("the request for its tools", "could not list its tools", async () => {
      const client = this.#client;
      // Retinue's own server would let a subagent delegate.
      if (!client.getServerCapabilities()?.tools || client.getServerVersion()?.name === RETINUE.name)
        return { tools: [], malformed: 0 };
      const entries: unknown[] = [];
      let cursor: string | undefined;
      for (let pages = 1; pages === 1 || cursor; pages++) {
        const page = await client.request({ method: "tools/list", params: { cursor } }, PaginatedResultSchema, PATIENT);
        for (const entry of [page.tools ?? []].flat()) entries.push(entry);
        if (entries.length > MOST_TOOLS || pages > MOST_PAGES)
          throw new Error(`it has more than ${MOST_TOOLS} tools or ${MOST_PAGES} pages`);
        cursor = page.nextCursor;
      }
      const tools = entries.flatMap((entry) => ToolSchema.safeParse(entry).data ?? []);
      return { tools, malformed: entries.length - tools.length, instructions: client.getInstructions() };
    });
  }

  /** Cancels this call alone when the signal aborts or the time is up. */
  async call(
    name: string,
    args: Record<string, unknown>,
    seconds: number,
    signal: AbortSignal,
  ): Promise<CallToolResult> {
    // The SDK never stops listening to a signal, and would cancel finished calls.
    const own = new AbortController();
    const stopListening = onAbort(signal, () => own.abort("The agent was stopped."));
    const options = { signal: own.signal, timeout: Math.min(seconds * 1000, LONGEST_TIMER_MS) };
    const request = { method: "tools/call", params: { name, arguments: args } };
    try {
      return await this.#answer(this.#client.request(request, CallToolResultSchema, options));
    } catch (error) {
      signal.throwIfAborted();
      this.#closed.signal.throwIfAborted();
      if (!(error instanceof McpError) || error.code !== ErrorCode.RequestTimeout) throw error;
      throw new ServerFault(`did not answer within ${seconds} s (tool_timeout_seconds), so the call was cancelled`);
    } finally {
      stopListening();
    }
  }

  /** Ends it once the requests that are under way have their answers. */
  retire(): void {
    this.#isRetired = true;
    if (this.#waiting === 0) void this.end(0);
  }

  /** Resolves once nothing of the server is left. */
  end(graceMs: number): Promise<void> {
    this.#closed.abort(new ServerFault("was stopped"));
    this.#closing ??= this.#opening.then(
      (link) => link.end(graceMs),
      () => {},
    );
    return this.#closing;
  }

  async #handshake(): Promise<void> {
    this.#link = await this.#opening;
    this.#closed.signal.throwIfAborted();
    const { transport } = this.#link;
    transport.onmessage = (message) => "method" in message && this.#heard(STRAY_BYTES);
    this.#client.onerror = () => this.#heard(STRAY_BYTES);
    await this.#client.connect(transport, PATIENT);
  }

  async #inTime<T>(question: string, failure: string, ask: () => Promise<T>): Promise<T> {
    const late = `did not answer ${question} within ${this.startupSeconds} s (startup_timeout_seconds)`;
    const timer = timerFor(this.startupSeconds * 1000, () => this.#lose(late));
    try {
      return await this.#answer(ask());
    } catch (error) {
      if (hasExpired(error) && this.#client.getServerVersion()) throw error;
      this.#lose(`${failure}: ${reasonOf(error)}`);
      throw this.#closed.signal.reason;
    } finally {
      clearTimeout(timer);
    }
  }

  async #answer<T>(request: Promise<T>): Promise<T> {
    this.#waiting++;
    try {
      return await unlessAborted(request, this.#closed.signal);
    } finally {
      this.#waiting--;
      this.#heardBytes = 0;
      if (this.#isRetired) setImmediate(() => this.retire());
    }
  }

  /** A flood is more, in a short time, than the answers that are due could hold. */
  #heard(bytes: number): void {
    const now = performance.now();
    if (now > this.#windowEnd) [this.#heardBytes, this.#windowEnd] = [0, now + FLOOD_WINDOW_MS];
    this.#heardBytes += bytes;
    if (this.#heardBytes > MOST_MESSAGE_BYTES * (Math.min(this.#waiting, 8) + 1)) this.#lose("sent a flood of output");
  }

  #lose(what: string): void {
    if (this.isOver) return;
    const fault = new ServerFault(what, this.#link?.stderrTail?.());
    this.#closed.abort(fault);
    void this.end(0);
    this.onLost(fault);
  }
}

/** The status of a refused HTTP request. */
const statusOf = (error: unknown): number | undefined =>
  error instanceof McpError ? undefined : Number((error as { code?: unknown }).code) || undefined;

/** A server that has forgotten a session refuses its requests without acting on them. */
export const hasExpired = (error: unknown): boolean =>
  statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(messageOf(error)));

export function reasonOf(error: unknown): string {
  if (error instanceof Error && /ZodError|SyntaxError/.test(error.name))
    return "its reply does not follow the protocol";
  const status = statusOf(error);
  if (status === 401 || status === 403) return `HTTP ${status}; give it a token with bearer_token_env_var or headers`;
  const message = messageOf(error).replace(/^Streamable HTTP error: (Error POSTing to endpoint: )?/, "");
  return status && status > 0 ? `HTTP ${status} ${message}`.trim() : message;
}
