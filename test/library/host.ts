import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";

export const PATIENTLY = { timeout: 30_000 };

/** A folder with `files`, in which the built library can be imported by its name. */
export function hostProject(files) {
  const root = folder({ "package.json": '{ "type": "module" }', ...files });
  const packages = ["zod", "@opentelemetry", "@types"].map((name) => [name, `node_modules/${name}`]);
  for (const [name, path] of [["retinue", "."], ...packages]) {
    const link = join(root, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve(path), link);
  }
  return root;
}

/** Starts a program in the harness's workspace. `done` resolves with `{ code, stdout, stderr }` once it has exited. */
export function startProgram(path, { root, env }) {
  const child = spawn(process.execPath, [path], { cwd: root, env, stdio: ["ignore", "pipe", "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  return { child, output, done: new Promise((settle) => child.on("close", (code) => settle({ code, ...output }))) };
}

export const runProgram = (source, h) => startProgram(join(hostProject({ "main.js": source }), "main.js"), h).done;

export const snippetsOf = (page) =>
  [...readFileSync(page, "utf8").matchAll(/^```(js|ts)\n(.*?)^```/gms)].map(([, language, code], index) => ({
    name: `${page}, snippet ${index + 1}`,
    language,
    code,
  }));

export const programs = ["README.md", "docs/library.md"].flatMap(snippetsOf);

/** A model that uses the host's tool if it has one, and answers in the form that it is asked for. */
export function obliging({ tools, turn, task }) {
  if (tools.includes("refund") && turn === 0) return calls("refund", { order: 1042, cents: 500 });
  return says(task.includes("schema") ? '{"risk":"low","files":["a.js"]}' : "Done.");
}
