import { rulesOf } from "../policy/rules.js";
import type { Table } from "./files.js";
import { SANDBOX_MODES } from "./limits.js";
import { presetNames } from "./providers.js";
import { dotted } from "./schema.js";
import type { McpServerSettings, Settings } from "./settings.js";

const onlyTakesTools = (server: McpServerSettings) => Object.keys(server).every((key) => key === "disabled_tools");

/**
 * Parts a project's settings into what needs no trust, and the fields that would widen `base`, by their dotted keys.
 * A setting is held back unless it is shown to narrow.
 */
export function splitWidening(settings: Settings, base: Settings): { narrow: Settings; wide: Table } {
  const { agents, tools, models, providers = {}, mcp_servers = {}, permission = {}, ...rest } = settings;
  // Each of these is accepted by itself.
  const { hooks: _, plugins: __, imports: ___, ...top } = rest;
  const wide: Table = {};

  const known = [...presetNames(), ...Object.keys(base.providers ?? {})];
  const needsHeldProvider = (model: unknown): boolean => {
    const [prefix = "", rest] = String(models?.[String(model)] ?? model).split("/");
    return rest !== undefined && Object.hasOwn(providers, prefix) && !known.includes(prefix);
  };
  const narrows = (key: string, value: unknown, before: unknown): boolean => {
    if (key === "encoding") return true;
    // These are commands.
    if (key === "check" || key === "worktree_setup") return false;
    if (typeof value === "number") return before === undefined || value <= Number(before);
    if (typeof value === "boolean") return !value || before === true;
    if (typeof value !== "string") return false;
    const rank = (mode: unknown) => (SANDBOX_MODES as readonly unknown[]).indexOf(mode);
    return key === "sandbox" ? rank(value) <= rank(before) : !needsHeldProvider(value);
  };
  const sift = (section: string[], values: object = {}, before: object = {}): Table => {
    const kept = Object.entries(values).filter(([key, value]) => {
      const path = dotted([...section, key]);
      if (narrows(path, value, (before as Table)[key])) return true;
      wide[path] = value;
      return false;
    });
    return Object.fromEntries(kept);
  };

  const narrow: Settings = {
    ...sift([], top, base),
    agents: sift(["agents"], agents, base.agents),
    tools: sift(["tools"], tools, base.tools),
    models: sift(["models"], models) as Settings["models"],
    mcp_servers: {},
    // Its allows stay, as exceptions to its own denies. Without trust they lift no default.
    permission,
  };
  const hold = (path: string[], value: unknown) => {
    wide[dotted(path)] = value;
  };
  for (const [name, provider] of Object.entries(providers)) hold(["providers", name], provider);
  for (const [name, server] of Object.entries(mcp_servers)) {
    if (server.enabled === false) narrow.mcp_servers = { ...narrow.mcp_servers, [name]: { enabled: false } };
    else if (onlyTakesTools(server)) narrow.mcp_servers = { ...narrow.mcp_servers, [name]: server };
    else hold(["mcp_servers", name], server);
  }
  for (const { key, pattern, action } of rulesOf(permission)) {
    if (action === "allow") hold(["permission", key, pattern], action);
  }
  return { narrow, wide };
}
