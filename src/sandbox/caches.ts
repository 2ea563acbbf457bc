// Builds write to a cache of the workspace's own. What the user has already downloaded is linked into it: the links
// lead to read-only places, so a command can use those packages and cannot change them.
import { mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Environment } from "../config/settings.js";
import { quoted } from "../exec/quote.js";
import type { Place } from "../policy/rules.js";
import { existing } from "./mounts.js";

interface PackageStore {
  /** Its folder in the cache. */
  name: string;
  /** The user's own. */
  source(env: Environment, home: string): string;
  /** It is brought up to date for commands that name the tool, or for every command in a project with this file. */
  tool: RegExp;
  projectFile?: string;
  /** A new download changes a folder at most this deep. */
  depth: number;
  /** Run in the store, with `$from` set. Files that the tool rewrites in place are copied rather than linked. */
  seed: string;
}

const HELPERS = `
  link() { find -L "$1" -type l -exec rm {} +; [ -d "$from/$1" ] && mkdir -p "$1" && cp -Rsn "$from/$1/." "$1"; }
  copy() { [ -d "$from/$1" ] && mkdir -p "$1" && tar -C "$from/$1" -cf - . | tar -C "$1" -xf - --keep-newer-files --no-same-owner; }
  whole() { for name; do [ -e "$from/$name" ] && [ ! -e "$name" ] && mkdir -p "$(dirname "$name")" && ln -s "$from/$name" "$name"; done; }`;

const cacheHome = (env: Environment, home: string) => env.XDG_CACHE_HOME || join(home, ".cache");

const STORES: PackageStore[] = [
  {
    name: "npm",
    source: (env, home) => env.npm_config_cache || env.NPM_CONFIG_CACHE || join(home, ".npm"),
    tool: /\bnpx\b|\bnpm\b[^|;&]* (i|ci|install|clean-install|add|update|exec|x|create|init|view|cache)\b/,
    depth: 2,
    seed: "link _cacache/content-v2; copy _cacache/index-v5",
  },
  {
    name: "cargo",
    source: (env, home) => env.CARGO_HOME || join(home, ".cargo"),
    tool: /\b(cargo|maturin)\b/,
    projectFile: "Cargo.toml",
    depth: 3,
    seed: "whole bin config config.toml; link registry/cache; copy registry/index; copy git/db",
  },
  {
    name: "go-mod",
    source: (env, home) => env.GOMODCACHE || join(env.GOPATH?.split(delimiter)[0] || join(home, "go"), "pkg/mod"),
    tool: /\bgo\b/,
    projectFile: "go.mod",
    depth: 2,
    seed: "link cache/download; find cache/download -type l \\( -name '*.lock' -o -name list -o -name latest \\) -delete",
  },
  {
    name: "uv",
    source: (env, home) => env.UV_CACHE_DIR || join(cacheHome(env, home), "uv"),
    tool: /\buvx?\b/,
    projectFile: "uv.lock",
    depth: 1,
    seed: `for path in "$from"/archive-*; do link "\${path##*/}"; done
      for path in "$from"/wheels-* "$from"/simple-* "$from"/flat-index-* "$from"/sdists-*; do copy "\${path##*/}"; done`,
  },
  {
    // Browsers, models and environments that tools only read once they are there.
    name: "xdg",
    source: cacheHome,
    tool: /^/,
    depth: 0,
    seed: "whole ms-playwright Cypress electron node/corepack node-gyp prisma pypoetry/virtualenvs huggingface/hub torch",
  },
];

/** When `folder` or one within `depth` of it last changed. */
function changedAt(folder: string, depth: number): number {
  const stats = existing(folder)?.stats;
  if (!stats?.isDirectory()) return 0;
  const children = depth === 0 ? [] : readdirSync(folder).filter((name) => name !== "_logs");
  return children.reduce((latest, name) => Math.max(latest, changedAt(join(folder, name), depth - 1)), stats.mtimeMs);
}

/** Runs a script in the sandbox, and says whether it ran to its end. */
type Confined = (script: string) => Promise<boolean>;

export class Cache {
  readonly folder: string;
  readonly variables: Environment;
  #seeding: Promise<unknown> = Promise.resolve();

  constructor(folder: string) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.folder = realpathSync(folder);
    const at = (name: string) => join(this.folder, name);
    this.variables = {
      npm_config_cache: at("npm"),
      NPM_CONFIG_CACHE: undefined,
      npm_config_update_notifier: "false",
      CARGO_HOME: at("cargo"),
      GOMODCACHE: at("go-mod"),
      GOCACHE: at("go-build"),
      UV_CACHE_DIR: at("uv"),
      UV_LINK_MODE: "copy",
      PIP_CACHE_DIR: at("pip"),
      CCACHE_DIR: at("ccache"),
      XDG_CACHE_HOME: at("xdg"),
    };
  }

  /** The user's stores that a command is likely to need. */
  storesFor(command: string, env: Environment, { root, cwd, home }: Place): { store: PackageStore; from: string }[] {
    const isIn = (file?: string) => file && (existing(join(cwd, file)) || existing(join(root, file)));
    return STORES.flatMap((store) => {
      const from = (store.tool.test(command) || isIn(store.projectFile)) && existing(store.source(env, home))?.path;
      return from ? [{ store, from }] : [];
    });
  }

  /** Links in what is new. That is done inside the sandbox, since commands may have left links of their own here. */
  async seed(stores: { store: PackageStore; from: string }[], run: Confined): Promise<void> {
    for (const { store, from } of stores) {
      const file = `${this.folder}.${store.name}.seeded`;
      const stamp = `${from} ${changedAt(from, store.depth)}`;
      const isFresh = () => existing(file) && readFileSync(file, "utf8") === stamp;
      if (isFresh()) continue;
      const into = quoted(join(this.folder, store.name));
      const script = `${HELPERS}\nfrom=${quoted(from)}; mkdir -p ${into} && cd ${into} && { ${store.seed}; }`;
      const seeded = this.#seeding.then(async () => {
        if (!isFresh() && (await run(script))) writeFileSync(file, stamp);
      });
      this.#seeding = seeded.catch(() => {});
      await seeded;
    }
  }
}
