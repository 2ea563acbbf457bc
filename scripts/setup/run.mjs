// Set-up runs before any package is installed, so these files use only Node's own modules.
import { spawnSync } from "node:child_process";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const say = (message) => console.error(`retinue: ${message}`);

export function fail(message) {
  say(message);
  process.exit(1);
}

/** Whether the command worked. Standard input and output are left to what comes after the set-up. */
export function run(command, args, env = {}) {
  const { status, signal } = spawnSync(command, args, {
    cwd: root,
    stdio: ["ignore", 2, 2],
    env: { ...process.env, ...env },
  });
  if (signal === "SIGINT") process.exit(130);
  return status === 0;
}

/** `--prefix` moves npm's global config into the checkout, which would lose the system's registry and certificates. */
function globalConfig() {
  const named = process.env.npm_config_globalconfig;
  return named && !resolve(named).startsWith(root) ? named : join(process.execPath, "../../etc/npmrc");
}

/** The flags of an outer npm command reach this one through the environment, so they are overruled. */
export const npm = (...args) =>
  run("npm", [
    ...args,
    `--prefix=${root}`,
    `--globalconfig=${globalConfig()}`,
    "--global=false",
    "--dry-run=false",
    "--loglevel=error",
  ]);
