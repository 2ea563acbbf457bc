// Which files may hold secrets, by their names.
import { HARMLESS_NAMES, SECRET_NAMES } from "../policy/secrets.js";

const anyOf = (names: readonly string[]): string => names.join("|").replaceAll(".", "\\.").replaceAll("*", ".*");
const SECRET_FILE = new RegExp(`^(?!(?:${anyOf(HARMLESS_NAMES)})$)(?:${anyOf(SECRET_NAMES)})$`, "i");

const SAMPLE = /example|sample|template|\.dist$/i;
const SENSITIVE_FILE =
  /^(.*\.env|\.env[_-].*|\.(envrc(\..*)?|flaskenv|dev\.vars|npmrc|yarnrc|yarnrc\.yml|pypirc|sentryclirc|s3cfg|my\.cnf|mcp\.json)|(.*[._-])?(secrets?|credentials)(\..*)?\.(ya?ml|json|toml|ini|properties)|.*\.tfvars|(gradle|local)\.properties|pip\.conf|local\.settings\.json)$/i;
const CONFIG_FILE =
  /^((docker-)?compose|application|appsettings|config|database|settings|mcp|opencode)([._-].*)?\.(ya?ml|jsonc?|toml|ini|properties|xml)$/i;
/** Other files in which a tool keeps its passwords. */
const TOOL_CONFIG =
  /^(wp-config\.php|(local_)?settings\.py|(nuget|web|app)\.config|(auth|launch|launchSettings|sftp(-config)?)\.json|my\.cnf|.*\.tfstate)$/i;
/** What editors and people add to the name of a copy. */
const COPY = /(~|\.(bak|backup|old|orig|save))$/i;

const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

const originalOf = (path: string): string => nameOf(path).replace(COPY, "");

/** Whether the defaults keep a file of this name from agents. */
export const isSecretFile = (path: string): boolean => SECRET_FILE.test(nameOf(path));

/** Agents may read and edit such a file. If it holds secrets, they are redacted in results, and masked for commands. */
export const isSensitiveFile = (path: string): boolean =>
  SENSITIVE_FILE.test(originalOf(path)) && !SAMPLE.test(nameOf(path));

/** Programs need all of such a file, so its passwords are only redacted in results. */
export function isConfigFile(path: string): boolean {
  const name = originalOf(path);
  return (CONFIG_FILE.test(name) || TOOL_CONFIG.test(name)) && !SAMPLE.test(name);
}

export const isDotenv = (path: string): boolean => /^\.env([._-]|$)|\.env$|^\.dev\.vars$/i.test(originalOf(path));
