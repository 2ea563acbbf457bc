import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { quoted } from "../../src/base/shell-quote.js";
import { execute, startUnconfined } from "../../src/exec/execute.js";
import { Pipes } from "../../src/exec/pipes.js";
import { bubblewrap } from "../../src/sandbox/bubblewrap.js";
import { Instance } from "../../src/sandbox/instance.js";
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

test("a sandbox that never comes up can be stopped, and no other gets the pipes that it may yet open", async () => {
  const pipes = new Pipes(folder());
  let line = "";
  const launch = (sent) => {
    line = sent;
    return { kill() {}, release() {} };
  };
  const instance = await Instance.start({ line: "", args: () => [] }, () => ({ launch }), pipes);
  const run = (streams) => instance.run({ script: "", ...streams }, () => {});
  expect((await execute(run, pipes, { timeoutMs: 1, outputBytes: 100 })).cutShort).toBe("timed_out");
  for (const pipe of await Promise.all([1, 2, 3, 4].map(() => pipes.input()))) {
    expect(line).not.toContain(pipe.path);
    pipe.finish();
  }
});

/** A back end by itself, with nothing to write but its temporary folder. */
function bare() {
  const [temp, pipes] = [folder(), new Pipes(folder())];
  const sandbox = bubblewrap(process.env).open(pipes);
  onTestFinished(() => sandbox.close());
  const confined = (launch, mounts = []) => sandbox.start({ mounts, temp, network: false, checkout: temp }, launch);
  const run = async (script, { cwd = "/", input, start = confined } = {}) => {
    const launch = { script, cwd, env: { PATH: process.env.PATH } };
    const bounds = { timeoutMs: 10_000, outputBytes: 1000, input };
    return (await execute((streams) => start({ ...launch, ...streams }), pipes, bounds)).output;
  };
  return { temp, confined, run };
}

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

  test.each([
    ["System V objects", ["ipcmk -Q", "ipcmk -M 100", "ipcmk -S 1"], "cat /proc/sysvipc/*"],
    ["a message queue", ["touch /dev/mqueue/left"], "ls /dev/mqueue"],
    ["a mode", ["chmod 500 /dev/shm", "chmod 0 /dev/pts/ptmx"], "stat -c %a /dev/shm /dev/pts/ptmx"],
    ["the terminals' mode", ["chmod 100 /dev/pts", "chmod 0 /dev/pts"], "ls /dev/pts"],
    ["a priority", ["renice -n 19 -g 0", "chrt -b -p 0 1"], "nice; chrt -p 0 | cut -d: -f2"],
    ["a choice of processors", ["taskset -p 1 1"], "nproc"],
  ])("hands on nothing of %s", async (_, lines, look) => {
    const { run } = bare();
    const before = await run(look);
    for (const line of lines) {
      expect(await run(`${line} >/dev/null; echo $?`), line).toBe("0\n");
      expect(await run(look), line).toBe(before);
    }
  });

  test("lets a command open its input by name", async () => {
    const { run } = bare();
    for (const start of [undefined, undefined, startUnconfined])
      expect(await run("cat /dev/stdin", { input: "text", start })).toBe("text");
  });

  test("starts where a link leads now", async () => {
    const { temp, run } = bare();
    writeFiles(temp, { "a/in-a": "", "b/in-b": "" });
    symlinkSync("a", join(temp, "link"));
    expect(await run("ls; ln -sfn b /tmp/link", { cwd: "/tmp/link" })).toBe("in-a\n");
    expect(await run("ls", { cwd: "/tmp/link" })).toBe("in-b\n");
  });

  test("does not take a signal that came while it was idle for the next command's", async () => {
    const { confined, run } = bare();
    let first = 0;
    const start = async (launch) => {
      const running = await confined(launch);
      [first] = running.processes();
      return running;
    };
    await run(":");
    await run(":", { start });
    expect(first).toBeGreaterThan(1);
    process.kill(first, "SIGTERM");
    expect(await run("sleep 600 &")).toContain("left running");
  });

  test("is not kept if a mount's file was replaced while it was being built", async () => {
    const [root, { confined, run }] = [folder({ file: "old", draft: "new" }), bare()];
    const mounts = [{ access: "read", path: join(root, "file") }];
    const start = (launch) => confined(launch, mounts);
    const disturbed = async (launch) => {
      const running = await start(launch);
      renameSync(join(root, "draft"), join(root, "file"));
      return running;
    };
    await run(":", { start: disturbed });
    expect(await run(`cat ${root}/file; echo " $(($$ <= 3))"`, { start })).toBe("new 1\n");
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
