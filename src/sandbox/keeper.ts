import { spawn } from "node:child_process";
import { SYSTEM_PATH } from "../exec/environment.js";

/**
 * Starts a process that runs `script` if Retinue is killed. Returns the function that ends its wait: unless `isDone`,
 * it then runs the script too.
 */
export function startKeeper(script: string, args: string[]): (isDone: boolean) => void {
  const keeper = spawn("/bin/sh", ["-c", `read -r _ && exit\n${script}`, "retinue-keeper", ...args], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  for (const emitter of [keeper, keeper.stdin]) emitter.on("error", () => {});
  return (isDone) => void keeper.stdin.end(isDone ? "\n" : undefined);
}
