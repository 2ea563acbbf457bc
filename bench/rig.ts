// What the benchmarks of whole runs share: a scratch repository, a scripted model, and Retinue pointed at both.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { packageFile } from "../src/base/paths.js";
import { createSupervisor, type Supervisor, type SupervisorOptions } from "../src/index.js";
import { type Script, type ScriptedServer, type ServerOptions, scriptedServer } from "../src/testing/index.js";
import { removeScratch, scratchFolder } from "./scratch.js";

export type Files = Iterable<readonly [path: string, content: string | Uint8Array]>;

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

export function writeFiles(root: string, files: Files): void {
  for (const [path, content] of files) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

export const sources = (count: number): Files =>
  times(count, (index) => [`src/${Math.floor(index / 100)}/${index}.ts`, `export const value = ${index};\n`]);

export function commitAll(cwd: string): void {
  const env = { PATH: process.env.PATH };
  const settings = ["user.name=Bench", "user.email=bench@example.invalid", "gc.auto=0"].flatMap((each) => ["-c", each]);
  for (const args of [["init"], ["add", "--all"], ["commit", "-m", "Start"]])
    execFileSync("git", [...settings, ...args], { cwd, env, stdio: "ignore" });
}

export interface Rig {
  cwd: string;
  home: string;
  git(...args: string[]): string;
  model: ScriptedServer;
  /** A supervisor that is closed once `use` has ended. */
  library<T>(use: (supervisor: Supervisor) => Promise<T>, options?: SupervisorOptions): Promise<T>;
  /** Resolves with the standard output, and rejects unless the exit code is 0. */
  cli(...args: string[]): Promise<string>;
  /** A client of `retinue mcp`, from after its handshake until `use` has ended. */
  mcp<T>(use: (client: Client) => Promise<T>): Promise<T>;
  /** An editor on `retinue acp`, likewise. Each prompt is a new session. */
  acp<T>(use: (prompt: (text: string) => Promise<AcpTurn>) => Promise<T>): Promise<T>;
}

interface AcpTurn {
  answer: string;
  /** The updates of tool calls that failed. */
  failures: unknown[];
}

async function withEditor<T>(cwd: string, env: Record<string, string>, use: Parameters<Rig["acp"]>[0]): Promise<T> {
  const child = spawn(process.execPath, [packageFile("dist/cli.js"), "acp"], {
    cwd,
    env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function request(method: string, params: object, turn: AcpTurn = { answer: "", failures: [] }) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: method, method, params })}\n`);
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const { id, result, params: { update } = {} } = JSON.parse(line.value);
      if (id === method && result) return { ...result, ...turn };
      if (id !== undefined) throw new Error(`retinue acp sent ${line.value}`);
      if (update?.sessionUpdate === "agent_message_chunk") turn.answer += update.content.text;
      if (update?.status === "failed") turn.failures.push(update);
    }
    throw new Error("retinue acp has ended.");
  }
  try {
    await request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    return (await use(async (text) => {
      const { sessionId } = await request("session/new", { cwd, mcpServers: [] });
      return request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
    })) as T;
  } finally {
    child.stdin.end();
    child.stdout.resume();
    await exited;
  }
}

export async function mcpClientOf(args: string[], cwd: string, env: Record<string, string>): Promise<Client> {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env, stderr: "ignore" }));
  return client;
}

export async function withRig<T>(
  files: Files,
  scripts: Record<string, Script>,
  use: (rig: Rig) => Promise<T>,
  server?: ServerOptions,
) {
  const scratch = scratchFolder();
  const cwd = join(scratch, "project");
  const model = await scriptedServer(scripts, { record: false, ...server });
  const env = {
    PATH: process.env.PATH ?? "",
    HOME: join(scratch, "home"),
    OPENAI_BASE_URL: model.url,
    RETINUE_MODEL: "m",
  };
  const git = (...args: string[]) => execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" });
  try {
    writeFiles(env.HOME, [[".retinue/config.toml", "agents.max_turns = 1000\n"]]);
    writeFiles(cwd, [["README.md", "A sample.\n"], ...files]);
    commitAll(cwd);
    return await use({
      cwd,
      home: env.HOME,
      git,
      model,
      acp: (use) => withEditor(cwd, env, use),
      library(use, options) {
        const supervisor = createSupervisor({ cwd, env, userConfig: true, ...options });
        return use(supervisor).finally(() => supervisor.close());
      },
      async cli(...args) {
        const profiling = process.execArgv.filter((flag) => flag.startsWith("--cpu-prof"));
        const child = spawn(process.execPath, [...profiling, packageFile("dist/cli.js"), ...args], { cwd, env });
        // A run waits a while for input on a pipe that stays open.
        child.stdin.end();
        const [out, errors, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
        if (code !== 0) throw new Error(`retinue ${args.join(" ")} ended with ${code}: ${errors.slice(-2000)}`);
        return out;
      },
      async mcp(use) {
        const client = await mcpClientOf([packageFile("dist/cli.js"), "mcp"], cwd, env);
        return use(client).finally(() => client.close());
      },
    });
  } finally {
    await model.close();
    removeScratch(scratch);
  }
}
