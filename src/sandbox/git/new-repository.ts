import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { look } from "../../files/disk.js";
import type { Git } from "../../files/git.js";
import { type RevertedChange, setAside } from "../guard.js";

/** The lines that `git init` writes, and a name and an address to commit under. */
const PLAIN_SETTING =
  /^\s*(\[(core|user|extensions)\]|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|objectformat|refstorage|name|email) = .*)?$/;

/** `git init` or `cargo init` may make the workspace a repository, but not one with hooks or settings of its choosing. */
export async function vetNewRepository(git: Git, root: string, keepIn: string): Promise<RevertedChange[]> {
  const dotGit = join(root, ".git");
  const remove = (path: string) => ({ path, keptAt: setAside(path, keepIn) });
  if (!look(dotGit)) return [];
  if (!look(dotGit)?.isDirectory() || !look(join(dotGit, "HEAD"))) return [remove(dotGit)];
  const isPlain: Record<string, (path: string) => boolean | undefined> = {
    config: (path) => look(path)?.isFile() && linesOf(path).every((line) => PLAIN_SETTING.test(line)),
    hooks: (path) => look(path)?.isDirectory() && readdirSync(path).every((name) => name.endsWith(".sample")),
    commondir: () => false,
  };
  try {
    const odd = Object.entries(isPlain).filter(([name, test]) => look(join(dotGit, name)) && !test(join(dotGit, name)));
    const reverted = odd.map(([name]) => remove(join(dotGit, name)));
    if (reverted.length > 0) await git.text(root, ["init", "--quiet", "--template="]);
    return reverted;
  } catch {
    // What cannot be inspected cannot stay.
    return [remove(dotGit)];
  }
}

const linesOf = (path: string): string[] => readFileSync(path, "utf8").split("\n");
