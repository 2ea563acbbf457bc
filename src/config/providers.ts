import type { Environment, ProviderSettings } from "./settings.js";

/** Where a model goes if nothing in its name says otherwise. `OPENAI_BASE_URL` moves it. */
export const DEFAULT_PROVIDER = "openai";

/** `model` is the one to start with when only the key is set. */
type Preset = [address: string, keyVariable?: string, model?: string];

/** With several keys and no model, the first wins. */
const PRESETS: Record<string, Preset> = {
  openai: ["https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol"],
  anthropic: ["https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-5-6"],
  google: ["https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "gemini-3.8-flash"],
  azure: ["", "AZURE_OPENAI_API_KEY"],
  cerebras: ["https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", "gpt-oss-120b"],
  dashscope: ["https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "qwen3.7-plus"],
  deepseek: ["https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-v4-pro"],
  fireworks: ["https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", "accounts/fireworks/models/kimi-k3"],
  groq: ["https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"],
  minimax: ["https://api.minimax.io/anthropic/v1", "MINIMAX_API_KEY", "MiniMax-M4"],
  mistral: ["https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-latest"],
  moonshot: ["https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k3"],
  openrouter: ["https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5.6"],
  together: ["https://api.together.xyz/v1", "TOGETHER_API_KEY", "zai-org/GLM-5.3"],
  xai: ["https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7"],
  zai: ["https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5.4"],
  llamacpp: ["http://127.0.0.1:8080/v1"],
  lmstudio: ["http://127.0.0.1:1234/v1"],
  ollama: ["http://127.0.0.1:11434/v1"],
  vllm: ["http://127.0.0.1:8000/v1"],
};

/** The variable that moves a preset, and the path that its value may lack. */
export const ADDRESS_VARIABLES: Record<string, [variable: string, path: string]> = {
  openai: ["OPENAI_BASE_URL", ""],
  anthropic: ["ANTHROPIC_BASE_URL", "/v1"],
  azure: ["AZURE_OPENAI_ENDPOINT", "/openai/v1"],
};

export const presetNames = (): string[] => Object.keys(PRESETS);

export const isOpenAi = (address: string): boolean => /^https:\/\/api\.openai\.com(\/|$)/i.test(address);

const hostOf = (address: string): string | undefined => /^https:\/\/([^/]+)/i.exec(address)?.[1]?.toLowerCase();

/** Whose models a provider serves, by its address or else its name. `OPENAI_BASE_URL` may point at anything. */
export function presetOf(name: string, { base_url }: ProviderSettings): string | undefined {
  const host = hostOf(base_url);
  const found = host && presetNames().find((preset) => hostOf(PRESETS[preset]?.[0] ?? "") === host);
  return found || (name !== DEFAULT_PROVIDER && Object.hasOwn(PRESETS, name) ? name : undefined);
}

export const isMoved = (name: string, { base_url }: ProviderSettings): boolean => base_url !== PRESETS[name]?.[0];

export const isLocalPreset = (preset: string | undefined): boolean => PRESETS[preset ?? ""]?.length === 1;

export const startingModelOf = (preset: string | undefined): string | undefined => PRESETS[preset ?? ""]?.[2];

function apiOf(name: string, address: string): ProviderSettings["api"] {
  if (name === "anthropic" || /\/anthropic\/v1$/.test(address)) return "anthropic";
  return isOpenAi(address) || (name === "azure" && address.endsWith("/openai/v1")) ? "responses" : "chat";
}

function addressIn(env: Environment, name: string): string | undefined {
  const [variable = "", path = ""] = ADDRESS_VARIABLES[name] ?? [];
  const address = env[variable]?.trim().replace(/\/+$/, "");
  return address && (address.endsWith(path) ? address : address + path);
}

/** The presets, with what the environment and the user's settings make of them. */
export function providersOf(
  configured: Record<string, Partial<ProviderSettings>>,
  env: Environment,
): Record<string, ProviderSettings> {
  const isSet = (variable = "") => Boolean(env[variable]?.trim());
  const entries = Object.keys({ ...PRESETS, ...configured }).map((name): [string, ProviderSettings] => {
    const own = configured[name];
    const [home = "", usualKey] = Object.hasOwn(PRESETS, name) ? (PRESETS[name] as Preset) : [];
    const address = (own?.base_url || addressIn(env, name) || home).replace(/\/+$/, "");
    const usesToken = name === "anthropic" && !isSet(usualKey) && isSet("ANTHROPIC_AUTH_TOKEN");
    const key = usesToken ? "ANTHROPIC_AUTH_TOKEN" : usualKey;
    // What stands in for these providers is often a local server or a proxy, which needs no key.
    const mayLackKey = name === "azure" ? own?.base_url : name in ADDRESS_VARIABLES && hostOf(address) !== hostOf(home);
    const provider: ProviderSettings = {
      ...(key && (isSet(key) || !mayLackKey) && { api_key_env: key }),
      api: apiOf(name, address),
      idle_timeout_seconds: 300,
      ...own,
      base_url: address,
    };
    if (!address || (!own && provider.api_key_env && !isSet(provider.api_key_env))) provider.dormant = true;
    if (!own && isLocalPreset(name)) provider.unconfigured = true;
    return [name, provider];
  });
  return Object.fromEntries(entries);
}
