// Which files may hold secrets, by their names.
import { HARMLESS_NAMES, SECRET_NAMES } from "../policy/secrets.js";

const anyOf = (names: readonly string[]): string => names.join("|").replaceAll(".", "\\.").replaceAll("*", ".*");
const SECRET_FILE = new RegExp(`^(?!(?:${anyOf(HARMLESS_NAMES)})$)(?:${anyOf(SECRET_NAMES)})$`, "i");

const SAMPLE = /example|sample|template|\.dist$/i;
const SENSITIVE_FILE =
  /^(.*\.env|\.env[_-].*|\.(envrc|flaskenv|dev\.vars|npmrc|yarnrc|yarnrc\.yml|pypirc|mcp\.json)|(.*[._-])?(secrets?|credentials)(\..*)?\.(ya?ml|json|toml|ini|properties)|.*\.tfvars|(gradle|local)\.properties|pip\.conf|local\.settings\.json)$/i;
const CONFIG_FILE =
  /^((docker-)?compose|application|appsettings|config|database|settings|mcp|opencode)([._-].*)?\.(ya?ml|jsonc?|toml|ini|properties|xml)$/i;

const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/** Whether the defaults keep a file of this name from agents. */
export const isSecretFile = (path: string): boolean => SECRET_FILE.test(nameOf(path));

/** Agents may read and edit such a file. If it holds secrets, they are redacted in results, and masked for commands. */
export const isSensitiveFile = (path: string): boolean =>
  SENSITIVE_FILE.test(nameOf(path)) && !SAMPLE.test(nameOf(path));

/** Programs need all of such a file, so its passwords are only redacted in results. */
export const isConfigFile = (path: string): boolean => CONFIG_FILE.test(nameOf(path)) && !SAMPLE.test(nameOf(path));

export const isDotenv = (path: string): boolean => /^\.env([._-]|$)|\.env$|^\.dev\.vars$/i.test(nameOf(path));
