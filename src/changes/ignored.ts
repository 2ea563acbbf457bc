import type { Git } from "../files/git.js";

/** The outermost git-ignored paths of a repository, relative to it. Those of folders end in a slash. */
export async function ignoredIn(git: Git, root: string, env?: Record<string, string>): Promise<string[]> {
  const query = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
  const listed = await git.fields(root, query, { env });
  // A folder that is listed with its contents is not ignored itself: all that it holds so far happens to be.
  return listed.filter((path, index) => !(path.endsWith("/") && listed[index + 1]?.startsWith(path)));
}

export const isIgnored = (git: Git, root: string, path: string): Promise<boolean> =>
  git.run(root, ["check-ignore", "--quiet", "--", path]).then(
    () => true,
    () => false,
  );
