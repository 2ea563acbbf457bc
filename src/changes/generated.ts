// Package and build folders, which a tool can make again. They alone are left out of the record.
import { readdirSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { look } from "../files/disk.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { foldersAround } from "./versions.js";

/** Nobody keeps their own work under these names, unless git tracks it. */
const ALWAYS =
  /^(node_modules|bower_components|__pycache__|\.(mypy|pytest|ruff)_cache|\.(next|nuxt|svelte-kit|turbo|parcel-cache|angular|gradle|tox|nox|dart_tool|zig-cache|stack-work))$/;

/** A folder of such a name, with one of these files in or beside it. */
const BY_MARKER = new Map([
  ["target", ["../Cargo.toml", "../pom.xml", "../build.sbt", "CACHEDIR.TAG"]],
  ["Library", ["../ProjectSettings/ProjectVersion.txt"]],
  ["Pods", ["../Podfile"]],
  ["_build", ["../mix.exs", "../dune-project"]],
  ...["venv", ".venv", "env", ".env"].map((name): [string, string[]] => [name, ["pyvenv.cfg"]]),
]);

/** These count only where git ignores them. */
const WHERE_IGNORED = /^(\.yarn|\.cache|cmake-build-\w+)$/;

const BUILD_FILE =
  /^(package\.json|deno\.jsonc?|(GNU)?makefile|CMakeLists\.txt|meson\.build|pyproject\.toml|setup\.py|build\.(gradle|xml).*|pubspec\.yaml|go\.mod|Cargo\.toml|Gemfile|composer\.json)$/i;

/** Build folders to which people also send reports. */
export const OUTPUT_NAMES = ["dist", "build", "coverage"];

/** People also keep data under these names, so they count only where git ignores them, and beside such a file. */
const BESIDE_BUILD_FILE = new Map([
  ...OUTPUT_NAMES.map((name): [string, RegExp] => [name, BUILD_FILE]),
  ["obj", /^(GNU)?makefile$|\.(cs|fs|vb|vcx)proj$/i],
]);

export const mayBeGenerated = (name: string): boolean =>
  ALWAYS.test(name) || BY_MARKER.has(name) || WHERE_IGNORED.test(name) || BESIDE_BUILD_FILE.has(name);

const isSurely = (folder: string): boolean =>
  ALWAYS.test(basename(folder)) ||
  (BY_MARKER.get(basename(folder)) ?? []).some((marker) => look(join(folder, marker)) !== undefined);

function isBesideBuildFile(folder: string): boolean {
  const buildFile = BESIDE_BUILD_FILE.get(basename(folder));
  try {
    return buildFile !== undefined && readdirSync(dirname(folder)).some((name) => buildFile.test(name));
  } catch {
    // The folder around it has gone this instant, or is locked.
    return false;
  }
}

export const isGeneratedIfIgnored = (folder: string): boolean =>
  isSurely(folder) || WHERE_IGNORED.test(basename(folder)) || isBesideBuildFile(folder);

/** The same, for one pass over many files, which looks at each folder once. */
export function generatedTest(): (folder: string) => boolean {
  const known = new Map<string, boolean>();
  return (folder) => {
    if (!known.has(folder)) known.set(folder, isGeneratedIfIgnored(folder));
    return known.get(folder) === true;
  };
}

const PATHS_AT_ONCE = 500;

async function generatedIn(git: Git, repository: string, folders: string[]): Promise<string[]> {
  const names = folders.map((folder) => relative(repository, folder));
  const [tracked, ignored] = await Promise.all([
    git.fields(repository, ["ls-files", "-z", "--", ...names.map((name) => `:(literal)${name}`)]),
    git.fields(repository, ["check-ignore", "--no-index", "-z", "--stdin"], {
      input: names.map((name) => `./${name}/\0`).join(""),
      accepts: (code) => code <= 1,
    }),
  ]);
  const holdsTracked = new Set(tracked.flatMap((name) => foldersAround(repository, join(repository, name, "_"))));
  const isIgnored = new Set(ignored.map((name) => join(repository, name, ".").replace(/\/$/, "")));
  return folders.filter((folder) => !holdsTracked.has(folder) && (isSurely(folder) || isIgnored.has(folder)));
}

/** Those of `folders`, which lie below `root`, that hold packages or build output and nothing that git tracks. */
export async function generatedAmong(git: Git, root: string, folders: readonly string[]): Promise<Set<string>> {
  const byRepository = new Map<string | undefined, string[]>();
  for (const folder of folders) {
    if (!isGeneratedIfIgnored(folder)) continue;
    const repository = [...foldersAround(root, folder), root].find(
      (above) => look(join(above, ".git")) && gitDirsOf(above),
    );
    const group = byRepository.get(repository) ?? [];
    group.push(folder);
    byRepository.set(repository, group);
  }
  const found = new Set<string>();
  for (const [repository, group] of byRepository) {
    for (let at = 0; at < group.length; at += PATHS_AT_ONCE) {
      const part = group.slice(at, at + PATHS_AT_ONCE);
      const answer = repository && (await generatedIn(git, repository, part).catch(() => undefined));
      for (const folder of answer || part.filter(isSurely)) found.add(folder);
    }
  }
  return found;
}
