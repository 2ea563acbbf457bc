import { expect, onTestFinished, test, vi } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { making, mcpToolsOf, stdioServer } from "./support.js";

const GET = "mcp__docs__get";

async function runWith(settings, lead, options) {
  const { run, model, eventsOf } = await harness({ lead }, { ...options, config: { mcp_servers: { docs: settings } } });
  expect(await run()).toMatchObject({ outcome: "completed" });
  return { model, results: model.toolResults("lead"), warnings: eventsOf("notice").map(({ message }) => message) };
}

test.each([
  ["exit", /exited with code 3\. Agents work without it\. It wrote: cannot log in/],
  ["junk", /flood/],
  ["requests", /flood/],
  ["errors", /flood/],
  ["endless line", /more than 16 MB/],
  ["endless pages", /more than 2000 tools or 200 pages/],
])("a server that fails as it starts is ended, with one warning: %s", async (fault, expected) => {
  const docs = stdioServer({ fault });
  const { model, warnings } = await runWith(docs.settings, [says("Done.")]);
  expect(warnings).toEqual([expect.stringMatching(expected)]);
  expect([mcpToolsOf(model, "lead"), docs.processes(), docs.heard("start").length]).toEqual([[], [], 1]);
});

test.each([
  [{ command: "no-such-server" }, /no-such-server was not found/],
  [{ command: "sh", cwd: "missing" }, /folder .*missing does not exist/],
  [{ command: "sh", args: [`--key=\${UNSET}`] }, /need the variable UNSET/],
  [{ url: `\${UNSET:-ftp://localhost}` }, /not an HTTP address/],
])("settings that cannot work cost one warning: %j", async (settings, expected) => {
  expect((await runWith(settings, [says("Done.")])).warnings).toEqual([expect.stringMatching(expected)]);
});

test("a server that dies fails its call and is started again, but not for ever", async () => {
  const docs = stdioServer();
  const dies = (say) => calls(GET, { fault: "exit", say });
  const script = [dies("a"), calls(GET, { say: "back" }), dies("b"), dies("c"), calls(GET), says("Done.")];
  const { results, warnings } = await runWith(docs.settings, script);
  const died = expect.stringMatching(/^Error: The MCP server "docs" exited with code 3/);
  expect(results).toEqual([died, "get: back", died, died, expect.stringContaining("keeps failing")]);
  expect([warnings.length, docs.heard("start").length]).toEqual([1, 3]);
});

test("a call that outlasts its limit is cancelled, and the server goes on", async () => {
  const docs = stdioServer({}, { tool_timeout_seconds: 777 });
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());
  const running = runWith(docs.settings, [calls(GET, { after: "never" }), ...making([GET])]);
  await docs.hears("tools/call");
  const [timeIsUp] = timers.mock.calls.find(([, ms]) => ms === 777_000);
  timeIsUp();
  expect((await running).results).toEqual([expect.stringContaining("did not answer within 777 s"), "get: "]);
  expect([docs.heard("notifications/cancelled").length, docs.heard("start").length]).toEqual([1, 1]);
});

test("a server gets no key that its settings do not name, and those it gets stay out of results", async () => {
  const docs = stdioServer({ banner: "Listening on standard input" });
  const settings = {
    ...docs.settings,
    args: [...docs.settings.args, `\${COLOUR}`, `\${UNSET:-plain}`],
    cwd: "tools",
    env: { NAMED_KEY: `\${GITHUB_TOKEN}`, DOCS_TOKEN: "written-in-the-config-123", ABSENT: `\${UNSET}` },
  };
  const { results, warnings } = await runWith(settings, making([GET, { env: true }]), {
    files: { "tools/a": "" },
    env: { COLOUR: "blue", GITHUB_TOKEN: "ghp_0123456789abcdef0123" },
  });
  const { cwd, args, env } = JSON.parse(results[0]);
  expect([cwd.endsWith("/tools"), args, warnings]).toEqual([true, ["blue", "plain"], []]);
  const hidden = expect.stringContaining("redacted");
  expect(env).toMatchObject({ COLOUR: "blue", NAMED_KEY: hidden, DOCS_TOKEN: hidden });
  for (const name of ["OPENAI_API_KEY", "GITHUB_TOKEN", "ABSENT"]) expect(env).not.toHaveProperty(name);
});

test("a server's standard error reaches the terminal only as one inert line, without its key", async () => {
  const { command, args } = stdioServer({ fault: "exit" }).settings;
  const config = `[mcp_servers.docs]\ncommand = ${JSON.stringify(command)}\nargs = ${JSON.stringify(args)}
env = { DOCS_TOKEN = "written-in-the-config-123" }`;
  const { cli } = await harness({ lead: [says("Done.")] }, { homeFiles: { ".retinue/config.toml": config } });
  const { code, stdout, stderr } = await cli(["run", "Go."]);
  expect([code, stdout]).toEqual([0, "Done.\n"]);
  expect(stderr.split("\n").filter((line) => line.includes("log in"))).toEqual([
    'warning: The MCP server "docs" exited with code 3. Agents work without it. It wrote: cannot log in with [retinue-redacted:DOCS_TOKEN]',
  ]);
});
