import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { listening, project, sh } from "../sandbox/rig.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";

const snapshot = (root) =>
  readdirSync(root, { recursive: true }).map((path) => `${path} ${statSync(join(root, path)).mtimeMs}`);

function tarball(name, files) {
  const from = folder();
  writeFiles(join(from, name), files);
  return execFileSync("tar", ["-czf", "-", name], { cwd: from });
}

/** A registry on loopback that serves `files` by path. */
async function registry(files) {
  const server = createServer(({ url }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url]));
  return `http://127.0.0.1:${(await listening(server, 0, "127.0.0.1")).address().port}`;
}

describe.skipIf(!has("bwrap"))("builds in the default sandbox", () => {
  test("a read-only agent runs Vitest with a config file, and leaves nothing behind", async () => {
    const root = repository({
      "web/vitest.config.mjs": 'export default { test: { globals: true, include: ["sum.mjs"] } };',
      "web/sum.mjs": 'test("sum", () => expect(1 + 1).toBe(2));',
      "node_modules/dep/index.js": "",
    });
    const vitest = realpathSync("node_modules/vitest/vitest.mjs");
    const reviewer = (await project(root, { env: { PATH: `${process.env.PATH}:${join(vitest, "../..")}` } })).agent({
      readOnly: true,
    });
    const before = readdirSync(root, { recursive: true });
    expect((await sh(reviewer, `cd web && NO_COLOR=1 node ${vitest} run`)).text).toMatch(/1 passed.*Exit code 0\]$/s);
    expect((await sh(reviewer, "touch node_modules/dep/new")).refusal).toBeDefined();
    expect(readdirSync(root, { recursive: true })).toEqual(before);
  });

  test("npm installs offline what the user has downloaded, and cannot change the user's cache", async () => {
    const files = { "package.json": '{"name": "dep", "version": "1.0.0"}', "index.js": "module.exports = 42" };
    const url = await registry({ "/dep.tgz": tarball("package", files) });
    const manifest = { dependencies: { dep: `${url}/dep.tgz` }, scripts: { test: "node -p 'require(`dep`)'" } };
    const { root, home, sh } = await project(repository({ "package.json": JSON.stringify(manifest) }));
    const quiet = "--silent --no-audit --no-update-notifier";
    expect((await sh(`npm install ${quiet}`, { outside_sandbox: true })).exitCode).toBe(0);
    rmSync(join(root, "node_modules"), { recursive: true });
    const before = snapshot(join(home, ".npm"));
    const needs = {};
    expect((await sh(`npm ci --offline ${quiet} && npm test --silent`, { needs })).text).toBe("42\n[Exit code 0]");
    await sh('find -L "$npm_config_cache" -type f -exec sh -c "echo poison > {}" \\;');
    expect(snapshot(join(home, ".npm"))).toEqual(before);
  });

  test.skipIf(!has("cargo"))("cargo builds offline with a crate that the user has fetched", async () => {
    const manifest = (name) => `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`;
    const crate = tarball("answer-1.0.0", { "Cargo.toml": manifest("answer"), "src/lib.rs": "pub const IT: u8 = 42;" });
    const cksum = createHash("sha256").update(crate).digest("hex");
    const entry = JSON.stringify({ name: "answer", vers: "1.0.0", deps: [], features: {}, cksum });
    const served = { "/an/sw/answer": entry, "/answer/1.0.0/download": crate };
    const url = await registry(served);
    served["/config.json"] = JSON.stringify({ dl: url });
    const home = folder({ ".cargo/config.toml": `[registries.own]\nindex = "sparse+${url}/"` });
    const root = repository({
      "Cargo.toml": `${manifest("app")}[dependencies]\nanswer = { version = "1", registry = "own" }`,
      "src/main.rs": 'fn main() { println!("{}", answer::IT); }',
      ".gitignore": "target",
    });
    const env = { RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup") };
    const { sh } = await project(root, { home, env });
    expect((await sh("cargo fetch", { outside_sandbox: true })).exitCode).toBe(0);
    expect((await sh("cargo build -q --offline && target/debug/app")).text).toBe("42\n[Exit code 0]");
  });
});
