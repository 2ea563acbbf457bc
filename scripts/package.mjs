// Adds to the bundles what a package needs: types, CommonJS entry points, and the licences of what is bundled.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { esmOptions } from "./bundle-options.mjs";

const LIBRARIES = { index: "src/index", testing: "src/testing/index" };

function writeTypes() {
  const flags = ["--declaration", "--emitDeclarationOnly", "--noCheck", "--outDir", "dist/types"];
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags], { stdio: ["ignore", 2, 2] });
  const used = new Set(Object.values(LIBRARIES).map((source) => `dist/types/${source}.d.ts`));
  // A set's loop also visits what is added meanwhile.
  for (const file of used) {
    for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from |import\(|import )"(\.[^"]*)\.js"/g))
      used.add(join(dirname(file), `${path}.d.ts`));
  }
  const texts = [...used].map((file) => [file, readFileSync(file)]);
  rmSync("dist/types", { recursive: true });
  for (const [file, text] of texts) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
  // Both kinds of module can import CommonJS declarations, so one set serves both.
  writeFileSync("dist/types/package.json", '{ "type": "commonjs" }\n');
}

/** Every supported Node can require an ES module, so a program that uses both ways still gets one copy. */
function writeEntryPoints() {
  for (const [name, source] of Object.entries(LIBRARIES)) {
    writeFileSync(`dist/${name}.cjs`, `module.exports = require("./${name}.js");\n`);
    for (const ending of ["d.ts", "d.cts"])
      writeFileSync(`dist/${name}.${ending}`, `export * from "./types/${source}.js";\n`);
  }
}

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)([.-]|$)/i.test(file));
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return [`${name} ${version} (${license ?? "see below"})`, ...texts].join("\n\n");
}

async function writeNotices() {
  const { metafile } = await build({
    ...esmOptions,
    entryPoints: [
      "src/frontends/cli/main.ts",
      ...Object.values(LIBRARIES).map((source) => `${source}.ts`),
      "workers/*.entry.ts",
      "src/frontends/page/browser/page.ts",
      "scripts/headers.mjs",
    ],
    // The bundles for one command hold piscina.
    external: esmOptions.external.filter((name) => name !== "piscina"),
    outdir: "dist",
    write: false,
    metafile: true,
  });
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^[^:]*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
  );
  const notices = [...new Set(folders)].map(noticeOf).sort();
  const text = ["Retinue's bundles hold code from these packages.", ...notices].join(`\n\n${"-".repeat(80)}\n\n`);
  writeFileSync("dist/THIRD-PARTY-NOTICES.txt", `${text}\n`);
}

writeTypes();
writeEntryPoints();
await writeNotices();
