import { basename, join } from "node:path";
import { readBlobs } from "../files/blobs.js";
import { type Git, gitDirsOf } from "../files/git.js";
import { MOST_SECRET_BYTES } from "./files.js";
import { isSecretFile, isSensitiveFile } from "./names.js";
import { type Secret, secretsOfFile } from "./values.js";

const MOST_COMMITS = 5000;

/** The secrets of the `.env` files in recent commits, by path: `git log -p` shows them long after they are gone. */
export async function committedSecrets(git: Git, root: string): Promise<Map<string, Secret[]>> {
  const secrets = new Map<string, Secret[]>();
  if (!gitDirsOf(root)) return secrets;
  const { stdout: input } = await git.run(root, ["rev-list", "--all", `--max-count=${MOST_COMMITS}`]);
  const compare = ["diff-tree", "--stdin", "-r", "-z", "--root", "--no-commit-id", "--no-renames"];
  const fields = await git.fields(root, [...compare, "--", ":(glob)**/*.env", ":(glob)**/.env*"], { input });
  const versions = fields.flatMap((field, index) => {
    const name = fields[index + 1] ?? "";
    return index % 2 === 0 && (isSecretFile(name) || isSensitiveFile(name))
      ? field
          .split(" ")
          .slice(2, 4)
          .map((id) => ({ id, name }))
      : [];
  });
  const blobs = await readBlobs(git, root, [...new Set(versions.map(({ id }) => id))]);
  for (const { id, name } of versions) {
    const text = blobs.get(id)?.toString("utf8", 0, MOST_SECRET_BYTES) ?? "";
    const path = join(root, name);
    secrets.set(path, [...(secrets.get(path) ?? []), ...secretsOfFile(basename(name), text)]);
  }
  return secrets;
}
