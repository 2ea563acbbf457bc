import { join, resolve } from "node:path";
import { isInside, withHome } from "../../base/paths.js";
import { type Git, gitDirsOf } from "../../files/git.js";
import type { Scope } from "../../policy/scope.js";
import type { Words } from "../../policy/shell/words.js";
import { existing } from "../mounts.js";

/** The git folders of the remotes on this machine that a line fetches from or pushes to. */
export async function localRemotesOf(git: Git, { root, home, policy }: Scope, calls: Words[]): Promise<string[]> {
  const words = calls.filter(([name = ""]) => /^(fetch|pull|push)$/.test(name)).flat();
  if (words.length === 0) return [];
  const query = ["config", "-z", "--get-regexp", "^remote\\..*\\.(push)?url$"];
  const remotes = (await git.fields(root, query, { accepts: (code) => code <= 1 })).map((field) => {
    const [key = "", url = ""] = field.split("\n");
    return { name: key.slice("remote.".length, key.lastIndexOf(".")), url };
  });
  const named = remotes.filter(({ name }) => words.includes(name));
  return (named.length > 0 ? named : remotes).flatMap(({ url }) => {
    const path = existing(resolve(root, withHome(url.replace(/^file:\/\//, ""), home)))?.path;
    const isBare = path && existing(join(path, "HEAD")) && existing(join(path, "objects"));
    const folder = isBare ? path : path && gitDirsOf(path)?.common;
    return folder && !isInside(root, folder) && policy.decide("read", folder).action !== "deny" ? folder : [];
  });
}
