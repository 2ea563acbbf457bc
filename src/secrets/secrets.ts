import type { Folder, Trees } from "../files/folder.js";
import type { Git } from "../files/git.js";
import { ByRules, type Scope, type ScopedAgent } from "../policy/scope.js";
import { isKeptFrom, isSecretFile, SecretFiles } from "./files.js";
import { holdsRedaction, Redactor, withoutPrivateKeys } from "./redactor.js";
import { type Secret, secretsOfVariable, showsSecretVariable } from "./values.js";

type Variables = Record<string, string | undefined>;

const MOST_FILES = 300;

/** A rule may deny a whole folder of data, and each of these files is looked at for every result. */
const likeliest = (paths: string[]): string[] =>
  [...paths.filter(isSecretFile), ...paths.filter((path) => !isSecretFile(path))].slice(0, MOST_FILES);

/** What is hidden from the agents that share one set of rules. A secret stays hidden after its file has changed. */
class KnownSecrets {
  readonly redactor = new Redactor();
  knowsHistory = false;
  readonly #learned = new WeakSet<object>();
  readonly #kept = new WeakMap<readonly string[], string[]>();

  learn(source: object, secrets: () => Iterable<Secret>): void {
    if (this.#learned.has(source)) return;
    this.#learned.add(source);
    this.redactor.add(secrets());
  }

  learnFiles(files: SecretFiles, activity: number, isKept: (path: string) => boolean): void {
    const candidates = files.candidates(activity);
    const kept = this.#kept.get(candidates) ?? likeliest(candidates.filter(isKept));
    this.#kept.set(candidates, kept);
    for (const path of kept) {
      const secrets = files.secretsOf(path);
      if (secrets) this.learn(secrets, () => secrets);
    }
  }
}

/** Keeps known keys and passwords out of what tools return. */
export class Secrets {
  readonly #files = new WeakMap<Folder, SecretFiles>();
  #committed: Promise<Map<string, Secret[]>> | undefined;
  readonly #views = new ByRules(() => new KnownSecrets());

  constructor(
    private readonly trees: Trees,
    private readonly git: Git,
    /** A number that changes whenever a command may have made a file. */
    private readonly activity: () => number,
  ) {}

  readonly holdsRedaction = holdsRedaction;

  redact(text: string, { scope }: ScopedAgent, env: Variables): string | Promise<string> {
    const view = this.#views.of(scope);
    view.learn(env, () => Object.entries(env).flatMap(([name, value]) => secretsOfVariable(name, value ?? "")));
    view.learnFiles(this.#filesOf(scope.root, scope), this.activity(), (path) => isKeptFrom(scope, path));
    // A worktree holds no secrets, but shares its history with the checkout that does.
    if (scope.checkout) view.learnFiles(this.#filesOf(scope.checkout, scope), this.activity(), isSecretFile);
    const redacted = withoutPrivateKeys(view.redactor.redact(text));
    if (view.knowsHistory || !showsSecretVariable(redacted)) return redacted;
    return this.#learnHistory(view, scope).then(() => view.redactor.redact(redacted));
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
    const old = withoutPrivateKeys(redactor.redact(before));
    const all = withoutPrivateKeys(redactor.redact(before + lines.slice(0, used)));
    // They differ where a secret begins in `before` and ends after it.
    let same = 0;
    while (same < old.length && old[same] === all[same]) same++;
    return { redacted: all.slice(same), used };
  }

  /** Whether a secret file that existed at `time` is known. It searches if a search is due, which in a large tree is seldom. */
  hasSearchedSince(time: number, { scope }: ScopedAgent): boolean {
    const files = this.#filesOf(scope.root, scope);
    if (files.searchedAt < time) files.candidates(this.activity());
    return files.searchedAt >= time;
  }

  async #learnHistory(view: KnownSecrets, scope: Scope): Promise<void> {
    this.#committed ??= import("./history.js")
      .then(({ committedSecrets }) => committedSecrets(this.git, scope.checkout ?? scope.root))
      .catch(() => new Map());
    for (const [path, secrets] of await this.#committed) {
      if (scope.checkout || isKeptFrom(scope, path)) view.learn(secrets, () => secrets);
    }
    view.knowsHistory = true;
  }

  #filesOf(root: string, { retinueHome }: Scope): SecretFiles {
    const top = this.trees.of(root);
    const files = this.#files.get(top) ?? new SecretFiles(top, retinueHome);
    this.#files.set(top, files);
    return files;
  }
}
