// Adds to the bundles what a package needs: types, CommonJS entry points, and the licences of what is bundled.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { esmOptions } from "./bundle-options.mjs";

const LIBRARIES = { index: "src/index", testing: "src/testing/index" };

function writeTypes() {
  const flags = ["--declaration", "--emitDeclarationOnly", "--noCheck", "--outDir", "dist/types"];
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags], { stdio: ["ignore", 2, 2] });
  for (const unused of ["bench", "src/frontends/cli", "src/frontends/terminal", "src/frontends/page", "src/stress"])
    rmSync(`dist/types/${unused}`, { recursive: true, force: true });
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
    ],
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
