import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { isInside } from "../../base/paths.js";
import { type ToolContext, ToolError } from "../tool.js";
import type { Pinned } from "./pinned.js";

const TIME_LIMIT_SECONDS = 60;

const ALWAYS = [
  ...["--no-config", "--no-messages", "--no-ignore-messages", "--color=never", "--hidden", "--glob=!.git"],
  // A line break in a name would let one file's record pass for another's.
  "--glob=!*\n*",
  // A fixed order lets a page end the walk early, and the next one start where it stopped.
  "--sort=path",
];

/** Whether a folder above this one, within the workspace, has an ignore file. */
function inheritsIgnores(root: string, folder: string): boolean {
  if (folder === root || !isInside(root, folder)) return false;
  const parent = dirname(folder);
  return [".gitignore", ".ignore"].some((name) => existsSync(join(parent, name))) || inheritsIgnores(root, parent);
}

/** A `.gitignore` above the workspace could hide everything. Only in a repository does ripgrep stop by itself. */
function ignoreFlags(root: string, folder: string): string[] {
  if (existsSync(join(root, ".git"))) return [];
  return inheritsIgnores(root, folder) ? ["--no-require-git"] : ["--no-require-git", "--no-ignore-parent"];
}

/** The lines that ripgrep prints for a folder or a file, in batches. Leaving the loop ends the process. */
export async function* ripgrep(args: string[], target: Pinned, { caller, signal }: ToolContext) {
  const [{ spawn }, { rgPath }] = await Promise.all([import("node:child_process"), import("@vscode/ripgrep")]);
  const { scope, env } = caller;
  const isFolder = target.stats.isDirectory();
  const child = spawn(rgPath, [...ALWAYS, ...ignoreFlags(scope.root, target.path), ...args, isFolder ? "." : "-"], {
    cwd: isFolder ? target.handle : "/",
    stdio: [isFolder ? "ignore" : target.fd, "pipe", "pipe"],
    // For git's global ignore file.
    env: { HOME: scope.home, XDG_CONFIG_HOME: env.XDG_CONFIG_HOME },
    signal,
    timeout: TIME_LIMIT_SECONDS * 1000,
    killSignal: "SIGKILL",
  });
  let complaint = "";
  child.stderr?.on("data", (chunk) => {
    complaint = (complaint + chunk).slice(0, 1000);
  });
  child.on("error", (error) => {
    complaint ||= error.message;
  });
  const closed = new Promise((resolve) => child.on("close", resolve));
  try {
    let unended = "";
    for await (const chunk of child.stdout?.setEncoding("utf8") ?? []) {
      const lines: string[] = chunk.split("\n");
      lines[0] = unended + lines[0];
      unended = lines.pop() as string;
      yield lines;
      await setImmediate();
    }
    const status = await closed;
    signal.throwIfAborted();
    if (child.killed) {
      throw new ToolError("timed_out", `The search took over ${TIME_LIMIT_SECONDS} s. Give a narrower path.`);
    }
    // 1 means no match, and a silent 2 that some file could not be opened.
    if (status === null || (status !== 0 && complaint !== "")) {
      throw new ToolError("search_failed", complaint.trim() || "The search was killed. Give a narrower path.");
    }
  } finally {
    child.kill("SIGKILL");
    await closed;
  }
}
