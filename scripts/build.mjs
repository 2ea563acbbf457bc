// Bundles the library, the CLI and the worker entry points into dist/.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { bundleOptions, esmOptions } from "./bundle-options.mjs";

rmSync("dist", { recursive: true, force: true });

const workers = readdirSync("workers").filter((file) => file.endsWith(".entry.ts"));
// The openai package needs Headers once, and Node's own would load all of undici.
const lightHeaders = {
  inject: ["scripts/headers.mjs"],
  define: { ...bundleOptions.define, "globalThis.Headers": "undefined" },
};

/** Seldom used, so each has a file of its own, which the bundles for one command load when they need it. */
const LARGE_PARTS = { "sandbox-runtime": "@anthropic-ai/sandbox-runtime", excel: "src/batch/excel.ts" };

/** What src/frontends/cli/launch.ts runs: the CLI with one command and none of the others, as one function. */
const soloBundle = (command) => ({
  ...bundleOptions,
  entryPoints: ["src/frontends/cli/main.ts"],
  outfile: `dist/workers/${command}.js`,
  format: "cjs",
  ...lightHeaders,
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 120,
  supported: { "dynamic-import": false },
  define: { ...lightHeaders.define, "import.meta.url": "launcherUrl" },
  banner: { js: '(function (require, __dirname, launcherUrl) { "use strict";' },
  footer: { js: "})" },
  external: bundleOptions.external.filter((name) => name !== "piscina"),
  plugins: [
    {
      name: "one-command",
      setup: (bundler) =>
        bundler.onResolve({ filter: /^\.\/commands\// }, ({ path, importer }) =>
          importer.endsWith("main.ts") && !path.endsWith(`/${command}.js`) ? { external: true } : undefined,
        ),
    },
    {
      name: "without-large-parts",
      setup(bundler) {
        bundler.onResolve({ filter: /^\.\/queue\// }, () => ({ external: true }));
        for (const [name, filter] of Object.entries({
          "sandbox-runtime": /^@anthropic-ai\/sandbox-runtime$/,
          excel: /\/excel\.js$/,
        }))
          bundler.onResolve({ filter }, () => ({ path: `../${name}.js`, external: true }));
      },
    },
  ],
});
const soloBundles = ["run", "interactive"].map(soloBundle);

await Promise.all([
  build({
    ...esmOptions,
    entryPoints: {
      main: "src/frontends/cli/main.ts",
      index: "src/index.ts",
      testing: "src/testing/index.ts",
      ...LARGE_PARTS,
    },
    ...lightHeaders,
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    outdir: "dist",
  }),
  // CommonJS, because a thread that never starts the ES module loader is ready sooner and is smaller.
  build({
    ...bundleOptions,
    entryPoints: Object.fromEntries(workers.map((file) => [file.replace(".entry.ts", ""), `workers/${file}`])),
    format: "cjs",
    outdir: "dist/workers",
    outExtension: { ".js": ".cjs" },
  }),
  build({
    entryPoints: ["src/frontends/page/browser/page.ts", "src/frontends/page/browser/page.css"],
    bundle: true,
    minify: true,
    outdir: "dist/page",
    logLevel: "warning",
  }),
  ...soloBundles.map((options) => build(options)),
  // The piscina inside those bundles looks for its thread's side next to itself.
  build({
    ...bundleOptions,
    entryPoints: ["node_modules/piscina/dist/worker.js"],
    format: "cjs",
    outdir: "dist/workers",
    external: ["@napi-rs/nice"],
  }),
]);
writeFileSync("dist/workers/package.json", '{ "type": "commonjs" }\n');

const hash = createHash("sha256");
for (const { outfile } of soloBundles) {
  // ASCII is read three times as fast and takes half the memory. esbuild leaves other characters only in patterns.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const source = readFileSync(outfile, "utf8").replace(/[\u0080-\uffff]/g, escaped);
  writeFileSync(outfile, source);
  hash.update(source);
}
await build({
  entryPoints: ["src/frontends/cli/launch.ts"],
  outfile: "dist/cli.js",
  format: "esm",
  bundle: true,
  external: ["./main.js"],
  define: { BUNDLES_HASH: JSON.stringify(hash.digest("hex").slice(0, 16)) },
});
