import { setMaxListeners } from "node:events";
import { type McpServerFactory, ProtocolError, ProtocolErrorCode, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { RunOptions, Supervisor } from "../../api/types.js";
import { onAbort } from "../../base/async.js";
import { RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { RETINUE } from "../../mcp/identity.js";
import type { McpServerOptions } from "../../mcp/options.js";
import { TooLong, transportOver } from "../../mcp/streams.js";
import { askingThrough } from "./asking.js";
import { ClientRun } from "./client-run.js";
import { Progress } from "./progress.js";
import { toolsOf } from "./tools.js";

function answerRequests(server: Server, clientRun: ClientRun): void {
  const tools = toolsOf(clientRun);
  server.setRequestHandler("tools/list", () => ({ tools: tools.map(({ listed }) => listed) }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq: { signal, notify } }) => {
    const tool = tools.find(({ listed }) => listed.name === params.name);
    if (!tool)
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool named "${oneLine(params.name)}".`);
    const progressToken = params._meta?.progressToken;
    const progress =
      progressToken === undefined
        ? undefined
        : new Progress((progress, message) =>
            notify({ method: "notifications/progress", params: { progressToken, progress, message } }),
          );
    // Each task of a call listens to it.
    setMaxListeners(0, signal);
    return tool.answer(params.arguments ?? {}, { signal, progress }).finally(() => progress?.end());
  });
}

export async function serve(
  supervisor: Supervisor,
  { input, output, signal, ...rest }: McpServerOptions,
): Promise<void> {
  let asking: () => RunOptions = () => ({});
  let options: RunOptions | undefined;
  const project = await supervisor.project(rest);
  const clientRun = new ClientRun(supervisor, project, rest.agent, () => {
    options ??= { ...rest, ...asking() };
    return options;
  });
  // The client's first message decides the protocol's version, and the SDK then asks for a server.
  const serverFor: McpServerFactory = ({ era }) => {
    const server = new Server(RETINUE, { capabilities: { tools: {} } });
    answerRequests(server, clientRun);
    // From 2026-07-28 on, a server cannot send a request of its own.
    asking = () => (era === "legacy" ? askingThrough(server) : {});
    return server;
  };

  let leave = (_cause?: Error | null): void => {};
  const gone = new Promise<unknown>((resolve) => {
    leave = resolve;
  });
  const stopListening = onAbort(signal, () => leave());
  const serving = serveStdio(serverFor, { transport: transportOver(input, output.on("error", leave), leave) });
  const cause = await gone;
  stopListening();
  input.destroy();
  try {
    await clientRun.close();
  } finally {
    await serving.close();
  }
  if (cause instanceof TooLong) throw new RetinueError("invalid_input", `The client ${cause.message}.`);
}
