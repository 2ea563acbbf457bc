import { isInside } from "../base/paths.js";
import { overlap } from "../files/locks.js";
import { isSameOwner, type Owner } from "../policy/scope.js";

interface HeldPaths {
  owner: Owner;
  paths: readonly string[];
  /** Parts of `paths` that it cannot write after all. */
  except: readonly string[];
}

const reaches = ({ paths, except }: HeldPaths, path: string): boolean =>
  paths.some((held) => overlap(held, path)) && !except.some((folder) => isInside(folder, path));

/** Who may write what. Paths are real and absolute, and need not exist. */
export class Ownership {
  readonly #owned = new Set<HeldPaths>();
  readonly #inUse = new Set<HeldPaths>();
  readonly #followers = new Set<Set<HeldPaths>>();
  readonly #listeners = new Set<() => void>();

  /** Takes all of `paths` and returns their release, unless another agent owns or is writing any of them. */
  tryClaim(owner: Owner, paths: readonly string[]): (() => void) | undefined {
    const isTaken = [...this.#owned, ...this.#inUse].some(
      (claim) => !isSameOwner(claim.owner, owner) && paths.some((path) => reaches(claim, path)),
    );
    if (isTaken) return undefined;
    const claim = { owner, paths, except: [] };
    for (const claims of this.#followers) claims.add(claim);
    return this.#hold(this.#owned, claim);
  }

  /** Collects the claims that are made from now until `stop` is called. */
  follow(): { made: Set<HeldPaths>; stop(): void } {
    const made = new Set<HeldPaths>();
    this.#followers.add(made);
    return { made, stop: () => void this.#followers.delete(made) };
  }

  holds(claim: HeldPaths): boolean {
    return this.#owned.has(claim);
  }

  /** Keeps others from claiming what a write or a command in progress can change. */
  use(owner: Owner, paths: readonly string[], except: readonly string[] = []): () => void {
    return this.#hold(this.#inUse, { owner, paths, except });
  }

  /** Hears whenever a claim that failed is worth trying again. */
  onRelease(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  ownerOf(path: string): Owner | undefined {
    return [...this.#owned].find(({ paths }) => paths.some((owned) => isInside(owned, path)))?.owner;
  }

  ownedByOthers(owner: Owner): string[] {
    return [...this.#owned].flatMap((claim) => (isSameOwner(claim.owner, owner) ? [] : claim.paths));
  }

  #hold(claims: Set<HeldPaths>, claim: HeldPaths): () => void {
    claims.add(claim);
    return () => {
      if (claims.delete(claim)) for (const listener of [...this.#listeners]) listener();
    };
  }
}
