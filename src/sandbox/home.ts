// The home folder is hidden from commands, but for what builds need.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isInside, withHome } from "../base/paths.js";
import { look } from "../files/disk.js";
import { toolPathsOf } from "../policy/home.js";
import type { Scope } from "../policy/scope.js";
import { existing } from "./mounts.js";

/** Service accounts have such homes, and no command would run without them. */
const SYSTEM_FOLDER = /^\/((usr\/)?(s?bin)?|usr|tmp|dev|etc|var|opt)$/;

export const hidesHome = ({ root, home }: Scope): boolean => !isInside(root, home) && !SYSTEM_FOLDER.test(home);

/** Nothing, unless it is a small file. */
export function textAt(path: string): string {
  const stats = existing(path)?.stats;
  try {
    return stats?.isFile() && stats.size < 2 ** 20 ? readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}

function entriesAt(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

const linksIn = (folder: string): string[] =>
  entriesAt(folder).flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : []));

const valuesOf = (text: string, pattern: RegExp): string[] =>
  Array.from(text.matchAll(pattern), ([, value = ""]) => value);

const GIT_PATH =
  /^\s*(?:path|excludesfile|attributesfile|hookspath|template(?:dir)?|allowedsignersfile)\s*=\s*"?([^"\r\n]*[^"\s])/gim;

/** The files that git's settings name: includes, ignores, hooks and templates. */
function namedByGit(home: string): string[] {
  const files = new Set([join(home, ".gitconfig"), join(home, ".config/git/config")]);
  for (const file of files) {
    for (const path of valuesOf(textAt(file), GIT_PATH)) files.add(resolve(dirname(file), withHome(path, home)));
  }
  return [...files];
}

/** Installers put a link in `~/.local/bin`, to a program that needs the folder it was installed in. */
function linkedPrograms(home: string): string[] {
  return [".local/bin", "bin"].flatMap((folder) =>
    linksIn(join(home, folder)).flatMap((link) => {
      const program = existing(link)?.path;
      if (!program) return [];
      const installed = dirname(dirname(program));
      return basename(dirname(program)) === "bin" && dirname(installed).length > home.length ? installed : program;
    }),
  );
}

const MANIFESTS = ["package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py"];
const PATH_DEPENDENCY =
  /(?:\bpath\s*=\s*"|=>\s*|"(?:file|link|portal):|^-e\s+|^\s*(?:use\s+)?(?=\.\.))((?:\.\.|\/)[^"\s]*)/gm;

/** The packages outside the workspace that it depends on by a link or a path, and theirs in turn. */
export function linkedPackagesOf({ root, checkout = root, home }: Scope): string[] {
  const packages = new Set([checkout]);
  for (const from of packages) {
    const modules = join(from, "node_modules");
    const scopes = entriesAt(modules).flatMap(({ name }) => (name[0] === "@" ? join(modules, name) : []));
    const links = [modules, ...scopes].flatMap(linksIn).map((link) => resolve(dirname(link), readlinkSync(link)));
    const named = [...MANIFESTS, "go.work", "requirements.txt"].flatMap((name) =>
      valuesOf(textAt(join(from, name)), PATH_DEPENDENCY).map((path) => resolve(from, path)),
    );
    for (const path of [...links, ...named].filter((path) => !isInside(from, path))) {
      const real = existing(path)?.path;
      // An agent can write a manifest, so only a package counts, and never a folder around the workspace.
      if (!real || !isInside(home, real) || isInside(real, checkout) || isInside(checkout, real)) continue;
      if (MANIFESTS.some((name) => look(join(real, name)))) packages.add(real);
    }
  }
  return [...packages].slice(1);
}

/** What commands see of the home folder without asking, other than linked packages. Each path exists. */
export function toolsInHomeOf({ home, policy }: Scope): string[] {
  const paths = [...toolPathsOf(policy.layers, home), ...namedByGit(home), ...linkedPrograms(home)];
  return [...new Set(paths)].filter((path) => path !== home && isInside(home, path) && existing(path));
}
