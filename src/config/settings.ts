import type { Layer, Permission } from "../policy/rules.js";
import type { SandboxMode } from "../protocol/calls.js";
import type { Effort } from "./effort.js";
import type { HookBlock } from "./hook-blocks.js";
import type { Location, Plugin } from "./imports/location.js";

export interface ProviderSettings {
  base_url: string;
  /** The variable that holds the key. Without it, no key is needed. */
  api_key_env?: string;
  api: "chat" | "responses" | "anthropic";
  /** How long a stream may be silent before the request is sent again. */
  idle_timeout_seconds: number;
  /** How often a failed request is sent again. */
  max_retries?: number;
  requests_per_minute?: number;
  headers?: Record<string, string>;
  /** Named departures from the OpenAI protocol; they beat what the gateway detects. */
  quirks?: Record<string, boolean>;
  /** The default for its models. */
  context_window?: number;
  models?: Record<string, ModelSettings>;
  /** A preset that the user has neither configured nor set the key of. No file can set this. */
  dormant?: boolean;
  /** A local preset that the user has not configured, so its server may well not be there. No file can set this. */
  unconfigured?: boolean;
}

export interface ModelSettings {
  context_window?: number;
  max_output_tokens?: number;
  price?: Price;
}

/** For a million tokens. */
export interface Price {
  input: number;
  output: number;
  cached_input?: number;
  cache_write?: number;
  /** In the catalog only: the prices of a request with more input tokens than `above`, in rising order. */
  tiers?: (Price & { above: number })[];
}

/** A model's entry in the catalog. */
export interface KnownModel {
  window: number;
  output: number;
  price?: Price;
  reasons?: boolean;
  /** On the Messages API, it takes an effort in place of a budget for thinking. */
  adaptive?: boolean;
  efforts?: string[];
  retired?: boolean;
}

export interface McpOAuthSettings {
  /** Without one, a person logs in with a browser. */
  grant?: "client_credentials" | "id_token";
  client_id?: string;
  client_secret?: string;
  client_metadata_url?: string;
  /** The only authorization server that gets the client's secret or key. */
  issuer?: string;
  scopes?: string[];
  callback_port?: number;
  private_key?: string;
  algorithm?: string;
  idp_token_url?: string;
  idp_client_id?: string;
  id_token?: string;
}

export interface McpServerSettings {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  url?: string;
  headers?: Record<string, string>;
  bearer_token_env_var?: string;
  /** Without it, the older HTTP+SSE transport is tried when the present one is refused. */
  transport?: "sse";
  oauth?: McpOAuthSettings;
  enabled?: boolean;
  enabled_tools?: string[];
  disabled_tools?: string[];
  /** The only agents that get this server. Without it, every agent whose own file does not leave it out. */
  agents?: string[];
  startup_timeout_seconds?: number;
  tool_timeout_seconds?: number;
}

export interface AgentsSettings {
  enabled: boolean;
  builtin: boolean;
  max_threads: number;
  max_depth: number;
  job_max_runtime_seconds: number;
  max_turns: number;
  lead_max_turns: number;
  stall_seconds: number;
  grace_seconds: number;
  heap_mb: number;
  /** Past this many, an actor that is only waiting is parked, and its thread serves another. */
  worker_threads: number;
  default_subagent_model?: string;
  default_subagent_reasoning_effort?: string;
}

export interface ToolsSettings {
  command_timeout_seconds: number;
  max_result_bytes: number;
  /** Ports of the machine's that answer on an agent's own `localhost`. */
  localhost_ports?: number[];
}

export type WebSearchSettings =
  { engine: "searxng"; base_url: string } | { engine: "brave"; base_url: string; api_key_env: string };

/** Every layer merged and every default filled in. The keys are those of `config.toml`. */
export interface Config {
  model?: string;
  /** Answers for any model that is down or out of quota. */
  fallback_model?: string;
  effort?: Effort;
  sandbox: SandboxMode;
  /** Budgets for a whole run. */
  max_tokens?: number;
  max_cost?: number;
  /** Of the project's text files: of all, or by glob, where the last match wins. */
  encoding?: string | Record<string, string>;
  /** A command that must pass for each agent that changed files, and for each landing. */
  check?: string;
  /** A command that prepares a new worktree. */
  worktree_setup?: string;
  agents: AgentsSettings;
  /** What files, flags or the program set under `agents`, without the defaults. A value here may equal its default. */
  writtenAgents: Partial<AgentsSettings>;
  tools: ToolsSettings;
  /** The presets, and those configured. */
  providers: Record<string, ProviderSettings>;
  /** Aliases, such as `sonnet`. */
  models: Record<string, string>;
  mcp_servers: Record<string, McpServerSettings>;
  web_search?: WebSearchSettings;
  /** The rules of every source, each as a layer of its own. */
  layers: Layer[];
  /** The hooks of every source, the user's first. */
  hookBlocks: HookBlock[];
  /** Whether other tools' files are read. */
  imports: boolean;
  plugins: Plugin[];
  /** What other tools' settings say of instructions and commands. */
  imported: {
    location: Location;
    instructionNames?: string[];
    instructionFiles?: string[];
    commands?: Record<string, unknown>;
  }[];
}

/** One layer of config, as `config.toml`, flags or a host program write it. */
export interface Settings
  extends Partial<
    Pick<
      Config,
      | "model"
      | "fallback_model"
      | "effort"
      | "sandbox"
      | "max_tokens"
      | "max_cost"
      | "check"
      | "worktree_setup"
      | "encoding"
      | "models"
    >
  > {
  agents?: Partial<AgentsSettings>;
  tools?: Partial<ToolsSettings>;
  providers?: Record<string, Partial<ProviderSettings>>;
  mcp_servers?: Record<string, McpServerSettings>;
  web_search?: Pick<WebSearchSettings, "engine"> & { base_url?: string; api_key_env?: string };
  permission?: Permission;
  imports?: boolean;
  /** Folders. */
  plugins?: string[];
  /** Lists by the name of their event, as in Claude Code's settings. */
  hooks?: Record<string, unknown>;
  /** Further folders that agents may read and change. */
  add_dirs?: string[];
}

/** A model name, resolved to where its requests go. */
export interface ModelTarget extends ModelSettings {
  /** As people see it: `provider/model`, or the bare model on the default provider. */
  label: string;
  /** As the server knows it. */
  model: string;
  providerName: string;
  provider: ProviderSettings;
  /** The preset whose models the provider serves. */
  preset?: string;
  known?: KnownModel;
  /** Set when it is a guess that the provider has the model: the one to use if it has not. */
  ifUnknown?: ModelTarget;
}

export type Environment = Record<string, string | undefined>;

/** Gatekeeper for what a project's files would widen, and for the `personal` hooks and servers of other tools. */
export interface Trust {
  /** Whether the user has accepted exactly these `fields` of the file. If not, they are kept for `retinue trust`. */
  accepts(path: string, fields: Record<string, unknown>, personal?: boolean): boolean;
}
