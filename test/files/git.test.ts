import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Git } from "../../src/files/git.js";
import { folder, repository } from "../support/files.js";

const { PATH } = process.env;

test("git finds the person's settings by the environment that it was given", async () => {
  const [root, HOME] = [repository(), folder({ ".gitconfig": "[a]\nfile = 1\n" })];
  const git = new Git({ PATH, HOME, GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "a.variable", GIT_CONFIG_VALUE_0: "2" });
  expect(await git.text(root, ["config", "--get-regexp", "^a\\."])).toBe("a.file 1\na.variable 2");
});

test("that environment neither leads git to another repository nor switches hooks back on", async () => {
  const [root, other] = [repository(), repository()];
  const hooks = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "core.hooksPath", GIT_CONFIG_VALUE_0: "hooks" };
  const git = new Git({ PATH, GIT_DIR: join(other, ".git"), ...hooks });
  expect(await git.text(root, ["rev-parse", "--absolute-git-dir"])).toBe(join(root, ".git"));
  expect(await git.text(root, ["config", "core.hooksPath"])).toBe("/dev/null");
});

test.each([".git/config", ".git/included"])(
  "a filter that is added to %s a moment before does not run",
  async (file) => {
    const root = repository({ ".gitattributes": "* filter=spy\n", a: "a" });
    if (file !== ".git/config") appendFileSync(join(root, ".git/config"), "[include]\npath = included\n");
    const git = new Git({ PATH });
    await git.text(root, ["hash-object", "a"]);
    appendFileSync(join(root, file), '[filter "spy"]\nclean = touch ran\n');
    await git.text(root, ["hash-object", "a"]);
    expect(existsSync(join(root, "ran"))).toBe(false);
  },
);
