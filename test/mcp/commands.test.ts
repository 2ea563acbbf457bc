import { expect, test } from "vitest";
import { harness } from "../support/harness.js";
import { remoteServer } from "./remote-server.js";

test("a server that is added is listed with its tools", async () => {
  const { cli } = await harness();
  await cli(["mcp", "add", "docs", (await remoteServer()).url]);
  expect(JSON.parse((await cli(["mcp", "list", "--json"])).stdout)).toMatchObject([
    { name: "docs", state: "connected", tools: ["get"] },
  ]);
});
