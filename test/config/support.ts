import { join } from "node:path";
import { loadConfig } from "../../src/config/load.js";
import { placeOf } from "../../src/config/place.js";
import { acceptPending } from "../../src/config/trust.js";
import { folder } from "../support/files.js";

export const OWN = ".retinue/config.toml";

/** A home folder and a project, each with its files. */
export function setting({ user = {}, project = {}, env = {}, cwd = "." } = {}) {
  const home = folder(user);
  const root = folder({ ".git/HEAD": "ref: refs/heads/main\n", ...project });
  const place = placeOf({ cwd: join(root, cwd), env: { HOME: home } });
  const load = (options = {}) => loadConfig({ place, env, userFiles: true, ...options });
  return { home, root, place, load, trust: async () => acceptPending(place, (await load()).trust) };
}

/** Accepts all that waits, as `retinue trust` does. */
export async function trustAll(supervisor) {
  const { place, trust } = await supervisor.project();
  acceptPending(place, trust);
}

export const configOf = async (toml, env = {}) => (await setting({ user: { [OWN]: toml }, env }).load()).config;

export const faultOf = (promise) =>
  promise.then(
    () => undefined,
    (error) => error,
  );
