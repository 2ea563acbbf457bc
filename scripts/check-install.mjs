// Installs the committed HEAD the ways that users do, outside the checkout. It needs the npm registry.
import { spawnSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { root } from "./setup/run.mjs";

const MOST_INSTALLED_MB = 60;

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "retinue-install-")));
const tool = (name) => join(root, "node_modules/.bin", name);
const env = {
  ...process.env,
  RETINUE_HOME: join(scratch, "home"),
  npm_config_audit: "false",
  npm_config_fund: "false",
};

function run(cwd, command, ...args) {
  const { status, stdout, stderr, error } = spawnSync(command, args, {
    cwd,
    env,
    encoding: "utf8",
    timeout: 1_200_000,
  });
  if (status !== 0) throw new Error(`${[command, ...args].join(" ")} failed\n${error ?? ""}${stdout}${stderr}`);
  return stdout;
}

function check(name, work) {
  try {
    work();
    console.log(`ok      ${name}`);
  } catch (error) {
    console.log(`FAILED  ${name}\n${error.message}`);
    process.exitCode = 1;
  }
}

function project(name, type, ...install) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ name, type, private: true }));
  run(folder, "npm", "install", "--prefer-offline", ...install);
  return folder;
}

const clone = join(scratch, "clone");
const tarball = () => join(scratch, readdirSync(scratch).find((file) => file.endsWith(".tgz")) ?? "missing.tgz");

check("npm start -- demo, in a fresh clone", () => {
  run(scratch, "git", "clone", "--quiet", root, clone);
  run(clone, "npm", "start", "--", "demo");
});

check("npm pack, publint and attw", () => {
  run(clone, "npm", "pack", `--pack-destination=${scratch}`);
  run(scratch, tool("publint"), "run", "--strict", tarball());
  run(scratch, tool("attw"), tarball());
});

check("retinue demo, installed globally from the tarball", () => {
  const prefix = join(scratch, "global");
  const places = [
    `--prefix=${prefix}`,
    `--globalconfig=${run(scratch, "npm", "config", "get", "globalconfig").trim()}`,
  ];
  run(scratch, "npm", "install", "--global", ...places, "--prefer-offline", "--ignore-scripts", tarball());
  run(scratch, join(prefix, "bin/retinue"), "demo");
  const notices = join(prefix, "lib/node_modules/retinue/dist/THIRD-PARTY-NOTICES.txt");
  const text = readFileSync(notices, "utf8");
  // One that the source imports, one that the build injects, and one that only some bundles hold.
  for (const name of ["openai", "headers-polyfill", "piscina"])
    if (!text.includes(`\n${name} `)) throw new Error(`The licence of ${name} was not packed.`);
});

check(`the installed package takes at most ${MOST_INSTALLED_MB} MB`, () => {
  const megabytes = (Number.parseInt(run(scratch, "du", "-sk", "global/lib/node_modules/retinue"), 10) * 1024) / 1e6;
  console.log(`        ${megabytes.toFixed(1)} MB on Node ${process.versions.node}`);
  if (megabytes > MOST_INSTALLED_MB) throw new Error("Bundle what need not be a dependency.");
});

check("what is loaded on first use, installed globally", () => {
  cpSync(join(clone, "test/package/first-use.mjs"), join(scratch, "global/lib/first-use.mjs"));
  run(scratch, process.execPath, "global/lib/first-use.mjs");
});

for (const type of ["module", "commonjs"]) {
  check(`the library and its types, from a project of type ${type}`, () => {
    const folder = project(type, type, "--ignore-scripts", tarball(), "@types/node@20", "zod@4");
    cpSync(join(clone, "test/package/consumer.ts"), join(folder, "main.ts"));
    run(folder, tool("tsc"), "--strict", "--module", "node16", "--target", "es2022", "--types", "node", "main.ts");
    run(folder, process.execPath, "main.js");
  });
}

check("retinue demo, installed from a git URL", () => {
  const folder = project("from-git", "module", `git+${pathToFileURL(clone)}`);
  run(folder, join(folder, "node_modules/.bin/retinue"), "demo");
});

rmSync(scratch, { recursive: true, force: true });
