import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { remoteServer } from "../mcp/remote-server.js";
import { stdioServer, until } from "../mcp/support.js";
import { harness } from "../support/harness.js";

test("servers are added, logged in to, listed and removed, and the rest of the config stays", async () => {
  const before = '# Mine\nmodel = "scripted"\n';
  const { cli, start, home } = await harness({}, { homeFiles: { ".retinue/config.toml": before } });
  const { url } = await remoteServer({ oauth: true });
  const { command, args } = stdioServer().settings;
  await cli(["mcp", "add", "docs", url]);
  await cli(["mcp", "add", "local", "-e", "A=b=c", "--", command, ...args, "--yes"]);
  expect(await cli(["mcp", "add", "docs", url])).toMatchObject({ code: 2, stderr: expect.stringContaining("already") });

  const login = start(["mcp", "login", "docs", "--no-browser"]);
  await fetch(await until(() => /(http\S+)\n/.exec(login.output.stderr)?.[1]));
  expect(await login.done).toMatchObject({ code: 0, stdout: "Logged in to docs.\n" });
  expect(JSON.parse((await cli(["mcp", "list", "--json"])).stdout)).toMatchObject([
    { name: "docs", state: "connected", tools: ["get"] },
    { name: "local", state: "connected", tools: ["get", "put"] },
  ]);

  for (const name of ["docs", "local"]) expect((await cli(["mcp", "remove", name])).code).toBe(0);
  expect(readFileSync(join(home, ".retinue/config.toml"), "utf8").trim()).toBe(before.trim());
  expect(readdirSync(join(home, ".retinue/mcp-logins"))).toEqual([]);
});
