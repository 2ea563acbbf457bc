// Refreshes catalog/ from the model data in the npm package @earendil-works/pi-ai: `npm run catalog [-- VERSION]`.
// A model that the source has dropped keeps its figures and is marked as retired, since some servers still have it.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const SOURCE = "@earendil-works/pi-ai";
const PRESETS =
  "anthropic cerebras dashscope deepseek fireworks google groq minimax mistral moonshot openai openrouter together xai zai";
const NAMES_IN_SOURCE = { moonshot: "moonshotai" };

/** The source has no prices of DashScope's own. Vercel's gateway lists those of the models that only Alibaba serves. */
const closedQwenIn = (models) =>
  Object.values(models["vercel-ai-gateway"])
    .filter(({ id }) => /^alibaba\/qwen[\d.]*(-coder)?-(max|plus|flash)$/.test(id))
    .map((model) => ({ ...model, id: model.id.replace("alibaba/", "") }));

const tidy = (amount) => Number(amount.toPrecision(6));

/** The source has 0 where a provider has no such price. */
const ratesOf = ({ input, output, cacheRead, cacheWrite }) => ({
  input: tidy(input),
  output: tidy(output),
  cached_input: tidy(cacheRead) || undefined,
  cache_write: tidy(cacheWrite) || undefined,
});

function priceOf({ id, cost }) {
  const isUnknown = cost.input < 0 || (cost.input === 0 && cost.output === 0 && !id.endsWith(":free"));
  const tiers = cost.tiers?.map((tier) => ({ above: tier.inputTokensAbove, ...ratesOf(tier) }));
  return isUnknown ? undefined : { ...ratesOf(cost), tiers };
}

/** The usual levels hold unless they are struck out, and the highest two only if they are named. */
function effortsOf({ thinkingLevelMap: levels }) {
  if (!levels) return undefined;
  const usual = ["minimal", "low", "medium", "high"].filter((level) => levels[level] !== null);
  return [...(levels.off === "none" ? ["none"] : []), ...usual, ...["xhigh", "max"].filter((level) => levels[level])];
}

function entryOf(model, preset) {
  const { contextWindow, maxTokens, reasoning, compat } = model;
  return {
    // These models of OpenAI's keep part of their window for output.
    window: preset === "openai" && contextWindow === 400_000 ? contextWindow - maxTokens : contextWindow,
    output: maxTokens,
    price: priceOf(model),
    reasons: reasoning || undefined,
    adaptive: compat?.forceAdaptiveThinking || undefined,
    efforts: preset === "openai" || preset === "anthropic" ? effortsOf(model) : undefined,
  };
}

function refresh(preset, models) {
  if (!models) throw new Error(`${SOURCE} has no models for ${preset}.`);
  const file = `catalog/${preset}.json`;
  const earlier = Object.entries(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {});
  const entries = new Map(earlier.map(([id, entry]) => [id, { ...entry, retired: true }]));
  for (const model of Object.values(models)) {
    if ((model.type ?? "chat") === "chat") entries.set(model.id, entryOf(model, preset));
  }
  const lines = [...entries].map(([id, entry]) => `${JSON.stringify(id)}:${JSON.stringify(entry)}`);
  writeFileSync(file, `{\n${lines.sort().join(",\n")}\n}\n`);
  console.log(`${preset}: ${entries.size} models`);
}

const folder = mkdtempSync(join(tmpdir(), "retinue-catalog-"));
try {
  // The registry's client would pick the newest release that suits this Node, which is an old one.
  const npm = (...args) => execFileSync("npm", [...args, "--silent"], { cwd: folder, encoding: "utf8" }).trim();
  const version = process.argv[2] ?? npm("view", SOURCE, "dist-tags.latest");
  execFileSync("tar", ["xzf", npm("pack", `${SOURCE}@${version}`)], { cwd: folder });
  const { MODELS } = await import(pathToFileURL(join(folder, "package/dist/models.generated.js")));
  const models = { dashscope: closedQwenIn(MODELS), ...MODELS };
  for (const preset of PRESETS.split(" ")) refresh(preset, models[NAMES_IN_SOURCE[preset] ?? preset]);
  const credit = readFileSync("catalog/README.md", "utf8");
  writeFileSync("catalog/README.md", credit.replace(/release [\d.]+\d/, `release ${version}`));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
