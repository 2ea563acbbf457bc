import { dirname } from "node:path";
import type { Folder, Trees } from "../files/folder.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { addedFoldersOf } from "../policy/home.js";
import { ByRules, type Scope, type ScopedAgent } from "../policy/scope.js";
import { SecretFiles, SecretReader } from "./files.js";
import { secretsOfDiff } from "./in-diffs.js";
import { holdsRedaction } from "./mark.js";
import { isConfigFile, isDotenv, isSecretFile, isSensitiveFile } from "./names.js";
import { Redactor } from "./redactor.js";
import { withoutSecretShapes } from "./shapes.js";
import { type Secret, secretsOfVariable, showsSecretVariable } from "./values.js";

type Variables = Record<string, string | undefined>;

/**
 * Of a kind in a tree. A rule may deny a whole folder of data, and keys and plain config come in thousands: keys are
 * known by their shape, and config is learned when it is read.
 */
const MOST_FILES: Partial<Record<Kind, number>> = { secret: 300, config: 300, ruled: 300 };

const BURST_MS = 50;

type Kind = "dotenv" | "secret" | "sensitive" | "config" | "ruled";

/** Why a file's secrets are kept from an agent. A rule for all files, such as its `reads`, is no reason. */
function kindOf({ policy }: Scope, path: string, mayBeRuled = true): Kind | undefined {
  const byName = isSecretFile(path) ? "secret" : isSensitiveFile(path) ? "sensitive" : isConfigFile(path) && "config";
  if (!byName && !mayBeRuled) return undefined;
  const { action, rule: { pattern } = { pattern: "" } } = policy.decide("read", path);
  if (byName === "secret") return action === "allow" ? undefined : isDotenv(path) ? "dotenv" : byName;
  if (action === "allow" && (isSensitiveFile(pattern) || isConfigFile(pattern))) return undefined;
  if (byName === "sensitive") return byName;
  const isRuled = action !== "allow" && /[^*/]/.test(pattern) && pattern !== "outside the workspace";
  return isRuled ? "ruled" : byName || undefined;
}

/** The other folders whose secrets are within an agent's reach: the main checkout, and the added ones. */
export function neighboursOf({ root, checkout, policy }: Scope): string[] {
  const git = gitDirsOf(checkout ?? root);
  const main = git && git.own !== git.common && git.common.endsWith("/.git") ? dirname(git.common) : [];
  return [checkout ?? [], main, addedFoldersOf(policy.layers)].flat();
}

/** The files of one tree that hold secrets for one set of rules. */
interface KeptFiles {
  byKind: Record<Kind, string[]>;
  /** How many of the tree's candidates have been sorted. */
  sorted: number;
  edition: number;
}

/** What is hidden from the agents that share one set of rules. A secret stays hidden after its file has changed. */
class KnownSecrets {
  readonly redactor = new Redactor();
  knowsHistory = false;
  roots: string[] | undefined;
  freshUntil = 0;
  activity = -1;
  readonly #learned = new WeakSet<object>();
  readonly #kept = new WeakMap<SecretFiles, KeptFiles>();

  constructor(private readonly reader: SecretReader) {}

  learn(source: object, secrets: () => Iterable<Secret>): void {
    if (this.#learned.has(source)) return;
    this.#learned.add(source);
    this.redactor.add(secrets());
  }

  learnFile(path: string, kind: Kind): void {
    const secrets = this.reader.secretsOf(path, kind === "config");
    if (secrets) this.learn(secrets, () => secrets);
  }

  learnFiles(files: SecretFiles, scope: Scope): KeptFiles {
    let kept = this.#kept.get(files);
    if (!kept) {
      kept = { byKind: { dotenv: [], secret: [], sensitive: [], config: [], ruled: [] }, sorted: 0, edition: -1 };
      this.#kept.set(files, kept);
    }
    if (kept.sorted < files.paths.length) {
      const mayBeRuled = scope.policy.layers.some(({ rules, limit }) => !limit && rules.length > 0);
      for (const path of files.paths.slice(kept.sorted)) {
        const kind = kindOf(scope, path, mayBeRuled);
        if (!kind || kept.byKind[kind].length === MOST_FILES[kind]) continue;
        kept.byKind[kind].push(path);
        this.learnFile(path, kind);
      }
      if (kept.sorted === 0) kept.edition = files.edition;
      kept.sorted = files.paths.length;
    }
    if (kept.edition !== files.edition) {
      kept.edition = files.edition;
      for (const [kind, paths] of Object.entries(kept.byKind)) {
        for (const path of paths) this.learnFile(path, kind as Kind);
      }
    } else if (!files.isWatched) for (const path of kept.byKind.dotenv) this.learnFile(path, "dotenv");
    return kept;
  }
}

/** Keeps keys and passwords out of what tools return. */
export class Secrets {
  readonly #files = new WeakMap<Folder, SecretFiles>();
  readonly #reader = new SecretReader();
  #committed: Promise<Map<string, Secret[]>> | undefined;
  readonly #views = new ByRules(() => new KnownSecrets(this.#reader));

  constructor(
    private readonly trees: Trees,
    private readonly git: Git,
    /** A number that changes whenever a command may have made a file. */
    private readonly activity: () => number,
  ) {}

  readonly holdsRedaction = holdsRedaction;

  /** For any text on its way to a model or the journal. `source` is the file that it was read from, if any. */
  redact(text: string, { scope }: ScopedAgent, env: Variables, source?: string): string | Promise<string> {
    const view = this.#views.of(scope);
    view.learn(env, () => Object.entries(env).flatMap(([name, value]) => secretsOfVariable(name, value ?? "")));
    // File tools come in bursts, and cannot have made a secret file themselves.
    if (!source || performance.now() > view.freshUntil || this.activity() !== view.activity)
      this.#learnTrees(view, scope);
    // It may be newer than the last search, or lie outside the workspace.
    const kind = source && kindOf(scope, source, false);
    if (kind === "sensitive" || kind === "config") view.learnFile(source as string, kind);
    view.redactor.add(secretsOfDiff(text, (name) => kindOf(scope, `${scope.root}/${name}`, false) !== undefined));
    const hide = () => withoutSecretShapes(view.redactor.redact(text));
    const redacted = hide();
    if (view.knowsHistory || !showsSecretVariable(redacted)) return redacted;
    return this.#learnHistory(view, scope).then(hide);
  }

  /**
   * For text that is still arriving: redacts whole `lines`, which follow `before`. It uses only those that are safe
   * to show without knowing what comes next.
   */
  async redactNext(before: string, lines: string, agent: ScopedAgent, env: Variables) {
    // This learns every secret that the lines give away.
    await this.redact(before + lines, agent, env);
    const { redactor } = this.#views.of(agent.scope);
    const used = Math.max(0, redactor.settledLength(before + lines) - before.length);
    const old = withoutSecretShapes(redactor.redact(before));
    const all = withoutSecretShapes(redactor.redact(before + lines.slice(0, used)));
    // They differ where a secret begins in `before` and ends after it.
    let same = 0;
    while (same < old.length && old[same] === all[same]) same++;
    return { redacted: all.slice(same), used };
  }

  /** Whether a secret file that existed at `time` is known. It searches if a search is due, which in a large tree is seldom. */
  hasSearchedSince(time: number, { scope }: ScopedAgent): boolean {
    const files = this.#filesOf(scope.root, scope);
    if (files.searchedAt < time) files.update(this.activity(), "whenWaitedFor");
    return files.searchedAt >= time;
  }

  /** The files that agents may read, and whose secrets commands must not. */
  sensitiveFiles(scope: Scope): string[] {
    return this.#learnTrees(this.#views.of(scope), scope, true).flatMap(({ byKind }) => byKind.sensitive);
  }

  /** For files outside the workspace that a command is about to be shown. */
  learnFiles(scope: Scope, paths: readonly string[]): void {
    for (const path of paths) this.#views.of(scope).learnFile(path, "secret");
  }

  #learnTrees(view: KnownSecrets, scope: Scope, whole = false): KeptFiles[] {
    view.freshUntil = performance.now() + BURST_MS;
    view.activity = this.activity();
    view.roots ??= [scope.root, ...neighboursOf(scope)];
    return view.roots.map((root) => {
      const files = this.#filesOf(root, scope);
      if (whole) files.searchWhole();
      files.update(this.activity());
      return view.learnFiles(files, scope);
    });
  }

  async #learnHistory(view: KnownSecrets, scope: Scope): Promise<void> {
    this.#committed ??= import("./history.js")
      .then(({ committedSecrets }) => committedSecrets(this.git, scope.checkout ?? scope.root))
      .catch(() => new Map());
    for (const [path, secrets] of await this.#committed) {
      if (kindOf(scope, path)) view.learn(secrets, () => secrets);
    }
    view.knowsHistory = true;
  }

  #filesOf(root: string, { retinueHome }: Scope): SecretFiles {
    const top = this.trees.of(root);
    let files = this.#files.get(top);
    if (!files) {
      files = new SecretFiles(top, this.trees.follow(root), retinueHome);
      this.#files.set(top, files);
    }
    return files;
  }
}
