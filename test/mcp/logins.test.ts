import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { logInToMcpServer } from "../../src/index.js";
import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";
import { remoteServer } from "./remote-server.js";
import { making, mcpToolsOf } from "./support.js";

const GET = "mcp__docs__get";
const SENT = "sent Bearer [retinue-redacted:token]";

async function withLogin(scripts, { sse, ...options } = {}) {
  const { url, state } = await remoteServer({ oauth: true, sse });
  const rig = await harness(scripts, { config: { mcp_servers: { docs: { url } } }, ...options });
  const logIn = async (open = (address) => fetch(address)) =>
    logInToMcpServer(await rig.supervisor.project(), "docs", { env: rig.env, open });
  return { ...rig, state, logIn };
}

test("a server that needs a login says how, and nothing is registered with it until then", async () => {
  const { run, eventsOf, state } = await withLogin({ lead: [says("Done.")] });
  await run();
  expect(eventsOf("notice").map(({ message }) => message)).toEqual([expect.stringContaining("retinue mcp login docs")]);
  expect(state.registrations).toBe(0);
});

test.each([false, true])("a login is kept privately, and agents cannot read it (SSE: %s)", async (sse) => {
  let file = "";
  const read = () => calls("read_file", { path: file });
  const cat = () => calls("run_shell_command", { command: `node -p 'fs.readFileSync("${file}", "utf8")'` });
  const { run, model, home, logIn } = await withLogin({ lead: [calls(GET), read, cat, says("Done.")] }, { sse });
  await logIn();
  const folder = join(home, ".retinue/mcp-logins");
  file = join(folder, readdirSync(folder)[0]);
  await run();
  expect([statSync(folder).mode & 0o777, statSync(file).mode & 0o777]).toEqual([0o700, 0o600]);
  expect(model.toolResults("lead")).toEqual([SENT, expect.stringMatching(/^Refused/), expect.any(String)]);
  expect(model.toolResults("lead").join()).not.toContain("0123456789");
});

test("calls that find the token expired refresh it, and a dead refresh token asks for a login", async () => {
  const [together] = making([GET], [GET], [GET]);
  const expiring = (step, change) => () => {
    Object.assign(state, change);
    return step;
  };
  const lead = [
    expiring(together, { valid: "none" }),
    expiring(calls(GET), { valid: "none", refresh: "none" }),
    says("Done."),
  ];
  const { run, model, state, logIn } = await withLogin({ lead });
  await logIn();
  await run();
  expect(model.toolResults("lead")).toEqual([SENT, SENT, SENT, expect.stringMatching(/expired.*mcp login docs/)]);
});

test("a redirect with another state is ignored, and a refused login keeps the last one", async () => {
  const { run, model, logIn } = await withLogin({ lead: making([GET]) });
  await logIn();
  const refusing = logIn(async (address) => {
    const { redirect_uri, state } = Object.fromEntries(new URL(address).searchParams);
    expect((await fetch(`${redirect_uri}?code=granted&state=other`)).status).toBe(400);
    await fetch(`${redirect_uri}?error=access_denied&state=${state}`);
  });
  await expect(refusing).rejects.toThrow(/refused \(access_denied\)/);
  await run();
  expect(model.toolResults("lead")).toEqual([SENT]);
});

test("a library without userConfig uses no stored login", async () => {
  const { run, model, logIn } = await withLogin({ lead: [says("Done.")] }, { userConfig: false });
  await logIn();
  await run();
  expect(mcpToolsOf(model, "lead")).toEqual([]);
});
