// What config.toml may hold. Each schema's error says what it expects, in words for the person who wrote the value.
import * as z from "zod/mini";
import { isEncoding } from "../base/encoding.js";
import { closest } from "../base/text.js";
import { EFFORTS } from "./effort.js";
import { isTable } from "./files.js";
import { AGENT_DEFAULTS, AGENT_RANGES, COUNT, type Range, SANDBOX_MODES, SECONDS, TOOL_RANGES } from "./limits.js";
import type { Settings } from "./settings.js";

export interface Problem {
  path: string[];
  message: string;
}

const KEY_ADVICE = "Keys stay out of files: put it in an environment variable, and name that in api_key_env.";
const RENAMED = new Map([
  ["sandbox_mode", "sandbox"],
  ["model_reasoning_effort", "effort"],
  ["model_providers", "providers"],
  ["env_key", "api_key_env"],
  ["wire_api", "api"],
  ["url", "base_url"],
  ["timeout", "job_max_runtime_seconds"],
  ["max_concurrent_threads_per_session", "max_threads"],
]);

function unknownKey(key: string, known: string[]): string {
  const meant = known.find((name) => name === RENAMED.get(key)) ?? closest(key, known);
  let advice = meant ? `Did you mean "${meant}"?` : `The settings here are ${known.join(", ")}.`;
  if (/^api_?key$/i.test(key)) advice = KEY_ADVICE;
  else if (Object.hasOwn(AGENT_DEFAULTS, key)) advice = "It belongs under [agents].";
  else if (Object.hasOwn(TOOL_RANGES, key)) advice = "It belongs under [tools].";
  else if (/^(model|fallback_model|effort|sandbox|max_tokens|max_cost|check|worktree_setup|imports|plugins)$/.test(key))
    advice = "It belongs above the first [table].";
  return `is not a setting. ${advice}`;
}

const table = (shape: Record<string, z.ZodMiniType>, required: string[] = []) =>
  z.strictObject(
    Object.fromEntries(Object.entries(shape).map(([key, is]) => [key, required.includes(key) ? is : z.optional(is)])),
    {
      error: (issue) =>
        issue.code === "unrecognized_keys" ? unknownKey(issue.keys[0] ?? "", Object.keys(shape)) : "must be a table.",
    },
  );

const mapOf = (value: z.ZodMiniType) => z.record(z.string(), value, "must be a table.");
const flag = () => z.boolean("must be true or false, without quotes.");
const string = () => z.string("must be text in quotes.");
const name = () => string().check(z.trim(), z.minLength(1, "must not be empty."));
const strings = () => z.array(string(), 'must be a list, such as ["a", "b"].');
const variable = () =>
  name().check(z.regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the key itself."));

export const isAddress = (text: string): boolean => /^https?:\/\//i.test(text) && URL.canParse(text);
const address = () => name().check(z.refine(isAddress, "must be an address that starts with http:// or https://."));

const oneOf = (...values: string[]) =>
  z.enum(values, {
    error: ({ input }) => {
      const meant = typeof input === "string" && closest(input, values);
      return `must be ${values.map((value) => `"${value}"`).join(" or ")}.${meant ? ` Did you mean "${meant}"?` : ""}`;
    },
  });

const number = ({ min, max, whole }: Range, why = "") =>
  z.custom((value) => typeof value === "number" && value >= min && value <= max && !(whole && value % 1), {
    error: ({ input }) => {
      const span = max === COUNT.max ? `of at least ${min}` : `from ${min} to ${max}`;
      const given = typeof input === "number" ? `, not ${input}` : typeof input === "string" ? ", without quotes" : "";
      return `must be a ${whole ? "whole " : ""}number ${span}${given}.${why}`;
    },
  });

const numbers = (ranges: Record<string, Range>) =>
  Object.fromEntries(Object.entries(ranges).map(([key, range]) => [key, number(range)]));
const amount = () => number({ min: 0, max: COUNT.max });

/** A union would hide which pattern is at fault, so the value's form picks the schema. */
function permission() {
  const action = oneOf("allow", "ask", "deny");
  const patterns = mapOf(action);
  return mapOf(
    z.unknown().check((payload) => {
      const { error } = z.safeParse(isTable(payload.value) ? patterns : action, payload.value);
      for (const { path, message } of error?.issues ?? []) {
        payload.issues.push({ code: "custom", input: payload.value, path, message });
      }
    }),
  );
}

/** Only the sections that are present get built: flags pass through here at every start. */
export const SECTIONS: Record<keyof Settings, () => z.ZodMiniType> = {
  model: name,
  fallback_model: name,
  effort: () => oneOf(...EFFORTS),
  sandbox: () => oneOf(...SANDBOX_MODES),
  max_tokens: () => number(COUNT),
  max_cost: amount,
  add_dirs: strings,
  check: name,
  worktree_setup: name,
  encoding: () =>
    z.custom(
      (value) =>
        (isTable(value) ? Object.values(value) : [value]).every((it) => typeof it === "string" && isEncoding(it)),
      'must name an encoding, such as "gbk", or be a table of globs and encodings.',
    ),
  agents: () =>
    table({
      enabled: flag(),
      builtin: flag(),
      ...numbers(AGENT_RANGES),
      max_depth: number(AGENT_RANGES.max_depth, " Subagents never delegate."),
      default_subagent_model: name(),
      default_subagent_reasoning_effort: name(),
    }),
  tools: () =>
    table({
      ...numbers(TOOL_RANGES),
      localhost_ports: z.array(number({ min: 1024, max: 65_535, whole: true }), {
        error: "must be a list of ports, such as [5432].",
      }),
    }),
  models: () => mapOf(name()),
  providers: () =>
    mapOf(
      table({
        base_url: address(),
        api_key_env: variable(),
        api: oneOf("chat", "responses", "anthropic"),
        idle_timeout_seconds: number(SECONDS),
        max_retries: number({ min: 0, max: 100, whole: true }),
        requests_per_minute: number(COUNT),
        headers: mapOf(string()),
        quirks: mapOf(flag()),
        context_window: number(COUNT),
        models: mapOf(
          table({
            context_window: number(COUNT),
            max_output_tokens: number(COUNT),
            price: table({ input: amount(), output: amount(), cached_input: amount(), cache_write: amount() }, [
              "input",
              "output",
            ]),
          }),
        ),
      }),
    ),
  mcp_servers: () =>
    mapOf(
      table({
        command: name(),
        args: strings(),
        env: mapOf(string()),
        cwd: name(),
        url: name(),
        headers: mapOf(string()),
        bearer_token_env_var: variable(),
        transport: oneOf("sse"),
        oauth: table({
          grant: oneOf("client_credentials", "id_token"),
          client_id: name(),
          client_secret: name(),
          client_metadata_url: address(),
          issuer: address(),
          scopes: strings(),
          callback_port: number({ min: 1, max: 65_535, whole: true }),
          private_key: name(),
          algorithm: name(),
          idp_token_url: address(),
          idp_client_id: name(),
          id_token: name(),
        }),
        enabled: flag(),
        enabled_tools: strings(),
        disabled_tools: strings(),
        agents: strings(),
        startup_timeout_seconds: number(SECONDS),
        tool_timeout_seconds: number(SECONDS),
      }),
    ),
  web_search: () =>
    table({ engine: oneOf("searxng", "brave"), base_url: address(), api_key_env: variable() }, ["engine"]),
  permission,
  imports: flag,
  plugins: strings,
  hooks: () => mapOf(z.unknown()),
};

const built: Partial<Record<keyof Settings, z.ZodMiniType>> = {};

function schemaOf(section: keyof Settings): z.ZodMiniType {
  built[section] ??= SECTIONS[section]();
  return built[section];
}

/** Flags and host programs leave a setting out by giving `undefined`. */
const defined = (value: unknown): unknown =>
  isTable(value)
    ? Object.fromEntries(Object.entries(value).flatMap(([key, it]) => (it === undefined ? [] : [[key, defined(it)]])))
    : value;

export function checkSettings(raw: object): { settings: Settings; problems: Problem[] } {
  const settings: Record<string, unknown> = {};
  const problems: Problem[] = [];
  for (const [key, value] of Object.entries(defined(raw) as object)) {
    if (!Object.hasOwn(SECTIONS, key)) {
      problems.push({ path: [key], message: unknownKey(key, Object.keys(SECTIONS)) });
      continue;
    }
    const { data, error } = z.safeParse(schemaOf(key as keyof Settings), value);
    if (!error) settings[key] = data;
    for (const issue of error?.issues ?? []) {
      const unknown = issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
      problems.push({ path: [key, ...issue.path.map(String), ...unknown], message: issue.message });
    }
  }
  return { settings, problems };
}

/** A key's path as TOML writes it. */
export const dotted = (path: string[]): string =>
  path.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key).replaceAll("\x7f", "\\u007f"))).join(".");
