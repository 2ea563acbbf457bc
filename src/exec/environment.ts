import type { Config, Environment } from "../config/settings.js";
import { type GitSetting, settingsAfter } from "../files/git.js";

/** Where Retinue's own helper programs come from, whatever the user's PATH holds. */
export const SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin";

const SECRET_NAME =
  /SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(TOKEN|APIKEY|COOKIE)S?(_|$)|(^|_)(KEYS?|PASS|PAT|AUTH|DSN|JWT|WEBHOOK)(_|$)|_PWD$/i;
const SECRET_VALUE = /:\/\/[^/\s:@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY/;
/** They look like secrets, and tools break without them. */
const HARMLESS_NAME = /^(GIT_CONFIG_KEY_\d+|COREPACK_INTEGRITY_KEYS)$/;
/** Without these, tools would go past the proxy or to the public registry, so only their passwords are left out. */
const ADDRESS_NAME = /proxy$|registry$|index(_url)?$/i;
/** A login session sets them, and no build misses them. */
const OF_THE_SESSION = /^(SSH_|GPG_|GNOME_|KITTY_|STARSHIP_|VSCODE_|XDG_)/;
/** They lead to places that the sandbox hides. */
const HOST_PLACE = /^(TMP|TEMP|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS|GPG_AGENT_INFO)$/;

/** Nobody is there to page, edit or type a password. */
const UNATTENDED = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  GIT_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  // `git status` would otherwise take the index's lock from under another agent's commit.
  GIT_OPTIONAL_LOCKS: "0",
  TERM: "dumb",
  // Refusals are recognised by the system's English messages.
  LANGUAGE: "en",
};

/** Otherwise git prints a name that is not ASCII as octal escapes, which no file tool takes. */
const PLAIN_NAMES: GitSetting = ["core.quotepath", "false"];

function withoutOwnKeys(env: Environment, config: Config): [name: string, value: string | undefined][] {
  const keyNames = [
    ...Object.values(config.providers).map((provider) => provider.api_key_env),
    ...Object.values(config.mcp_servers).map((server) => server.bearer_token_env_var),
    config.web_search?.engine === "brave" ? config.web_search.api_key_env : undefined,
  ];
  // A key may also be exported under a second name. Short ones are placeholders for local servers.
  const keys = keyNames.map((name) => name && env[name]).filter((key) => key && key.length >= 16);
  return Object.entries(env).filter(([name, value = ""]) => !keyNames.includes(name) && !keys.includes(value));
}

const isSecret = (name: string, value = ""): boolean =>
  !HARMLESS_NAME.test(name) && (SECRET_NAME.test(name) || SECRET_VALUE.test(value));

/** The user's variables that commands in the sandbox go without, in whole or in part. */
export const withheldVariables = (env: Environment, config: Config): Environment =>
  Object.fromEntries(
    withoutOwnKeys(env, config).filter(([name, value]) => value && isSecret(name, value) && !OF_THE_SESSION.test(name)),
  );

/** Retinue's own keys are always left out. Outside the sandbox the user's other credentials stay, as `git push` needs. */
export function commandEnvironment(env: Environment, config: Config, sandboxed: boolean): Environment {
  const kept = withoutOwnKeys(env, config).flatMap(([name, value]) => {
    if (!sandboxed || !(isSecret(name, value) || HOST_PLACE.test(name))) return [[name, value]];
    return ADDRESS_NAME.test(name) && !SECRET_NAME.test(name) ? [[name, value?.replace(/:\/\/[^/\s]+@/g, "://")]] : [];
  });
  return { ...Object.fromEntries(kept), ...UNATTENDED, ...settingsAfter(env, [PLAIN_NAMES]) };
}
