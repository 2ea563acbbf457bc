// What the benchmarks of whole runs share: a scratch repository, a scripted model, and Retinue pointed at both.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { packageFile } from "../src/base/paths.js";
import { createSupervisor, type Supervisor, type SupervisorOptions } from "../src/index.js";
import { type Script, type ScriptedServer, type ServerOptions, scriptedServer } from "../src/testing/index.js";

export type Files = Iterable<readonly [path: string, content: string]>;

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

export function writeFiles(root: string, files: Files): void {
  for (const [path, content] of files) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

export interface Rig {
  cwd: string;
  model: ScriptedServer;
  /** A supervisor that is closed once `use` has ended. */
  library<T>(use: (supervisor: Supervisor) => Promise<T>, options?: SupervisorOptions): Promise<T>;
  /** Resolves with the standard output, and rejects unless the exit code is 0. */
  cli(...args: string[]): Promise<string>;
  /** A client of `retinue mcp`, from after its handshake until `use` has ended. */
  mcp<T>(use: (client: Client) => Promise<T>): Promise<T>;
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
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "retinue-bench-")));
  const cwd = join(scratch, "project");
  const model = await scriptedServer(scripts, { record: false, ...server });
  const env = {
    PATH: process.env.PATH ?? "",
    HOME: join(scratch, "home"),
    OPENAI_BASE_URL: model.url,
    RETINUE_MODEL: "m",
  };
  const git = (...args: string[]) => execFileSync("git", args, { cwd, env, stdio: "ignore" });
  try {
    writeFiles(env.HOME, [[".retinue/config.toml", "agents.max_turns = 1000\n"]]);
    writeFiles(cwd, [["README.md", "A sample.\n"], ...files]);
    git("init", "--quiet");
    git("add", "--all");
    git("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0", "commit", "-m", "Start");
    return await use({
      cwd,
      model,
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
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}
