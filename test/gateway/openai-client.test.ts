// What an upgrade of the openai package could break.
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { agentOn, HELLO, httpServer, KEY, newGateway, serve, targetAt } from "./support.js";

test("the gateway sends one request, with the address and headers that the client itself would send", async () => {
  const seen = [];
  const url = await httpServer(({ method, url, headers }, response) => {
    const own = /^(x-stainless-.*|sec-fetch-mode|accept.*|content-length)$/;
    seen.push({ method, url, ...Object.fromEntries(Object.entries(headers).filter(([name]) => !own.test(name))) });
    response.end(HELLO);
  });
  const gateway = newGateway({ KEY, OPENAI_ORG_ID: "org", OPENAI_PROJECT_ID: "project" });
  await agentOn(gateway, targetAt(`${url}/v1`, { providerName: "openai" })).turn();
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: KEY, organization: "org", project: "project" });
  await client.chat.completions.create({ model: "m", messages: [], stream: true }).asResponse();
  expect(seen).toEqual([seen[1], seen[1]]);
});

test("a run of the built command does not load Node's fetch, which is slow to load", async () => {
  const model = await serve(says("ok"));
  const home = await mkdtemp(join(tmpdir(), "retinue-"));
  onTestFinished(() => rm(home, { recursive: true, force: true }));
  const listModules = 'data:text/javascript,process.on("exit", () => console.log(process.moduleLoadList.join()))';
  const args = ["--import", listModules, resolve("dist/cli.js"), "run", "task", "--model", "m"];
  const env = { PATH: process.env.PATH, HOME: home, OPENAI_BASE_URL: model.url };
  await mkdir(join(home, "project"));
  const running = promisify(execFile)(process.execPath, args, { cwd: join(home, "project"), env });
  running.child.stdin.end();
  const { stdout } = await running;
  expect(model.requestCount()).toBe(1);
  expect(stdout).toContain("NativeModule http,");
  expect(stdout).not.toContain("undici");
});
