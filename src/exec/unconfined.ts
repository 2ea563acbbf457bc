import type { Launch, Running } from "./execute.js";
import { startTree } from "./process-tree.js";

/** Runs a script with no sandbox of ours around it. */
export function startUnconfined({ script, cwd, env, output }: Launch): Running {
  const tree = startTree("bash", ["--norc", "-c", script], { cwd, env, stdio: ["ignore", output, output] });
  return { ended: tree.ended.then((exitCode) => ({ exitCode })), stop: () => void tree.stop() };
}
