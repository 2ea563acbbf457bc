// What commands see of the home folder without asking.
import { basename, delimiter, dirname, join, relative, resolve } from "node:path";
import { isInside } from "../base/paths.js";
import { literalPattern } from "./path-rules.js";
import { DEFAULTS } from "./rulebook.js";
import type { Layer, Place } from "./rules.js";
import { wordList } from "./shell/words.js";

/** Toolchains, package caches, their settings, and the scripts of skills and hooks, relative to the home folder. */
const TOOL_PATHS = wordList(
  ".cargo .rustup .nvm .volta .fnm .bun .deno .asdf .pyenv .rbenv .rvm .goenv .jenv .jdks .sdkman .ghcup .opam .dotnet " +
    ".nix-profile .tool-versions bin sdk go/pkg go/bin .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv " +
    ".local/share/pnpm .local/share/fnm .local/share/mise .local/share/gem .local/share/virtualenvs .config/mise " +
    ".virtualenvs .conda .npm .yarn .pnpm-store .m2 .gradle .gem .nuget/packages .cache Library/Caches Library/pnpm " +
    ".config/go .config/pip .config/uv .config/pnpm .npmrc .pip .yarnrc .yarnrc.yml .gitconfig .config/git " +
    ".claude/skills .claude/plugins .claude/hooks .codex/skills .agents/skills",
);

/** Variables that name the folder of a toolchain or of its packages. */
const TOOL_VARIABLE =
  /^((JAVA|CARGO|RUSTUP|PNPM|VOLTA|MAVEN|GRADLE|GRADLE_USER|ANDROID|GEM|XDG_CACHE)_HOME|(PYENV|RBENV|DOTNET)_ROOT|GO(ROOT|MODCACHE)|NVM_DIR|VIRTUAL_ENV|CONDA_PREFIX|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|GIT_CONFIG_GLOBAL)$/;

/** They hold much besides programs. */
const MIXED = /^(\.local|\.config|go|Library|Documents|Desktop|Downloads)$/;

/** A folder of programs needs what was installed beside it. */
function toolchainOf(programs: string, home: string): string {
  const [top = ""] = relative(home, programs).split("/");
  if (top.startsWith(".") && !MIXED.test(top)) return join(home, top);
  const parent = dirname(programs);
  const isOwnFolder = parent !== home && !MIXED.test(relative(home, parent));
  return isOwnFolder && /^(\.?bin|sbin|shims)$/.test(basename(programs)) ? parent : programs;
}

/** The toolchains that the environment names in the home folder, beyond the usual ones. */
export function toolchainLayers(env: Record<string, string | undefined>, home: string): Layer[] {
  const inHome = (paths: string[]) =>
    paths.flatMap((path) => (path.startsWith(`${home}/`) ? resolve(path) : [])).filter((path) => path !== home);
  const named = [
    ...inHome((env.PATH ?? "").split(delimiter)).map((programs) => toolchainOf(programs, home)),
    ...inHome(Object.keys(env).flatMap((name) => (TOOL_VARIABLE.test(name) && env[name]) || [])),
  ];
  const toolchains = named.filter((path) => !TOOL_PATHS.some((usual) => isInside(join(home, usual), path)));
  return toolchains.length > 0 ? [{ source: "the PATH", rules: [], toolchains }] : [];
}

/** Started in the home folder, or above it, agents would have all of the person's files. That is seldom meant. */
export function wholeHomeLayers({ root, home }: Place): Layer[] {
  // A project may keep a home folder of its own, as build jobs do.
  if (root !== home && !(/^\/(home|Users)?$/.test(root) && isInside(root, home))) return [];
  const reason =
    `The workspace, ${root}, takes in the whole home folder. ` +
    "Start Retinue in a project's folder or, if this is meant, give --sandbox workspace-write.";
  const keys = ["bash", "write_file", "edit_file"];
  return [{ source: DEFAULTS, rules: keys.map((key) => ({ key, pattern: "*", action: "ask", reason })) }];
}

export const toolPathsOf = (layers: readonly Layer[], home: string): string[] => [
  ...TOOL_PATHS.map((path) => join(home, path)),
  ...layers.flatMap(({ toolchains = [] }) => toolchains),
];

/** Lets agents work in further folders, given by their real paths. Secrets and protected paths there stay so. */
export function addedFolderLayer(added: string[]): Layer {
  const rules = added.flatMap((folder) =>
    ["read", "edit"].map((key) => ({ key, pattern: literalPattern(folder), action: "allow" as const })),
  );
  return { source: "add_dirs", rules, liftsDefaults: true, added };
}

export const addedFoldersOf = (layers: readonly Layer[]): string[] => layers.flatMap(({ added = [] }) => added);
