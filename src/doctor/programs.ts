import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { messageOf } from "../base/errors.js";
import { packageFile } from "../base/paths.js";
import { oneLine } from "../base/text.js";
import type { Environment } from "../config/settings.js";
import { Git, gitDirsOf } from "../files/git.js";
import { PROGRAM_FOLDERS } from "../tools/ffmpeg.js";
import { type Finding, fault, ok, warning } from "./check.js";

/** The first that takes settings from the environment, which is how Retinue keeps a repository's own from running. */
const OLDEST_GIT = "2.31";

/** What a program printed, if it ran and succeeded. */
const outputOf = (program: string, args: string[], env: Environment, cwd?: string): Promise<string | undefined> =>
  new Promise((resolve) => {
    execFile(program, args, { env, cwd, timeout: 20_000 }, (error, stdout) => resolve(error ? undefined : stdout));
  });

export async function checkGit(root: string | undefined, env: Environment): Promise<Finding> {
  const version = (await outputOf("git", ["--version"], { PATH: env.PATH }))?.match(/\d+(\.\d+)+/)?.[0];
  if (!version) return fault("git does not run.", "Install it, for example with `sudo apt install git`.");
  if (version.localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0) {
    return fault(`git ${version} is too old.`, `Install git ${OLDEST_GIT} or later.`);
  }
  if (!root) return ok(`git ${version}`);
  if (!gitDirsOf(root)) return warning(`${root} is not a git repository.`, "Worktrees need one: run `git init`.");
  try {
    await new Git(env).run(root, ["status", "--porcelain", "--untracked-files=no"]);
    return ok(`git ${version}, in ${root}`);
  } catch (error) {
    return fault(oneLine(messageOf(error), 600), "Run `git status` there, and repair what it reports.");
  }
}

export async function checkFfmpeg(): Promise<Finding> {
  const [ffmpeg, ffprobe] = await Promise.all(
    ["ffmpeg", "ffprobe"].map((program) => outputOf(program, ["-version"], { PATH: PROGRAM_FOLDERS })),
  );
  if (ffmpeg && ffprobe) return ok(oneLine(ffmpeg.replace(/ Copyright.*/s, "")));
  return warning(
    "ffmpeg or ffprobe is missing, so analyze_multimedia cannot convert media or read video.",
    "Install it, for example with `sudo apt install ffmpeg` or `brew install ffmpeg`.",
  );
}

export async function checkIsolatedVm(): Promise<Finding> {
  const name = Number.parseInt(process.versions.node, 10) >= 22 ? "isolated-vm" : "isolated-vm-node20";
  const installed = dirname(packageFile("package.json"));
  const sum = `new (require("${name}").Isolate)().createContextSync().evalSync("1 + 1")`;
  const printed = await outputOf(process.execPath, ["--no-node-snapshot", "--print", sum], {}, installed);
  if (printed?.trim() === "2") return ok("run_script is available.");
  const searched = createRequire(join(installed, "package.json")).resolve.paths(name) ?? [];
  // Otherwise node-gyp downloads the headers.
  const prefix = join(process.execPath, "../..");
  const headers = existsSync(join(prefix, "include/node/node.h"))
    ? `npm_config_nodedir=${JSON.stringify(prefix)} `
    : "";
  const modules = searched.find((folder) => existsSync(join(folder, name)));
  return warning(
    `isolated-vm does not load on Node ${process.versions.node}, so run_script is not offered.`,
    modules
      ? `With python3, make and g++ installed, run \`cd ${JSON.stringify(dirname(modules))} && ${headers}npm rebuild ${name}\`. On Node 22 and later it comes prebuilt.`
      : "Install Retinue again with this Node, and without --omit=optional.",
  );
}
