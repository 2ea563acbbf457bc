// The first start: from no model to a config that works.
import { join } from "node:path";
import { RetinueError } from "../../../base/errors.js";
import { type Config, modelsOf, saveSetup } from "../../../index.js";
import type { Choice } from "../dialogs.js";
import type { CommandContext } from "./context.js";

const DEMO = "/demo";
const OTHER = "/other";
const CUSTOM = { name: "custom", api_key_env: "CUSTOM_API_KEY" };
const LOOKS_LIKE_KEY = /^(sk|gsk|csk|xai|fw)[-_]\S{16,}|^AIza\S{20,}/;

type Provider = Config["providers"][string];
type Setup = Parameters<typeof saveSetup>[1];

const hasKey = ({ api_key_env }: Provider): boolean => Boolean(api_key_env && process.env[api_key_env]?.trim());

function providerChoices({ providers }: Config): Choice[] {
  const rank = (provider: Provider): number => (hasKey(provider) ? 0 : provider.api_key_env ? 2 : 1);
  const known = Object.entries(providers)
    .sort(([, a], [, b]) => rank(a) - rank(b))
    .map(([value, provider]) => {
      const { api_key_env: variable, base_url } = provider;
      return { value, detail: variable ? (hasKey(provider) ? `${variable} is set` : `needs ${variable}`) : base_url };
    });
  return [
    { value: DEMO, label: "Watch the demo", detail: "a scripted run; needs no key" },
    { value: OTHER, label: "Another server", detail: "any OpenAI-compatible address" },
    ...known,
  ];
}

function isAddress(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search;
}

async function customProvider({ ask }: CommandContext): Promise<Setup["provider"]> {
  let title = "The server's address, such as http://127.0.0.1:8080/v1";
  for (;;) {
    const base_url = await ask({ title });
    if (base_url === undefined) return undefined;
    if (isAddress(base_url)) return { ...CUSTOM, base_url };
    title = "An address starts with http:// or https://, and holds no key or password";
  }
}

/** Returns nothing if the person goes back. */
async function answersFor(
  context: CommandContext,
  choice: string,
): Promise<{ setup: Setup; keyVariable?: string } | undefined> {
  const { session, ask } = context;
  const known = session.run.project.config.providers[choice];
  const provider = known ? { name: choice, api_key_env: known.api_key_env } : await customProvider(context);
  if (!provider) return undefined;
  let key: string | undefined;
  if (provider.api_key_env && !(known && hasKey(known))) {
    const none = known ? "" : ", or press Enter if it needs none";
    key = await ask({ title: `Paste the key${none}. It is used until you exit, and is not saved`, isSecret: true });
    if (key === undefined || (known && !key)) return undefined;
  }
  const choices = (known ? modelsOf(choice, known) : []).map((value) => ({ value }));
  const name = await ask({
    title: "The model's name, as the server knows it",
    ...(choices.length > 0 && { choices, takesOther: true }),
  });
  if (!name) return undefined;
  if (name === key || LOOKS_LIKE_KEY.test(name))
    throw new RetinueError("invalid_input", "That looks like a key, so nothing was saved. /setup starts again.");
  const saved = known ? undefined : { ...provider, api_key_env: key ? provider.api_key_env : undefined };
  if (key && provider.api_key_env) process.env[provider.api_key_env] = key;
  return { setup: { model: `${provider.name}/${name}`, provider: saved }, keyVariable: key && provider.api_key_env };
}

export async function setUp(context: CommandContext): Promise<void> {
  for (;;) {
    const { config, place } = context.session.run.project;
    const choice = await context.ask({ title: "Where does your model run?", choices: providerChoices(config) });
    if (choice === undefined) return context.session.say("Nothing was changed. /setup asks again.");
    if (choice === DEMO) {
      await context.withoutScreen(async () => (await import("../../cli/commands/demo.js")).runDemo());
      continue;
    }
    const answers = await answersFor(context, choice);
    if (!answers) continue;
    const { setup, keyVariable } = answers;
    await saveSetup(place, setup);
    await context.restart();
    context.session.run.setModel(setup.model);
    const next = keyVariable ? ` Before the next start, set ${keyVariable} in your shell.` : "";
    return context.session.say(
      `Saved ${setup.model} as your model in ${join(place.retinueHome, "config.toml")}.${next}`,
    );
  }
}
