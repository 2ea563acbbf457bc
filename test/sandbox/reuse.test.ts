import { mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { quoted } from "../../src/base/shell-quote.js";
import { Launcher } from "../../src/sandbox/launcher.js";
import { closeShells } from "../../src/sandbox/shells.js";
import { folder, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { processesWith, project, read, shorten } from "./rig.js";

shorten({ graceMs: 100 });

async function start(files = {}, options = {}) {
  const rig = await project(repository({ "src/a.txt": "a", ...files }), options);
  // Every line may write, so all have the same view.
  const sh = (line, more) => rig.sh(`:; ${line}`, more);
  const printed = async (line, more) => (await sh(line, more)).text.split("\n[")[0];
  /** Process ids start over in a new sandbox. */
  const isNew = async () => Number(await printed("echo $$")) <= 3;
  return { ...rig, sh, printed, isNew };
}

test.skipIf(process.platform !== "linux")("a launcher hands on no descriptor that it inherited", async () => {
  const root = folder();
  const launcher = new Launcher(["bash", "-c", 'exec 200</; exec "$@"', "wrapper"]);
  launcher.launch(`ls /proc/self/fd >${root}/open`, () => {});
  await launcher.close();
  expect(read(root, "open")).toBe("0\n1\n2\n3\n");
});

describe.skipIf(!has("bwrap", "dash"))("a sandbox that serves another command", () => {
  test("gives each its own output, exit code and shell", async () => {
    const { sh, printed, isNew } = await start();
    expect(await isNew()).toBe(true);
    const first = await sh("export MARK=1; umask 077; cd src; echo one; echo two > /dev/stderr; exit 7");
    expect(first).toMatchObject({ exitCode: 7, text: expect.stringMatching(/^one\ntwo\n/) });
    expect(await printed('echo "${MARK-none}" *; ls /proc/self/fd | xargs; cat')).toBe("none src\n0 1 2 3");
    expect(await printed("umask")).not.toBe("0077");
    expect(await isNew()).toBe(false);
  });

  test("passes any text on to bash as it is", async () => {
    const { root, sh } = await start();
    const awkward = fc.constantFrom(..."'\"\\\n\r$`;)#\u0081\u0088\u00c1é漢");
    const texts = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "grapheme", maxLength: 1 })) });
    const property = fc.asyncProperty(texts, async (text) => {
      await sh(`printf %s ${quoted(text)} > out`);
      expect(read(root, "out")).toBe(text);
    });
    await fc.assert(property, { seed: 5, numRuns: 40 });
  });

  test("keeps its first process and /dev out of a command's reach", async () => {
    const { sh, isNew } = await start();
    for (const line of ["cat /proc/1/environ", ": > /proc/1/fd/0", ": <> /proc/1/mem", "rm /dev/stdout"])
      expect((await sh(line)).exitCode, line).toBe(1);
    expect(await isNew()).toBe(false);
  });

  test.each([
    ["a process", "sleep 600 &", "cat /proc/[0-9]*/comm | grep -c sleep", "0"],
    ["a file in /var/tmp", "echo > /var/tmp/left", "test -e /var/tmp/left; echo $?", "1"],
    ["a file in /dev/shm", "echo > /dev/shm/left", "test -e /dev/shm/left; echo $?", "1"],
    ["a limit", "prlimit --pid 1 --nofile=77", "test $(ulimit -n) = 77; echo $?", "1"],
    ["a signal to its whole group", "trap 'kill 0' EXIT", "echo next", "next"],
  ])("hands on nothing of %s", async (_, leave, look, expected) => {
    const { sh, printed } = await start();
    await sh(leave);
    expect(await printed(look)).toBe(expected);
  });

  test("still masks a secret file that the person has saved anew, twice", async () => {
    const { root, printed } = await start({ ".env": "DB_PASS=plum42\n" });
    const save = () => {
      writeFiles(root, { draft: "DB_PASS=plum42\n" });
      renameSync(join(root, "draft"), join(root, ".env"));
    };
    expect(await printed("grep -c plum .env")).toBe("0");
    save();
    save();
    expect(await printed("grep -c plum .env")).toBe("0");
  });

  test("still protects a folder that the person has made anew", async () => {
    const { root, sh } = await start({ ".claude/settings.json": "{}" });
    await sh("true");
    rmSync(join(root, ".claude"), { recursive: true });
    writeFiles(root, { ".claude/settings.json": "{}" });
    await sh('cd .claude && echo 1 > "$PWD/settings.json"');
    expect(read(root, ".claude/settings.json")).toBe("{}");
  });

  test("starts in a folder that has been made anew", async () => {
    const { root, sh } = await start();
    await sh("true", { workdir: "src" });
    rmSync(join(root, "src"), { recursive: true });
    mkdirSync(join(root, "src"));
    await sh("echo b > b.txt", { workdir: "src" });
    expect(read(root, "src/b.txt")).toBe("b\n");
  });

  test("is not kept where the environment could load a command's code into it", async () => {
    const { isNew } = await start({}, { env: { LD_LIBRARY_PATH: "." } });
    expect([await isNew(), await isNew()]).toEqual([true, true]);
  });

  test("ends with its agent", async () => {
    const { root, lead, sh } = await start();
    await sh("true");
    expect(processesWith(root)).not.toEqual([]);
    await closeShells(lead.owner);
    expect(processesWith(root)).toEqual([]);
  });
});
