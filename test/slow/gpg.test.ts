import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { project } from "../sandbox/rig.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";

/** A person with two keys, who signs every commit. `settings` gives more of their git config, from the keys' ids. */
async function signer(settings) {
  const home = folder({ ".gnupg/gpg.conf": "" });
  chmodSync(join(home, ".gnupg"), 0o700);
  const root = repository({ "a.txt": "a" });
  const env = { PATH: process.env.PATH, HOME: home };
  const outside = (line) =>
    execFileSync("sh", ["-c", line], { cwd: root, env, encoding: "utf8", stdio: "pipe" }).trim();
  onTestFinished(() => void outside("gpgconf --kill all"));
  outside("git config user.name Tést && git config user.email test@example.invalid");
  const keys = ["Tést <test@example.invalid>", "Release <release@example.invalid>"].map((name) => {
    const made = outside(`gpg --batch --status-fd 1 --passphrase '' --quick-generate-key '${name}' ed25519 sign`);
    return /KEY_CREATED \w (\w+)/.exec(made)[1];
  });
  // The first signature has to start the agent.
  outside("gpgconf --kill all");
  writeFiles(home, { ".gitconfig": `[commit]\ngpgsign = true\n${settings(keys)}` });
  return { ...(await project(root, { home })), keys, outside };
}

const withGpg = test.skipIf(!has("bwrap", "gpg", "gpg-agent"));

withGpg("commits, rebases and tags are signed with the committer's key, which commands cannot read", async () => {
  const { sh, keys, outside } = await signer(() => "");
  const line = "echo b > a.txt && git commit -qam Signéd && git rebase -qf HEAD~ && git tag -s v1 -m One";
  expect((await sh(line)).text).toMatch(/^\[Exit code 0/);
  expect(outside("git log -1 --format='%G? %GF %s' && git verify-tag v1")).toBe(`G ${keys[0]} Signéd`);
  const { text } = await sh("git commit -q --allow-empty -m Two; gpg --list-secret-keys");
  expect(text).not.toContain(keys[0]);
  expect(text).toMatch(/withholds the person's GPG keyring.*outside_sandbox/);
});

withGpg("the key in git's settings is used, and another is refused rather than swapped", async () => {
  const { sh, keys, outside } = await signer((keys) => `[user]\nsigningkey = ${keys[1]}`);
  await sh("git commit -q --allow-empty -m One");
  expect(outside("git log -1 --format='%G? %GF'")).toBe(`G ${keys[1]}`);
  expect((await sh(`git commit -q --allow-empty -m Two -S${keys[0]}`)).text).toMatch(
    /Exit code 128.*only with the key.*outside_sandbox/s,
  );
  expect(outside("git log -1 --format=%s")).toBe("One");
});

withGpg("a good signature does not pass for an unknown one", async () => {
  const { sh, outside } = await signer(() => "");
  outside("git commit -q --allow-empty -m One && git tag -s v1 -m One");
  expect((await sh("git log -1 --format=%G?")).text).toMatch(/^G\n/);
  expect((await sh("git log -1 --show-signature")).text).toContain("Good signature");
  expect((await sh("git verify-commit HEAD && git tag -v v1")).text).toMatch(/Good signature.*Exit code 0/s);
  expect((await sh("git commit -q --allow-empty -m Two && git log -1 --format=%G?")).text).toMatch(/^G\n/);
});
