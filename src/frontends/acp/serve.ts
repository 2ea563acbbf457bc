// The Agent Client Protocol, by which editors drive an agent.
import { isAbsolute } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import manifest from "../../../package.json" with { type: "json" };
import { messageOf, RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { RunOptions, Supervisor } from "../../index.js";
import { type Editor, EditorSession, type Opening } from "./session.js";

const PAGE = 100;

const CAPABILITIES: acp.AgentCapabilities = {
  loadSession: true,
  promptCapabilities: { image: true, audio: true, embeddedContext: true },
  mcpCapabilities: { http: true, sse: true },
  sessionCapabilities: { list: {}, resume: {}, close: {}, additionalDirectories: {} },
};

/** The SDK would hide the message of any other error, and with it the remedy. */
async function answering<T>(work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof acp.RequestError) throw error;
    const code = error instanceof RetinueError ? error.code : undefined;
    if (code === "unknown_run") throw new acp.RequestError(acp.RequestError.resourceNotFound().code, messageOf(error));
    const isUsage = error instanceof RetinueError && error.isUsageError;
    const { code: number } = isUsage ? acp.RequestError.invalidParams() : acp.RequestError.internalError();
    throw new acp.RequestError(number, messageOf(error), { code });
  }
}

/** Serves one editor on standard input and output. Resolves once it has gone, or `signal` aborts. */
export async function serveAcp(
  supervisor: Supervisor,
  { signal, ...options }: RunOptions & { signal: AbortSignal },
): Promise<void> {
  const { agent: methods, client } = acp.methods;
  const sessions = new Map<string, EditorSession>();
  const editor: Editor = {
    capabilities: {},
    // An editor that has gone ends the connection, which is where that is dealt with.
    update: (sessionId, update) =>
      void connection.client.notify(client.session.update, { sessionId, update }).catch(() => {}),
    ask: (request, cancellationSignal) =>
      connection.client.request(client.session.requestPermission, request, { cancellationSignal }),
  };

  function sessionOf(id: string): EditorSession {
    const session = sessions.get(id);
    if (!session) throw acp.RequestError.sessionNotFound(id);
    return session;
  }

  async function close(id: string): Promise<void> {
    const session = sessions.get(id);
    sessions.delete(id);
    await session?.run.close();
  }

  async function open(opening: Opening, resume?: string, replay?: boolean) {
    if (!isAbsolute(opening.cwd)) throw acp.RequestError.invalidParams(undefined, "cwd must be an absolute path.");
    if (resume) await close(resume);
    let early: string[] | undefined = [];
    const onEvent: RunOptions["onEvent"] = (event) => {
      if (event.type === "notice") early?.push(event.message);
      options.onEvent?.(event);
    };
    const session = await EditorSession.open(supervisor, editor, opening, { ...options, onEvent, resume, replay });
    const notices = early;
    early = undefined;
    sessions.set(session.run.id, session);
    setImmediate(() => session.greet(notices));
    return { sessionId: session.run.id, modes: session.modes };
  }

  async function list({ cwd, cursor }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
    const { runs, place } = await supervisor.project({ cwd: cwd ?? undefined });
    const from = Number(cursor) || 0;
    const found: acp.SessionInfo[] = [];
    for (const { run, title, updated } of runs.conversations()) {
      if (found.length === from + PAGE) return { sessions: found.slice(from), nextCursor: `${found.length}` };
      found.push({
        sessionId: run,
        cwd: cwd ?? place.cwd,
        title: oneLine(title),
        updatedAt: new Date(updated).toISOString(),
      });
    }
    return { sessions: found.slice(from) };
  }

  const connection = acp
    .agent({ name: manifest.name })
    .onRequest(methods.initialize, ({ params }) => {
      editor.capabilities = params.clientCapabilities ?? {};
      const agentInfo = { name: manifest.name, title: "Retinue", version: manifest.version };
      return { protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities: CAPABILITIES, agentInfo };
    })
    .onRequest(methods.session.new, ({ params }) => answering(() => open(params)))
    .onRequest(methods.session.load, ({ params }) => answering(() => open(params, params.sessionId, true)))
    .onRequest(methods.session.resume, ({ params }) => answering(() => open(params, params.sessionId)))
    .onRequest(methods.session.list, ({ params }) => answering(() => list(params)))
    .onRequest(methods.session.close, ({ params }) => answering(() => close(params.sessionId).then(() => ({}))))
    .onRequest(methods.session.setMode, ({ params }) =>
      answering(() => {
        sessionOf(params.sessionId).setMode(params.modeId);
        return {};
      }),
    )
    .onRequest(methods.session.prompt, ({ params }) =>
      answering(() => sessionOf(params.sessionId).prompt(params.prompt)),
    )
    .onNotification(methods.session.cancel, async ({ params }) => {
      const [run = "", ...agent] = params.sessionId.split("/");
      await sessions.get(run)?.cancel(agent.join("/") || undefined);
    })
    .connect(
      acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>),
    );
  signal.addEventListener("abort", () => connection.close());
  await connection.closed;
  process.stdin.destroy();
}
