import { relative, resolve } from "node:path";
import { look } from "../files/disk.js";
import type { Folder } from "../files/folder.js";
import type { Git } from "../files/git.js";

/** The outermost git-ignored paths of a repository, relative to it. Those of folders end in a slash. */
export async function ignoredIn(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const query = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
  const listed = await git.fields(root, query, { env });
  // A folder that is listed with its contents is not ignored itself: all that it holds so far happens to be.
  return listed.filter((path, index) => !(path.endsWith("/") && listed[index + 1]?.startsWith(path)));
}

const MOST_QUESTIONS = 4;

/** What git says is ignored, asked once in a walk unless a running command outdates the answer. */
export class IgnoreCache {
  readonly #byRepository = new Map<string, { paths: Set<string> | undefined; askedAt: number; count: number }>();

  #glances = 0;

  constructor(private readonly git: Git) {}

  /** Whether git confirms that no rule fits any of `names`. Unlike `about`, it reads neither the index nor the tree. */
  async clears(repository: string, folder: Folder, names: string[]): Promise<boolean> {
    if (names.length === 0) return true;
    if (this.#byRepository.has(repository) || ++this.#glances > MOST_QUESTIONS) return false;
    const input = names.map((name) => `./${relative(repository, folder.prefix + name)}\0`).join("");
    const answer = this.git.run(repository, ["check-ignore", "--no-index", "-z", "--stdin"], {
      input,
      accepts: () => true,
    });
    return (await answer.catch(() => undefined))?.code === 1;
  }

  async about(repository: string, folder: Folder): Promise<Set<string> | undefined> {
    const last = this.#byRepository.get(repository);
    if (last && (last.count === MOST_QUESTIONS || (look(folder.path)?.ctimeMs ?? 0) <= last.askedAt)) return last.paths;
    const askedAt = Date.now();
    const ignored = await ignoredIn(this.git, repository).catch(() => undefined);
    const paths = ignored && new Set(ignored.map((path) => resolve(repository, path)));
    this.#byRepository.set(repository, { paths, askedAt, count: (last?.count ?? 0) + 1 });
    return paths;
  }
}
