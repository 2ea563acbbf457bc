import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";

// The real start script and npm, around a tiny project that needs no registry.
const CLI = `
if (process.argv[2] === "wait") {
  process.on("SIGINT", () => process.exit(130));
  setInterval(() => {}, 1000);
}
console.log(JSON.stringify({ cwd: process.cwd(), args: process.argv.slice(2), env: process.env }));
process.exitCode = 3;`;
const BUILD = `import { cpSync, mkdirSync, rmSync } from "node:fs";
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist/workers", { recursive: true });
cpSync("src/cli.js", "dist/cli.js");
console.log("noise");`;

function checkout() {
  const { start } = JSON.parse(readFileSync("package.json", "utf8")).scripts;
  const manifest = { name: "tiny", type: "module", scripts: { start }, dependencies: { part: "file:part" } };
  const packages = { "": manifest, part: { version: "1.0.0" }, "node_modules/part": { resolved: "part", link: true } };
  const root = folder({
    "package.json": JSON.stringify(manifest),
    "package-lock.json": JSON.stringify({ name: "tiny", lockfileVersion: 3, packages }),
    "part/package.json": '{"name": "part", "version": "1.0.0"}',
    "src/cli.js": CLI,
    "workers/unused.js": "",
    "scripts/build.mjs": BUILD,
  });
  for (const path of ["scripts/start.mjs", "scripts/setup"]) cpSync(path, join(root, path), { recursive: true });
  return root;
}

const env = { PATH: process.env.PATH, HOME: process.env.HOME, npm_config_update_notifier: "false" };
const argsFor = (root, ...args) => ["--prefix", root, "start", "--silent", "--", ...args];
const start = (root, cwd, ...args) => spawnSync("npm", argsFor(root, ...args), { cwd, env, encoding: "utf8" });
// With one of these missing, the script would set about installing it.
const isReady = has("git", process.platform === "linux" ? "bwrap" : "rg");

test.skipIf(!isReady)(
  "the first start installs and builds, then runs where the person is, with nothing of npm's",
  () => {
    const [root, cwd] = [checkout(), folder()];
    const { status, stdout, stderr } = start(root, cwd, "run", "a 'b' $c");
    expect(stderr).toMatch(/installing packages.*building/s);
    const seen = JSON.parse(stdout);
    expect([status, seen.cwd, seen.args, seen.env.PATH]).toEqual([3, cwd, ["run", "a 'b' $c"], env.PATH]);
    expect(Object.entries(seen.env).filter(([name, value]) => name !== "OLDPWD" && value.includes(root))).toEqual([]);

    expect(start(root, cwd).stderr).toBe("");
    rmSync(join(root, "workers/unused.js"));
    expect(start(root, cwd).stderr).toMatch(/^retinue: building/);
    utimesSync(join(root, "src/cli.js"), new Date(), new Date());
    rmSync(join(root, "node_modules/.package-lock.json"));
    expect(start(root, cwd).stderr).toMatch(/installing packages.*building/s);
  },
);

test.skipIf(!isReady)(
  "a linked node_modules is left alone, and an interrupt sent to npm reaches the command",
  async () => {
    const [root, shared] = [checkout(), folder({ kept: "" })];
    symlinkSync(shared, join(root, "node_modules"));
    const npm = spawn("npm", argsFor(root, "wait"), { env, stdio: ["ignore", "pipe", "ignore"] });
    await once(npm.stdout, "data");
    npm.kill("SIGINT");
    expect(await once(npm, "exit")).toEqual([130, null]);
    expect(existsSync(join(shared, "kept"))).toBe(true);
  },
);

/** Asks for programs on a system whose only program is an apt-get that records its calls. */
function ensureAs(uid, programs = ["rg"]) {
  const bin = join(folder(), "bin");
  mkdirSync(bin);
  writeFiles(bin, { "apt-get": `#!/bin/sh\necho "apt-get $*"\n` });
  chmodSync(join(bin, "apt-get"), 0o755);
  const code = `process.getuid = () => ${uid};
    const { ensurePrograms } = await import("./scripts/setup/programs.mjs");
    await ensurePrograms(${JSON.stringify(programs)}, "some tests are skipped");`;
  return spawnSync(process.execPath, ["--input-type=module", "-e", code], { env: { PATH: bin }, encoding: "utf8" });
}

test("root installs a missing program at once", () => {
  const { stdout, stderr } = ensureAs(0);
  expect(stderr).toMatch(/^apt-get update.*\napt-get install .* ripgrep$/m);
  expect(stdout).toBe("");
});

test("each package is installed once, under this system's name for it", () => {
  const { stderr } = ensureAs(0, ["gpg", "gpg-agent", "ssh-keygen", "zsh", "fish"]);
  expect(stderr.match(/(?<=^apt-get install .* )\S+$/gm)).toEqual(["gnupg", "openssh-client", "zsh", "fish"]);
});

test("another user without a terminal is told the command, and the set-up goes on", () => {
  const { status, stderr } = ensureAs(1000);
  expect(stderr).toMatch(/run `sudo apt-get install .* ripgrep`. Until then, some tests are skipped/);
  expect([status, /^apt-get/m.test(stderr)]).toEqual([0, false]);
});
