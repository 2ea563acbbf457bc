// Builds write to a cache of the workspace's own. What the user has already downloaded is linked into it: the links
// lead to read-only places, so a command can use those packages and cannot change them.
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { quoted } from "../base/shell-quote.js";
import type { Environment } from "../config/settings.js";
import { look } from "../files/disk.js";
import type { Scope } from "../policy/scope.js";
import type { Mount } from "./backend.js";
import { textAt } from "./home.js";
import { existing, namesIn } from "./mounts.js";
import { pnpmStoreOf } from "./pnpm-store.js";

interface PackageStore {
  /** Its folder in the cache. */
  name: string;
  /** The user's own. */
  source(env: Environment, home: string, scope: Scope): string | undefined;
  /** It is brought up to date for commands that name the tool, or for every command in a project with this file. */
  tool: RegExp;
  projectFile?: string;
  /** Of those commands, the ones that are worth the wait. */
  seedsFor?: RegExp;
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
    seed: "whole bin config config.toml credentials credentials.toml; link registry/cache; copy registry/index; copy git/db",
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
    name: "pnpm",
    source: (env, _, scope) => pnpmStoreOf(env, scope),
    tool: /\b(pnpm|pnpx)\b/,
    seedsFor: /\bpnpx\b|\bpnpm\b[^|;&]* (i|install|add|update|up|remove|rm|dlx|create|fetch|dedupe|deploy)\b/,
    depth: 3,
    seed: `for path in "$from"/v*; do
        link "\${path##*/}/files"; copy "\${path##*/}/index"; cp -n "$path/index.db" "\${path##*/}"
      done`,
  },
  {
    name: "yarn",
    source: (env, home) => env.YARN_GLOBAL_FOLDER || join(home, ".yarn/berry"),
    tool: /\byarn\b/,
    depth: 1,
    seed: "link cache; copy metadata",
  },
  {
    name: "maven",
    source: (_, home) =>
      /<localRepository>\s*(\/[^<$]*?)\s*</.exec(
        textAt(join(home, ".m2/settings.xml")).replace(/<!--.*?-->/gs, ""),
      )?.[1] ?? join(home, ".m2/repository"),
    tool: /\bmvnw?\b/,
    depth: 2,
    seed: `link .; find . -type l \\( ! -name '*.jar' -o -path '*-SNAPSHOT/*' \\) -printf '%P\\0' >.rewritten
      xargs -0 rm -f <.rewritten; tar -C "$from" --null -T "$PWD/.rewritten" -cf - | tar -xf - --no-same-owner; rm .rewritten`,
  },
  {
    name: "gradle",
    source: (env, home) => env.GRADLE_USER_HOME || join(home, ".gradle"),
    tool: /\bgradlew?\b/,
    depth: 4,
    seed: `whole gradle.properties init.gradle init.gradle.kts init.d; link caches/modules-2/files-2.1
      for path in "$from"/caches/modules-2/metadata-*; do copy "\${path#"$from"/}"; done
      for path in "$from"/wrapper/dists/*/*/*; do [[ $path = *.lck ]] || whole "\${path#"$from"/}"; done`,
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
  const children =
    depth === 0 ? [] : namesIn(folder).filter((name) => !/^(_logs|daemon|\.tmp|src|build-cache-1)$/.test(name));
  return children.reduce((latest, name) => Math.max(latest, changedAt(join(folder, name), depth - 1)), stats.mtimeMs);
}

/** Runs a script in the sandbox, and says whether it ran to its end. */
type Confined = (script: string) => Promise<boolean>;

/** The user's stores that one command is likely to need. */
export interface Stores {
  /** What must be in sight. */
  sources: string[];
  mounts: Mount[];
  env: Environment;
  toSeed: { store: PackageStore; from: string; seenAt: string }[];
}

export class Cache {
  readonly folder: string;
  #seeding: Promise<unknown> = Promise.resolve();

  constructor(folder: string) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.folder = realpathSync(folder);
  }

  /** What sends tools here. Java's options are added to the user's own. */
  variablesWith(env: Environment): Environment {
    const at = (name: string) => `${this.folder}/${name}`;
    return {
      npm_config_cache: at("npm"),
      NPM_CONFIG_CACHE: undefined,
      npm_config_update_notifier: "false",
      YARN_GLOBAL_FOLDER: at("yarn"),
      CARGO_HOME: at("cargo"),
      GOPATH: at("go"),
      GOMODCACHE: at("go-mod"),
      GOCACHE: at("go-build"),
      UV_CACHE_DIR: at("uv"),
      UV_LINK_MODE: "copy",
      PIP_CACHE_DIR: at("pip"),
      MAVEN_OPTS: `${env.MAVEN_OPTS ?? ""} -Dmaven.repo.local=${at("maven")}`.trim(),
      MAVEN_USER_HOME: at("maven-wrapper"),
      GRADLE_USER_HOME: at("gradle"),
      // A daemon would end with its command.
      GRADLE_OPTS: `${env.GRADLE_OPTS ?? ""} -Dorg.gradle.daemon=false`.trim(),
      CCACHE_DIR: at("ccache"),
      XDG_CACHE_HOME: at("xdg"),
      XDG_STATE_HOME: at("xdg-state"),
    };
  }

  /** `canRedirect` says that the back end can put one folder in another's place. */
  storesFor(command: string, env: Environment, scope: Scope, canRedirect: boolean): Stores {
    const { root, cwd, home } = scope;
    const isIn = (file?: string) => file && (look(`${cwd}/${file}`) || (cwd !== root && look(`${root}/${file}`)));
    const stores: Stores = { sources: [], mounts: [], env: {}, toSeed: [] };
    for (const store of STORES) {
      const source = (store.tool.test(command) || isIn(store.projectFile)) && store.source(env, home, scope);
      const from = source && existing(source)?.path;
      if (!from) continue;
      let seenAt = from;
      stores.sources.push(source);
      if (store.name === "pnpm") {
        // Outside the cache, where no command can put a link in their place.
        const [own, person] = [`${this.folder}.pnpm`, `${this.folder}.pnpm-of-user`];
        for (const folder of [own, person]) mkdirSync(folder, { recursive: true });
        stores.mounts.push({ access: "write", path: own });
        if (canRedirect) {
          stores.mounts.push(
            { access: "replaced", path: person, by: from },
            { access: "redirected", path: from, to: own },
          );
          seenAt = person;
        }
        for (const prefix of ["npm_config", "pnpm_config"]) {
          stores.env[`${prefix}_store_dir`] = canRedirect ? source : own;
          stores.env[`${prefix}_package_import_method`] = "copy";
        }
      }
      if (store.seedsFor?.test(command) !== false) stores.toSeed.push({ store, from, seenAt });
    }
    return stores;
  }

  /** Links in what is new. That is done inside the sandbox, since commands may have left links of their own here. */
  async seed({ toSeed }: Stores, run: Confined): Promise<void> {
    for (const { store, from, seenAt } of toSeed) {
      const file = `${this.folder}.${store.name}.seeded`;
      const stamp = `${from} ${store.seed.length} ${changedAt(from, store.depth)}`;
      const isFresh = () => existing(file) && readFileSync(file, "utf8") === stamp;
      if (isFresh()) continue;
      const into = quoted(store.name === "pnpm" ? `${this.folder}.pnpm` : join(this.folder, store.name));
      const script = `${HELPERS}\nfrom=${quoted(seenAt)}; mkdir -p ${into} && cd ${into} && { ${store.seed}; }`;
      const seeded = this.#seeding.then(async () => {
        if (!isFresh() && (await run(script))) writeFileSync(file, stamp);
      });
      this.#seeding = seeded.catch(() => {});
      await seeded;
    }
  }
}
