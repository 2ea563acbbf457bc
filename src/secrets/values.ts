// Which parts of a secret file or a variable are worth hiding.
import { holdsRedaction } from "./mark.js";

export interface Secret {
  name: string;
  value: string;
}

const SECRET_WORD =
  /pass(word|wd|phrase)|secret|credential|authorization$|(api|access|private|auth|master|signing|encryption)key|token(_|$)|(^|_)(pass|pw|key|keys|salt|pat|auth|cookie|pin|jwt|webhook)(_|$)|_pwd(_|$)/;
const ABOUT_A_SECRET =
  /_(file|path|dir|sock|url|uri|host|port|name|user|username|id|type|mode|method|provider|env|header|length|size|ttl|expiry|timeout|days|enabled|required|algorithm)$|public|publishable|(^|_)always_auth$|_providers$|^git_config_key/;

const BUNDLER_PREFIX = /^(VITE|((NEXT|NUXT|EXPO)_)?PUBLIC|(REACT|VUE)_APP|GATSBY)_/;

/** Whether a bundler hands a variable of this name to every visitor, so that its look is no reason to withhold it. */
export const isBundled = (name: string): boolean =>
  BUNDLER_PREFIX.test(name) && !/SECRET|PASSW|PRIVATE|_(PASS|PASSPHRASE|PWD?)(_|$)/.test(name);

/** Whether a variable or a setting of this name holds a key or a password. */
export function isSecretName(name: string): boolean {
  const words = name
    .replace(BUNDLER_PREFIX, "")
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[.-]/g, "_")
    .toLowerCase();
  return SECRET_WORD.test(words) && !ABOUT_A_SECRET.test(words) && !isBundled(name);
}

/** A value that source code or prose could hold by chance: a word, a few joined words, or a short number. */
export const isOrdinary = (value: string): boolean =>
  value.length < 5 ||
  /^([A-Z]?[a-z]{1,13}|[A-Z]{1,13}|[\da-f]{1,6}|\d{1,9})$/.test(value) ||
  /^[A-Z]?[a-z]{1,12}([ _-][a-z]{1,12}){1,2}$/.test(value);

/** Switches, small numbers, versions, and references to other variables. */
const NO_SECRET =
  /^(true|false|yes|no|on|off|none|null|localhost|\d{0,3}|[~^]?\d+\.\d+\.\d+|\$\{.*\}|\$\(.*|\{\{.*|\$[A-Z_]+|<.*>|[[{|>]-?)$/i;

/** Whether it stands for a value that is filled in elsewhere: `${PASS}`, `{{ pass }}`, `%s`, `***`, `YOUR_PASSWORD`. */
export const isPlaceholder = (value: string): boolean =>
  /^\$[\w({]|[$#]\{|^\{.*\}$|^\[.*\]$|^%(\w|\(\w+\)s|\w+%)$|^[*.…]+$|^[A-Z]+_[A-Z_]+$/.test(value);

const PATH = /^(~|\.{0,2})(\/[a-z_.][\w.-]{0,23})+\/?$/;
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/]+)@/g;
/**
 * Of a URL or a connection string. The latter puts a value that holds a `;` in quotes or braces, and doubles the
 * closing sign within them. Such a value is only looked ahead at, since it may hold more settings.
 */
const PARAMETER =
  /(?:[?&]|; ?)([\w-]+)=(?:(?=\\?(["'])((?:[^\s"']|\2\2){1,500}?)(?:\\\2|\2(?!\2))|\{((?:[^\s{};]|\}\}){0,500};(?:[^\s{}]|\}\}){0,500})\})|([^\s&;"]+))/g;
const WORD = /[\w+=-]{20,}/g;

/** Long, and mixed as no name or version is. */
export const looksRandom = (word: string): boolean => (word.match(/[a-z]\d|\d[a-z]/gi)?.length ?? 0) >= 3;

/** The length of a generated password. A shorter value is known only from a file of settings. */
export const SHORTEST_GIVEN = 12;

const URL_LOGIN = new RegExp(`://(?:[^\\s:/@]*:[^\\s/]+|[\\w-]{${SHORTEST_GIVEN},})@`, "g");

/** Addresses without their user and password. `git@` and the like are no secret, and stay. */
export const withoutUrlUsers = (text: string): string => text.replace(URL_LOGIN, "://");

function decoded(text: string): string {
  return new URLSearchParams(`v=${text.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("v") ?? text;
}

/** `Pwd` is a password, unless it is given a folder. */
const meaningOf = (name: string, value: string): string =>
  /^pwd$/i.test(name) && !/^([/~$.]|pwd$)/.test(value) ? "password" : name;

/** Outside a connection string, these are no password either: a folder of Windows, a relative one, or code that finds one. */
const FOLDER_OR_CODE = /^(%\w+%([\\/]|$)|[A-Za-z]:[\\/]|[a-z_.]+[[(].*[\])];?$|[a-z_-]+\/[a-z][a-z\d_./-]*$)/;

/** The passwords in URLs, which get `name`, and the secret parameters of URLs and connection strings. */
function secretsOfAddresses(name: string, text: string): Secret[] {
  const passwords = [...text.matchAll(URL_PASSWORD)].flatMap(([, password = ""]) => [password, decoded(password)]);
  const secrets = passwords.map((value) => ({ name, value }));
  for (const [, key = "", , quoted, braced, bare = ""] of text.matchAll(PARAMETER)) {
    const value = quoted ?? braced ?? bare;
    if (!isSecretName(meaningOf(key, value))) continue;
    secrets.push({ name: key, value });
    const meant = bare ? value : value.replace(/(["'}])\1/g, "$1");
    if (meant !== value) secrets.push({ name: key, value: meant });
  }
  return secrets.filter(({ value }) => !NO_SECRET.test(value));
}

/** The secrets in one variable: all of its value, or the password in an address. */
export function secretsOfVariable(name: string, value: string): Secret[] {
  const secrets = secretsOfAddresses(name, value).map((secret) => ({ ...secret, name }));
  if (isSecretName(name) && !PATH.test(value) && !NO_SECRET.test(value)) secrets.push({ name, value });
  return secrets;
}

/** It starts at the sign, so that the search skips all other text. */
const DOTENV_LINE = /[A-Z\d_]=(?<=(?:^|[\s:+-])([A-Z][A-Z\d_]{1,60})=)["']?([^\s"'[]{1,300})/g;

/** Whether a text shows what may be a line of a `.env` file, with a secret in it. */
export function showsSecretVariable(text: string): boolean {
  if (!text.includes("=")) return false;
  return [...text.matchAll(DOTENV_LINE)].some(([, name = "", value = ""]) => secretsOfVariable(name, value).length > 0);
}

/**
 * `NAME=value`, `name: value`, `"name": "value"`, and npm's `//host/:_authToken=value`. The value is only looked
 * ahead at, so that an unclosed quote or a line of several settings hides none of those that follow.
 */
const ASSIGNMENT =
  /(?<![\w.-])([\w.-]{1,100})["']?[ \t]*(?:=|:(?!\/\/|_))[ \t]*(?=(["'`])((?:\\.|(?!\2)[^\\]){0,8000})\2|([^\s{[].{0,2000}))/g;
/** `"--name", "value"`, `define("NAME", "value")` and `key="name" value="value"`. */
const PAIR = /(?:--|\(\s?["']|key=")([\w.-]{1,100})["'](?:,\s*|\s+value=)(["'])(?![\s-])((?:(?!\2).){1,2000})\2/g;
const XML_ELEMENT = /<([\w.-]{1,100})>\s*([^<\s][^<]{0,2000}?)\s*<\//g;
const KUBERNETES_DATA = /^(?:data|stringData):[ \t]*((?:[\r\n]+[ \t].*)+)/gm;
const YAML_ENTRY = /^[ \t]+([\w.-]+):[ \t]+["']?(.*?)["']?$/gm;
const NETRC_PASSWORD = /(?:^|\s)password\s+(\S+)/g;
const PGPASS_PASSWORD = /^(?:[^:\n]*:){4}(.+)$/gm;
/** Files that are there to hold secrets. One may be denied for other reasons, as a lock file full of hashes is. */
const MADE_FOR_SECRETS = /env|secret|credential|token|passw|key|^id_|\.(pem|ppk)$/i;
const KEY_LINE = /^[A-Za-z0-9+/=]{16,8000}$/;

/** The secrets in a file that agents may not read: dotenv, JSON, YAML, TOML, INI, XML, netrc, pgpass or a key. */
export function secretsOfFile(fileName: string, text: string): Secret[] {
  const secrets = secretsOfAddresses("URL", text);
  const add = (name: string, value: string) => secrets.push({ name, value });
  const isMadeForSecrets = MADE_FOR_SECRETS.test(fileName);
  const own = fileName.replace(/[^\w.-]/g, "_");
  let quoteEnd = 0;
  for (const { 0: lead, 1: name = "", 3: quoted, 4: rest, index } of text.matchAll(ASSIGNMENT)) {
    const start = index + lead.length;
    // One setting of a connection string, which is itself a quoted value.
    const bare = start < quoteEnd ? rest?.slice(0, quoteEnd - start).split(/;(?=[\w ]+=|\s*$)/)[0] : rest;
    if (quoted && !quoted.includes("\n")) quoteEnd = Math.max(quoteEnd, start + 1 + quoted.length);
    // Git's only names the key.
    if (/^signingkey$/i.test(name) && /^(\.git)?config$/.test(fileName)) continue;
    const written = quoted ?? bare?.replace(/\s#.*/, "").trim() ?? "";
    // Programs differ on escapes, and on whether `#` and `;` end a value that has no quotes.
    const cut = bare?.match(/^[^#;&]{6,}(?=[#;&])/)?.[0].trim();
    const readings = [written, written.replace(/\\(["\\])/g, "$1"), cut ?? written];
    for (const value of new Set(readings.flatMap((reading) => reading.split(/\r?\n|\\n/)))) {
      if (value.startsWith("-----")) continue;
      const meaning = FOLDER_OR_CODE.test(value) ? name : meaningOf(name, value);
      for (const secret of secretsOfVariable(meaning, value)) add(name, secret.value);
    }
    if (!isMadeForSecrets || isBundled(name)) continue;
    for (const word of written.match(WORD) ?? []) if (looksRandom(word)) add(name, word);
  }
  for (const [, name = "", , value = ""] of text.matchAll(PAIR)) secrets.push(...secretsOfVariable(name, value));
  for (const [, name = "", value = ""] of fileName.endsWith(".xml") ? text.matchAll(XML_ELEMENT) : []) {
    secrets.push(...secretsOfVariable(name, value));
  }
  const manifests = text.split(/^---/m).filter((manifest) => /^\ufeff?kind: Secret\s*$/m.test(manifest));
  for (const [, block = ""] of manifests.join("").matchAll(KUBERNETES_DATA)) {
    for (const [, name = "", value = ""] of block.matchAll(YAML_ENTRY)) if (!NO_SECRET.test(value)) add(name, value);
  }
  const lines = text.split("\n").map((line) => line.trim());
  const isKey = /PRIVATE KEY|PuTTY-User-Key-File/.test(text);
  const holdsTokens = isMadeForSecrets && !text.includes("-----BEGIN");
  for (const line of lines) if (KEY_LINE.test(line) && (isKey || (holdsTokens && looksRandom(line)))) add(own, line);
  // A file that is one word is a password kept by itself.
  if (isMadeForSecrets && /^[^\s=:#]{6,2000}$/.test(text.trim()) && !NO_SECRET.test(text.trim())) add(own, text.trim());
  const password = { ".netrc": NETRC_PASSWORD, ".pgpass": PGPASS_PASSWORD }[fileName];
  if (password) for (const [, value = ""] of text.matchAll(password)) add("password", value.trim());
  return secrets.filter(({ value }) => !holdsRedaction(value));
}

/** Code that fetches a value, as in `env("S3_SECRET")`. */
const LOOKUP = /^[\w.]+[[(]["']/;

/** The passwords in a file of ordinary settings, where `key` mostly names something else and `secret` is a sample. */
export const passwordsOfConfig = (fileName: string, text: string): Secret[] =>
  secretsOfFile(fileName, text).filter(
    ({ name, value }) =>
      /passw|^pwd$|secret|token$|(api|access|private)[_.-]?key|(^|_)pass$|authorization/i.test(name) &&
      !isOrdinary(value) &&
      !isPlaceholder(value) &&
      !LOOKUP.test(value) &&
      /^(Bearer |Basic )?[!-~]*[\d!@#%^&*][!-~]*$/.test(value),
  );
