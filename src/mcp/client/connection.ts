import {
  type CallToolResult,
  Client,
  type ElicitRequestFormParams,
  type ElicitResult,
  InsufficientScopeError,
  isSpecType,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  type Tool as ServerTool,
} from "@modelcontextprotocol/client";
import * as z from "zod/mini";
import { Condition, LONGEST_TIMER_MS, onAbort, sharedController, timerFor, unlessAborted } from "../../base/async.js";
import { isTable } from "../../config/files.js";
import { MOST_MESSAGE_BYTES, RETINUE } from "../identity.js";
import { type Asker, fillIn } from "./elicitation.js";
import { hasExpired, type Opening, openingAfter, reasonOf, ServerFault, WrongOpening } from "./faults.js";
import type { ServerLaunch } from "./launch.js";
import type { Link, LinkListener } from "./link.js";
import type { Credentials } from "./oauth.js";

const MOST_TOOLS = 2000;
const MOST_PAGES = 200;
const FLOOD_WINDOW_MS = 10_000;
/** What a line that answers no request counts for, however short it is. */
const STRAY_BYTES = 2048;
/** A server has few questions to ask, and each costs an answer. */
const REQUEST_BYTES = 65_536;
/** How long a program that closed its output has to exit, so that the exit can be given as the cause. */
const EXIT_MS = 2000;
/** Deadlines are Retinue's own. */
const PATIENT = { timeout: LONGEST_TIMER_MS };
/** The SDK's own schema would refuse the whole list for one malformed tool. */
const PAGE = z.looseObject({ nextCursor: z.nullish(z.string()) });

export interface ToolListing {
  tools: ServerTool[];
  /** How many entries were not tools as the protocol defines them. */
  malformed: number;
  instructions?: string;
  hasResources?: boolean;
  hasPrompts?: boolean;
}

export interface ConnectionOptions {
  launch: ServerLaunch;
  opening: Opening;
  startupSeconds: number;
  credentials?: Credentials;
  onLost(fault: ServerFault): void;
  onToolsChanged(): void;
}

/** One request of an agent or a person. */
export interface ServerRequest<Result = CallToolResult> {
  send(client: Client, options: RequestOptions): Promise<Result>;
  seconds: number;
  signal: AbortSignal;
  /** Who answers if the server has a question meanwhile. */
  asker?: Asker;
}

/** A schema that is only a choice among objects often leaves its own type out. */
const withObjectType = (entry: unknown): unknown =>
  isTable(entry) && isTable(entry.inputSchema)
    ? { ...entry, inputSchema: { type: "object", ...entry.inputSchema } }
    : entry;

/** One life of a server: a process, or an HTTP session. */
export class ServerConnection {
  /** Rejects if the handshake fails. */
  readonly ready: Promise<void>;
  readonly #client: Client;
  readonly #closed = sharedController();
  readonly #opening: Promise<Link>;
  readonly #requests = new Set<ServerRequest<unknown>>();
  #link: Link | undefined;
  #closing: Promise<void> | undefined;
  #isRetired = false;
  #waiting = 0;
  #questions = 0;
  #heardBytes = 0;
  #windowEnd = 0;

  constructor(private readonly options: ConnectionOptions) {
    const { launch, opening, credentials, onToolsChanged } = options;
    this.#client = new Client(RETINUE, {
      capabilities: { elicitation: { form: { applyDefaults: true } } },
      versionNegotiation: { mode: opening === "discover" ? "auto" : "legacy" },
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
      listMaxPages: MOST_PAGES,
      logger: {},
    });
    this.#client.setRequestHandler("elicitation/create", ({ params }) =>
      this.#elicit(params as ElicitRequestFormParams),
    );
    const listener: LinkListener = {
      heard: (bytes, strayLines = 0) => this.#heard(bytes + strayLines * STRAY_BYTES),
      lost: (what) => this.#lose(what),
    };
    this.#opening =
      "url" in launch
        ? import("./http.js").then(({ openAddress }) => openAddress(launch, opening === "sse", credentials, listener))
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
      if (client.getServerVersion()?.name === RETINUE.name) return { tools: [], malformed: 0 };
      const offers = client.getServerCapabilities() ?? {};
      const entries: unknown[] = [];
      let cursor: string | undefined;
      for (let pages = 1; offers.tools && (pages === 1 || cursor); pages++) {
        const page = await client.request({ method: "tools/list", params: { cursor } }, PAGE, PATIENT);
        for (const entry of [page.tools ?? []].flat()) entries.push(withObjectType(entry));
        if (entries.length > MOST_TOOLS || pages > MOST_PAGES)
          throw new Error(`it has more than ${MOST_TOOLS} tools or ${MOST_PAGES} pages`);
        cursor = page.nextCursor ?? undefined;
      }
      const tools = entries.filter((entry) => isSpecType.Tool(entry)) as ServerTool[];
      return {
        tools,
        malformed: entries.length - tools.length,
        instructions: client.getInstructions(),
        hasResources: Boolean(offers.resources),
        hasPrompts: Boolean(offers.prompts),
      };
    });
  }

  /** Cancels this request alone when the signal aborts or the time is up. The time that a person takes is not counted. */
  async request<Result>(request: ServerRequest<Result>): Promise<Result> {
    const { send, seconds, signal } = request;
    // The SDK never stops listening to a signal, and would cancel finished calls.
    const own = new AbortController();
    const stopListening = onAbort(signal, () => own.abort("The agent was stopped."));
    const timer = timerFor(seconds * 1000, () => (this.#questions > 0 ? timer.refresh() : own.abort("Time is up.")));
    this.#requests.add(request);
    try {
      return await this.#answer(send(this.#client, { ...PATIENT, signal: own.signal }));
    } catch (error) {
      signal.throwIfAborted();
      this.#closed.signal.throwIfAborted();
      if (!own.signal.aborted) throw error;
      throw new ServerFault(`did not answer within ${seconds} s (tool_timeout_seconds), so the call was cancelled`);
    } finally {
      this.#requests.delete(request);
      clearTimeout(timer);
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
    transport.onmessage = (message) =>
      "method" in message && this.#heard("id" in message ? REQUEST_BYTES : STRAY_BYTES);
    this.#client.onerror = () => this.#heard(STRAY_BYTES);
    await this.#client.connect(transport, PATIENT).catch((error) => {
      const next = this.options.opening === "initialize" && openingAfter(error);
      throw next ? new WrongOpening(next, error) : error;
    });
  }

  /** A question names no request, so it is put only when all that are under way are one run's. */
  async #elicit(form: ElicitRequestFormParams): Promise<ElicitResult> {
    const askers = [...this.#requests].map(({ asker }) => asker);
    const asker = askers.at(-1);
    if (!asker || askers.some((other) => other?.run !== asker.run)) return { action: "cancel" };
    this.#questions++;
    return fillIn(form, asker).finally(() => this.#questions--);
  }

  async #inTime<T>(question: string, failure: string, ask: () => Promise<T>): Promise<T> {
    const { startupSeconds } = this.options;
    const late = `did not answer ${question} within ${startupSeconds} s (startup_timeout_seconds)`;
    const timer = timerFor(startupSeconds * 1000, () => this.#lose(late));
    try {
      return await this.#answer(ask());
    } catch (error) {
      if (error instanceof WrongOpening) void this.end(0);
      if (error instanceof WrongOpening || (hasExpired(error) && this.#client.getServerVersion())) throw error;
      this.#lose(error instanceof ServerFault ? error.message : `${failure}: ${reasonOf(error)}`);
      throw this.#closed.signal.reason;
    } finally {
      clearTimeout(timer);
    }
  }

  async #answer<T>(request: Promise<T>): Promise<T> {
    const { signal } = this.#closed;
    this.#waiting++;
    try {
      return await unlessAborted(request, signal);
    } catch (error) {
      if (error instanceof InsufficientScopeError) throw this.options.credentials?.lacks(error.requiredScope) ?? error;
      if (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed) {
        const timer = setTimeout(() => this.#lose("closed its output"), EXIT_MS);
        await new Condition().until(() => false, signal);
        clearTimeout(timer);
      }
      throw error;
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
    this.options.onLost(fault);
  }
}
