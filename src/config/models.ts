import { RetinueError } from "../base/errors.js";
import { closest, oneLine } from "../base/text.js";
import { currentModels, lookUp, makerOf } from "./catalog.js";
import {
  ADDRESS_VARIABLES,
  DEFAULT_PROVIDER,
  isLocalPreset,
  isMoved,
  isOpenAi,
  presetOf,
  startingModelOf,
} from "./providers.js";
import type { Config, Environment, ModelTarget, ProviderSettings } from "./settings.js";

/** Names that only mean something in another tool. */
const FOREIGN_ALIAS = /^(sonnet|opus|opusplan|haiku|fable|fast|flash|flash-lite|pro|auto|default)(\[\w+\])?$/i;
/** What templates leave behind, and display names such as "Claude Sonnet 4". */
const PLACEHOLDER = /[^\w.:@/+=~-]|^(.*\/)?(your[-_].*|model([-_]?(name|id))?|x{3,}|todo|none|\.+)$/i;

const providerNamed = ({ providers }: Config, name: string): ProviderSettings | undefined =>
  Object.hasOwn(providers, name) ? providers[name] : undefined;

type Named = [name: string, provider: ProviderSettings];

export function targetOf(providerName: string, provider: ProviderSettings, model: string): ModelTarget {
  const settings = provider.models?.[model];
  const preset = presetOf(providerName, provider);
  const maker = makerOf(model);
  const listed = lookUp(preset, model);
  // Any server that has a closed model passes the request on to its maker.
  const known = listed ?? (maker?.isClosed && !isLocalPreset(preset) ? lookUp(maker.preset, model) : undefined);
  const context_window = settings?.context_window ?? provider.context_window ?? listed?.window;
  const price = settings?.price ?? known?.price;
  const isBare = !isOpenAi(provider.base_url) || (!model.includes("/") && (maker?.preset ?? preset) === preset);
  const label = providerName === DEFAULT_PROVIDER && isBare ? model : `${providerName}/${model}`;
  const found = { ...(context_window && { context_window }), ...(price && { price }), preset, known };
  return { ...settings, ...found, label, model, providerName, provider };
}

/** The providers that have a key or a place in the config, and the configured model's. */
export const providersInUse = ({ providers, model = "" }: Config): Named[] =>
  Object.entries(providers).filter(
    ([name, { dormant, unconfigured }]) => !dormant && (!unconfigured || model.startsWith(`${name}/`)),
  );

const offers = ([name, provider]: Named, model: string): boolean =>
  Object.hasOwn(provider.models ?? {}, model) || lookUp(presetOf(name, provider), model) !== undefined;

/** Where a name with no provider in it goes. */
function homeOf(config: Config, model: string): Named {
  const named = (name: string): Named => [name, config.providers[name] as ProviderSettings];
  const usual = named(DEFAULT_PROVIDER);
  const inUse = providersInUse(config);
  const maker = inUse.find(([name]) => name === makerOf(model)?.preset);
  // Whoever has set an address wants their requests there, whatever other keys are lying about.
  if (!isOpenAi(usual[1].base_url)) return maker && isMoved(...maker) && !offers(usual, model) ? maker : usual;
  const configured = inUse.find(([, { models = {} }]) => Object.hasOwn(models, model));
  const found = configured ?? maker ?? inUse.find((provider) => offers(provider, model));
  if (found) return found;
  const { preset = DEFAULT_PROVIDER, isClosed } = makerOf(model) ?? {};
  return inUse.length === 1 && inUse[0] && !isClosed && !lookUp(preset, model) ? inUse[0] : named(preset);
}

function split(name: string): [prefix: string | undefined, model: string] {
  const slash = name.indexOf("/");
  return slash > 0 ? [name.slice(0, slash), name.slice(slash + 1)] : [undefined, name];
}

const aliasOf = ({ models }: Config, name: string): string | undefined =>
  Object.entries(models).find(([alias]) => alias.toLowerCase() === name.toLowerCase())?.[1];

/** A name that the user chose: it is never replaced by another. */
function chosen(config: Config, name: string): ModelTarget {
  const fallback = config.providers[DEFAULT_PROVIDER] as ProviderSettings;
  const [prefix, model] = split(name);
  if (prefix === undefined) return targetOf(...homeOf(config, name), name);
  const provider = providerNamed(config, prefix);
  // Routers and local servers have ids such as `openai/gpt-oss-20b` and `deepseek/deepseek-chat`.
  if (!isOpenAi(fallback.base_url) && (!provider || provider.dormant || prefix === DEFAULT_PROVIDER)) {
    return targetOf(DEFAULT_PROVIDER, fallback, name);
  }
  const router = (!provider || provider.dormant) && providersInUse(config).find((other) => offers(other, name));
  if (router) return targetOf(...router, name);
  if (provider && model) return targetOf(prefix, provider, model);
  if (provider) throw new RetinueError("no_model", `"${name}" names no model. Write it as ${prefix}/MODEL.`);
  const meant = closest(prefix, Object.keys(config.providers));
  const remedy = meant
    ? `Did you mean "${meant}/${model}"?`
    : `Add [providers.${prefix}] to config.toml, or set OPENAI_BASE_URL to the server that has this model.`;
  throw new RetinueError("no_model", oneLine(`The model "${name}" names an unknown provider. ${remedy}`, 400));
}

const beside = ({ providerName, provider }: ModelTarget, model: string) => targetOf(providerName, provider, model);

/** It stays with the lead's provider, unless the name says that it is another's. */
function suggestedBare(config: Config, name: string, inherited: ModelTarget): ModelTarget | string {
  const maker = makerOf(name);
  const isHosted = inherited.preset !== undefined && !isLocalPreset(inherited.preset);
  if (!maker || maker.preset === inherited.preset || !(maker.isClosed || isHosted)) return beside(inherited, name);
  const [homeName, home] = homeOf(config, name);
  const own = config.providers[maker.preset] as ProviderSettings;
  const isGuess = homeName !== maker.preset || presetOf(homeName, home) === undefined;
  if (!home.dormant && homeName !== inherited.providerName)
    return { ...targetOf(homeName, home, name), ...(isGuess && { ifUnknown: inherited }) };
  // A server of the user's own may be a router.
  if (!inherited.preset) return { ...beside(inherited, name), ifUnknown: inherited };
  return own.dormant ? `needs ${own.api_key_env}, which is not set` : `is not one of ${inherited.preset}'s`;
}

/** A name from an agent file, which may have been written for another tool. A string says why it is of no use. */
function suggested(config: Config, name: string, inherited: ModelTarget): ModelTarget | string {
  if (name === inherited.model || name === inherited.label) return inherited;
  if (FOREIGN_ALIAS.test(name)) return "is an alias that is not mapped under [models] in config.toml";
  if (PLACEHOLDER.test(name)) return "is not a model's id";
  const [prefix, model] = split(name);
  if (offers([inherited.providerName, inherited.provider], name)) return beside(inherited, name);
  if (prefix === undefined) return suggestedBare(config, name, inherited);
  const provider = providerNamed(config, prefix);
  if (!provider || !model) return "names no provider and model that config.toml knows";
  return provider.dormant ? `needs ${provider.api_key_env}, which is not set` : targetOf(prefix, provider, model);
}

/** Without `inherited`, the name is the user's own choice, and defaults to the configured model. */
export function resolveModel(
  config: Config,
  name: string | undefined,
  inherited?: ModelTarget,
): { target: ModelTarget; notice?: string } {
  const written = name?.trim() ?? "";
  const mapped = aliasOf(config, written);
  if (/^(inherit)?$/i.test(mapped ?? written)) {
    if (inherited) return { target: inherited };
    if (config.model && config.model !== name) return resolveModel(config, config.model);
    return { target: startingModel(config) };
  }
  if (!inherited) return { target: chosen(config, mapped ?? written) };
  const needsHome = mapped && !mapped.includes("/") && !makerOf(mapped)?.isClosed;
  if (needsHome && homeOf(config, mapped)[1].dormant) return { target: beside(inherited, mapped) };
  const found = mapped ? chosen(config, mapped) : suggested(config, written, inherited);
  if (typeof found !== "string") return { target: found };
  return { target: inherited, notice: `The model "${oneLine(written)}" ${found}, so ${inherited.label} is used.` };
}

/** With no model set, a key alone is enough. A server of the user's own beats any key, and its models are unknown. */
function startingModel(config: Config): ModelTarget {
  const inUse = providersInUse(config);
  const own = inUse.find((provider) => !startingModelOf(presetOf(...provider)));
  const [name, provider] = own ?? inUse[0] ?? [];
  const model = name && provider && startingModelOf(presetOf(name, provider));
  if (model) return targetOf(name, provider, model);
  throw new RetinueError(
    "no_model",
    name
      ? `No model is set. Pass --model ${name === DEFAULT_PROVIDER ? "" : `${name}/`}NAME, or set RETINUE_MODEL. \`retinue models\` lists the names.`
      : "No model or key is set. Set a key such as OPENAI_API_KEY or ANTHROPIC_API_KEY, or set OPENAI_BASE_URL to " +
          "another server and pass --model NAME.",
  );
}

/** OpenRouter says what each request cost. */
export const isPriced = ({ price, preset }: ModelTarget): boolean => price !== undefined || preset === "openrouter";

export function requireKey({ provider, providerName, label }: ModelTarget, env: Environment): void {
  if (!provider.base_url)
    throw new RetinueError(
      "no_key",
      `The model ${oneLine(label)} needs an address. Set ${ADDRESS_VARIABLES[providerName]?.[0]}.`,
    );
  if (!provider.api_key_env || env[provider.api_key_env]?.trim()) return;
  const otherwise =
    providerName === DEFAULT_PROVIDER ? " For another server, set OPENAI_BASE_URL or pass --model PROVIDER/MODEL." : "";
  throw new RetinueError("no_key", `The model ${oneLine(label)} needs a key. Set ${provider.api_key_env}.${otherwise}`);
}

/** A provider's models as far as the config and the catalog know them, with the one to start with first. */
export function modelsOf(name: string, provider: ProviderSettings): string[] {
  const preset = presetOf(name, provider);
  return [
    ...new Set([Object.keys(provider.models ?? {}), startingModelOf(preset) ?? [], currentModels(preset)].flat()),
  ];
}

/** The names worth offering: the configured model, the aliases, and the models that the config has settings for. */
export function knownModels(config: Config): string[] {
  const listed = providersInUse(config).flatMap(([name, provider]) =>
    Object.keys(provider.models ?? {}).map((model) => (name === DEFAULT_PROVIDER ? model : `${name}/${model}`)),
  );
  const aliases = Object.entries(config.models).flat();
  return [...new Set([config.model ?? [], aliases, listed].flat())].filter((name) => name !== "inherit");
}
