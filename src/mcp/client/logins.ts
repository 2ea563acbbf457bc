// One private file for each server's login, in Retinue's own folder, which agents cannot read.
import { hash } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client";
import { isTable, replaceFile } from "../../config/files.js";

export interface Login {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  /** Scopes that the server has asked for, which the next login requests. */
  wanted?: string;
}

/** By address, so that a token never goes to another server that takes over the name. */
export const loginFileOf = (retinueHome: string, url: string): string =>
  join(retinueHome, "mcp-logins", `${hash("sha256", url).slice(0, 32)}.json`);

/** A file that is missing or damaged is no login. Logging in replaces it. */
export function readLogin(file: string): Login {
  try {
    const login: unknown = JSON.parse(readFileSync(file, "utf8"));
    return isTable(login) ? login : {};
  } catch {
    return {};
  }
}

export const updateLogin = (file: string, change: Login): void =>
  replaceFile(file, JSON.stringify({ ...readLogin(file), ...change }));

export const forgetLogin = (file: string): void => rmSync(file, { force: true });
