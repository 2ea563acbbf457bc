import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { making, mcpToolsOf, stdioServer } from "../mcp/support.js";
import { harness } from "../support/harness.js";

const EVERYTHING = resolve("node_modules/@modelcontextprotocol/server-everything/dist/index.js");

// It would listen on every interface, and not say which free port it got.
const ON_LOOPBACK = `data:text/javascript,import { Server } from "node:net";
const { listen } = Server.prototype;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => process.send(this.address().port));
};`;

async function overHttp(PORT = 0) {
  const child = spawn(process.execPath, ["--import", ON_LOOPBACK, EVERYTHING, "streamableHttp"], {
    env: { PORT: String(PORT) },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [port] = await once(child, "message");
  return { child, port, settings: { url: `http://127.0.0.1:${port}/mcp` } };
}

const TRANSPORTS = {
  stdio: async () => ({ command: process.execPath, args: [EVERYTHING, "stdio"] }),
  "streamable HTTP": async () => (await overHttp()).settings,
};

test.each(Object.keys(TRANSPORTS))("the reference server works over %s", async (transport) => {
  const all = { ...(await TRANSPORTS[transport]()), startup_timeout_seconds: 50 };
  const { open, model, eventsOf } = await harness(
    {
      explorer: making(
        ["mcp__all__echo", { message: "héllo" }],
        ["mcp__all__get-sum", { a: 2, b: "three" }],
        ["mcp__all__get-structured-content", { location: "Chicago" }],
        ["mcp__all__get-tiny-image"],
        ["mcp__all__get-resource-links", { count: 1 }],
        ["mcp__all__get-resource-reference"],
        ["mcp__all__toggle-simulated-logging"],
      ),
      worker: making(["mcp__all__trigger-long-running-operation", { duration: 600, steps: 1 }]),
    },
    { config: { mcp_servers: { all } } },
  );
  const run = await open();
  const stop = new AbortController();
  const slow = run.delegate({ agent: "worker", task: "Wait." }, { signal: stop.signal });
  await new Promise((started) => run.on(({ type }) => type === "tool_started" && started()));
  const quick = run.delegate({ agent: "explorer", task: "Go." });
  await new Promise((started) => run.on(({ type }) => type === "tool_started" && started()));
  stop.abort();
  expect([(await slow).outcome, (await quick).outcome]).toEqual(["stopped", "completed"]);

  const [echo, invalid, structured, image, links, resource, refused] = model.toolResults("explorer");
  expect(echo).toBe("Echo: héllo");
  expect(invalid).toMatch(/^Error: .*number/s);
  expect(JSON.parse(structured)).toMatchObject({ temperature: expect.any(Number) });
  expect(image).toContain("image/png is attached");
  expect(JSON.stringify(model.requests("explorer")[1].body.messages)).toContain("data:image/png;base64,iVBOR");
  expect(links).toContain("[Resource demo://");
  expect(resource).toMatch(/\[Resource demo:.*\]\nResource 1/);
  expect(refused).toMatch(/^Refused/);
  expect(mcpToolsOf(model, "worker")).toContain("mcp__all__toggle-simulated-logging");
  expect(mcpToolsOf(model, "worker")).not.toContain("mcp__all__simulate-research-query");
  expect(eventsOf("notice")).toEqual([]);
});

test("an HTTP server that was restarted gets a new session", async () => {
  const { child, port, settings } = await overHttp();
  const restart = async () => {
    child.kill("SIGKILL");
    await once(child, "exit");
    await overHttp(port);
    return calls("mcp__all__echo", { message: "after" });
  };
  const { run, model } = await harness(
    { lead: [calls("mcp__all__echo", { message: "before" }), restart, says("Done.")] },
    { config: { mcp_servers: { all: settings } } },
  );
  await run();
  expect(model.toolResults("lead")).toEqual(["Echo: before", "Echo: after"]);
});

test("@server:uri attaches a resource", async () => {
  const config = { mcp_servers: { all: await TRANSPORTS.stdio() } };
  const { run, model, eventsOf } = await harness({ lead: [says("Done.")] }, { config });
  await run("@all:demo://resource/dynamic/text/1，and @all:demo://gone. Tell @all: thanks");
  expect(model.requests().at(-1).userTexts.join()).toMatch(/text\/1, which the person mentioned:.*Resource 1/s);
  expect(eventsOf("notice")).toMatchObject([{ message: expect.stringContaining("all:demo://gone was not attached") }]);
});

test("a server that floods with notifications is ended, with one warning", async () => {
  const docs = stdioServer({ fault: "notifications" });
  const config = { mcp_servers: { docs: docs.settings } };
  const { run, model, eventsOf } = await harness({ lead: [says("Done.")] }, { config });
  await run();
  expect(eventsOf("notice")).toMatchObject([{ message: expect.stringContaining("flood") }]);
  expect([mcpToolsOf(model, "lead"), docs.processes(), docs.heard("start").length]).toEqual([[], [], 1]);
});
