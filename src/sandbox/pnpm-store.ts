// pnpm writes its store's path into node_modules, and refuses to work with another. So the workspace's own store is
// mounted where the person's lies, and each can carry on from the other's install.
import { constants, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { isInside, withHome } from "../base/paths.js";
import type { Environment } from "../config/settings.js";
import type { Scope } from "../policy/scope.js";
import { textAt } from "./home.js";
import { canAccess, existing, parentsOf } from "./mounts.js";

const STORE_SETTING = /^\s*(?:store-dir\s*=|storeDir:)\s*["']?([^"'\r\n]+)/m;

/** As pnpm chooses it: in the home folder, unless the project is on another drive. */
function usualStore(env: Environment, { root, checkout = root, home }: Scope): string {
  const set =
    env.npm_config_store_dir ??
    env.pnpm_config_store_dir ??
    [".npmrc", ".config/pnpm/rc"].map((name) => STORE_SETTING.exec(textAt(join(home, name)))?.[1]).find(Boolean);
  if (set) return withHome(set.trim(), home);
  const drive = existing(checkout)?.stats.dev;
  if (drive !== existing(home)?.stats.dev) {
    const top = [...parentsOf(checkout)].findLast(
      (folder) => existing(folder)?.stats.dev === drive && canAccess(folder, constants.W_OK),
    );
    return join(top ?? checkout, ".pnpm-store");
  }
  return join(env.PNPM_HOME || join(env.XDG_DATA_HOME || join(home, ".local/share"), "pnpm"), "store");
}

/** The folder of the person's store, made if need be. Nothing, if the project keeps a store of its own. */
export function pnpmStoreOf(env: Environment, scope: Scope): string | undefined {
  const { root, checkout = root } = scope;
  const installed = /storeDir"?: "?([^"\r\n]+\/v\d+)/.exec(textAt(join(checkout, "node_modules/.modules.yaml")))?.[1];
  const isSet = [".npmrc", "pnpm-workspace.yaml"].some((name) => STORE_SETTING.test(textAt(join(root, name))));
  // An agent can write that file, so it counts only if it leads to a store.
  const isStore = installed && existing(join(installed, "files")) && /store/.test(installed);
  const store = isStore ? dirname(installed) : isSet ? undefined : usualStore(env, scope);
  if (!store?.startsWith("/") || isInside(root, store) || isInside(store, root)) return undefined;
  try {
    mkdirSync(store, { recursive: true });
    return store;
  } catch {
    return undefined;
  }
}
