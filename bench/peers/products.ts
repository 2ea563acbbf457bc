// How each product is started, and what its tools for delegating, reading and running commands are called.
import { copyFileSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { packageFile } from "../../src/base/paths.js";
import type { ScriptedResult } from "../../src/testing/index.js";
import { writeFiles } from "../rig.js";

export interface Call {
  name: string;
  namespace?: string;
  args: object;
}

interface Launch {
  url: string;
  home: string;
  subagents: number;
  /** The peers' `node_modules`. */
  modules: string;
  writes: boolean;
}

export interface Product {
  delegate(task: string, writes: boolean): Call;
  read(path: string): Call;
  run?(command: string): Call;
  /** For a product whose delegations return before the subagent has ended. */
  waitFor?(results: ScriptedResult[]): Call[];
  /** The prompt is added to the command. */
  launch(launch: Launch): { command: string[]; env?: Record<string, string> };
}

const retinue: Product = {
  delegate: (task, writes) => ({
    name: "delegate_to_agent",
    args: { agent_name: writes ? "worker" : "explorer", task },
  }),
  run: (command) => ({ name: "run_shell_command", args: { command } }),
  read: (path) => ({ name: "read_file", args: { path } }),
  launch: ({ subagents }) => ({
    command: [process.execPath, packageFile("dist/cli.js"), "run", "--model=scripted", `--max-threads=${subagents}`],
  }),
};

const agentsSdk: Product = {
  delegate: (input) => ({ name: "reader", args: { input } }),
  read: retinue.read,
  launch({ home, modules }) {
    // The program finds the SDK in the folder that it is in.
    if (!existsSync(join(home, "node_modules"))) symlinkSync(modules, join(home, "node_modules"));
    copyFileSync(packageFile("bench/peers/agents-sdk.mjs"), join(home, "program.mjs"));
    return { command: [process.execPath, join(home, "program.mjs")] };
  },
};

const ofCodexAgents = (name: string, args: object): Call => ({ namespace: "multi_agent_v1", name, args });
const codexCommand = (cmd: string): Call => ({ name: "exec_command", args: { cmd, login: false } });

/** It has no tool for reading, so it runs `cat` in its sandbox. */
const codex: Product = {
  delegate: (message) => ofCodexAgents("spawn_agent", { message }),
  read: (path) => codexCommand(`cat ${JSON.stringify(path)}`),
  run: codexCommand,
  // A wait ends with the first of its targets, so a call for each subagent takes the fewest turns.
  waitFor: (results) =>
    results
      .flatMap(({ name, text }) => (name === "spawn_agent" && /"agent_id":"(.+?)"/.exec(text)?.[1]) || [])
      .filter((id) => !results.some((result) => result.name === "wait_agent" && result.arguments.includes(id)))
      .map((id) => ofCodexAgents("wait_agent", { targets: [id], timeout_ms: 600_000 })),
  launch({ url, home, subagents, modules, writes }) {
    const config = {
      model: "scripted",
      model_provider: "bench",
      model_providers: { bench: { name: "bench", base_url: url, wire_api: "responses", env_key: "OPENAI_API_KEY" } },
      agents: { max_threads: subagents },
      sandbox_mode: writes ? "workspace-write" : "read-only",
      approval_policy: "never",
      // These would only spend time on a network that is not there.
      check_for_update_on_startup: false,
      analytics: { enabled: false },
      feedback: { enabled: false },
      features: { apps: false, plugins: false, daemon_updates: false },
    };
    writeFiles(home, [[".codex/config.toml", stringify(config)]]);
    return { command: [process.execPath, join(modules, "@openai/codex/bin/codex.js"), "exec"] };
  },
};

const opencode: Product = {
  delegate: (prompt, writes) => ({
    name: "task",
    args: { subagent_type: writes ? "general" : "explore", description: "Read", prompt },
  }),
  run: (command) => ({ name: "bash", args: { command, description: "Copy" } }),
  read: (filePath) => ({ name: "read", args: { filePath } }),
  launch({ url, modules, writes }) {
    const bench = {
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: url, apiKey: "none" },
      models: { scripted: {} },
    };
    // Snapshots are for undoing, so only work that writes needs them.
    const config = { model: "bench/scripted", provider: { bench }, snapshot: writes, share: "disabled" };
    const offline = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"];
    return {
      command: [join(modules, ".bin/opencode"), "run", "--pure", "--title=Bench"],
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
        ...Object.fromEntries(offline.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
      },
    };
  },
};

export const PRODUCTS = {
  retinue,
  "agents-sdk": agentsSdk,
  codex,
  opencode,
  floor: { ...retinue, launch: () => ({ command: [process.execPath, packageFile("bench/peers/floor.mjs")] }) },
} satisfies Record<string, Product>;
