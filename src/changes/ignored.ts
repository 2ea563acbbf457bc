import { relative, resolve } from "node:path";
import { isInside } from "../base/paths.js";
import { look } from "../files/disk.js";
import type { Git } from "../files/git.js";

/** The outermost git-ignored paths of a repository, relative to it. Those of folders end in a slash. */
export async function ignoredIn(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const query = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
  const listed = await git.fields(root, query, { env });
  // A folder that is listed with its contents is not ignored itself: all that it holds so far happens to be.
  return listed.filter((path, index) => !(path.endsWith("/") && listed[index + 1]?.startsWith(path)));
}

/**
 * The outermost git-ignored folders of these repositories, as absolute paths. Git's answer costs a walk of the tree,
 * so an earlier one stands unless a folder that has been `added` since may be ignored.
 */
export async function ignoredFoldersOf(
  git: Git,
  repositories: string[],
  earlier?: { folders: string[]; added: string[] },
): Promise<string[]> {
  if (earlier) {
    const folders = earlier.folders.filter((folder) => look(folder)?.isDirectory());
    const added = earlier.added.filter((path) => !folders.some((folder) => isInside(folder, path)));
    const mayIgnore = async (repository: string) => {
      const names = added.flatMap((path) => (isInside(repository, path) ? `./${relative(repository, path)}/\0` : []));
      const options = { input: names.join(""), accepts: () => true };
      return (
        names.length > 0 &&
        (await git.run(repository, ["check-ignore", "--no-index", "-z", "--stdin"], options)).code !== 1
      );
    };
    if (!(await Promise.all(repositories.map((each) => mayIgnore(each).catch(() => true)))).includes(true))
      return folders;
  }
  const foldersIn = async (repository: string) =>
    (await ignoredIn(git, repository).catch(() => [])).flatMap((name) =>
      name.endsWith("/") ? resolve(repository, name) : [],
    );
  return (await Promise.all(repositories.map(foldersIn))).flat();
}

export const isIgnored = (git: Git, root: string, path: string): Promise<boolean> =>
  git.run(root, ["check-ignore", "--quiet", "--", path]).then(
    () => true,
    () => false,
  );
