import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { unlessAborted } from "../../base/async.js";
import { messageOf, systemCodeOf } from "../../base/errors.js";
import { startTree } from "../../exec/process-tree.js";
import { TooLong, transportOver } from "../streams.js";
import type { StdioLaunch } from "./launch.js";
import type { Link, LinkListener } from "./link.js";

const KEPT_ERROR_CHARACTERS = 4000;

/** The SDK would start the process itself, but could not end its children. */
export function startProgram({ command, args, cwd, env }: StdioLaunch, { heard, lost }: LinkListener): Link {
  if (!existsSync(cwd)) throw new Error(`its folder ${cwd} does not exist`);
  const tree = startTree(command, args, { cwd, env, stdio: "pipe" });
  const { stdin, stdout, stderr } = tree.child as ChildProcessWithoutNullStreams;
  let errors = "";
  // A broken pipe means that it has exited, which is reported below.
  stdin.on("error", () => {});
  stdout.on("data", (chunk: Buffer) => heard(chunk.length, chunk.toString("latin1").match(/\n[^{]/g)?.length));
  stderr.setEncoding("utf8").on("data", (text: string) => {
    errors = (errors + text).slice(-KEPT_ERROR_CHARACTERS);
    heard(text.length);
  });
  const ended = tree.ended.then(
    (code) => lost(code === null ? "was killed" : `exited with code ${code}`),
    (error) =>
      lost(`could not start: ${systemCodeOf(error) === "ENOENT" ? `${command} was not found` : messageOf(error)}`),
  );
  const transport = transportOver(stdout, stdin, (error) => error instanceof TooLong && lost(error.message));
  return {
    transport,
    stderrTail: () => errors,
    async end(graceMs) {
      await transport.close();
      stdin.end();
      await unlessAborted(ended, AbortSignal.abort(), graceMs).catch(() => tree.stop());
      for (const stream of [stdin, stdout, stderr]) stream.destroy();
    },
  };
}
