import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { buildSync } from "esbuild";
import { expect, onTestFinished, test, vi } from "vitest";
import { startTree } from "../../src/exec/process-tree.js";
import { processesWith, stubborn } from "../sandbox/rig.js";
import { folder } from "../support/files.js";

const env = { PATH: process.env.PATH };
const isReady = (cwd) => vi.waitUntil(() => existsSync(join(cwd, "ready")), 30_000);

test("a child talks through pipes and reports its exit code", async () => {
  const { child, ended } = startTree("sh", ["-c", "cat; exit 5"], { env, stdio: "pipe" });
  child.stdin.end("ping");
  expect(await Promise.all([text(child.stdout), ended])).toEqual(["ping", 5]);
});

test("a missing program is an error, and stopping it is harmless", async () => {
  const tree = startTree("no-such-program", [], { env });
  await expect(tree.ended).rejects.toMatchObject({ code: "ENOENT" });
  await tree.stop();
});

test.each([
  ["has left its session and its parent", (word) => `${stubborn(word)}; sleep 600`],
  ["has left its session and its environment", (word) => `env -i setsid -w sh -c ': > ready; sleep 600; :' ${word}; :`],
])("a stop ends a grandchild that %s, and no other tree", async (_, script) => {
  const [cwd, word] = [folder(), randomUUID()];
  const other = startTree("sleep", ["600"], { env });
  onTestFinished(other.stop);
  const tree = startTree("sh", ["-c", script(word)], { cwd, env, stdio: "ignore" });
  await isReady(cwd);
  await tree.stop();
  expect(processesWith(word)).toEqual([]);
  expect(other.child.signalCode).toBeNull();
});

test("the tree ends when its owner is killed", async () => {
  const [cwd, word] = [folder(), randomUUID()];
  const outfile = join(cwd, "tree.cjs");
  buildSync({ entryPoints: ["src/exec/process-tree.ts"], bundle: true, platform: "node", outfile });
  const program = 'require("./tree.cjs").startTree("sh", ["-c", process.argv[1]], { env: process.env })';
  const owner = spawn(process.execPath, ["-e", program, `${stubborn(word)}; sleep 600`], { cwd, env });
  await isReady(cwd);
  owner.kill("SIGKILL");
  await expect.poll(() => processesWith(word), { timeout: 30_000 }).toEqual([]);
});
