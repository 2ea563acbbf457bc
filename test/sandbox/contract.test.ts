import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { bubblewrap } from "../../src/sandbox/bubblewrap.js";
import { sandboxRuntime } from "../../src/sandbox/sandbox-runtime.js";
import { Shell } from "../../src/sandbox/shell.js";
import { tryBackend } from "../../src/sandbox/trial.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { listening, processesWith, project, read, shorten, stubborn } from "./rig.js";

shorten({ graceMs: 100 });

const BACKENDS = [bubblewrap(process.env), bubblewrap(process.env).fallback.fallback, sandboxRuntime];

describe.skipIf(!has("bwrap", "rg", "socat")).each(BACKENDS)("$name, localhost of the $localhost", (backend) => {
  const run = (caller, command, { signal, ...grants } = {}) =>
    new Shell(caller).run({
      backend,
      script: command,
      grants,
      bounds: { timeoutMs: 50_000, outputBytes: 10_000, signal },
    });

  test("passes its trial", async () => {
    expect(await tryBackend(backend, process.env)).toEqual({ backend });
  });

  test("a command writes the workspace and its temporary folder, and nothing else", async () => {
    const { root, home, lead } = await project(repository({ ".retinue/config.toml": "" }));
    const result = await run(
      lead,
      `echo a > made.txt; echo b > "$TMPDIR/b" && cat "$TMPDIR/b"
       echo c > .retinue/config.toml; echo d > .git/hooks/pre-commit; echo e > ~/notes.txt; exit 7`,
    );
    expect(result).toMatchObject({ exitCode: 7, changed: ["made.txt"], notes: [{ isRefusal: true }] });
    expect(result.output).toMatch(/^b\n/);
    expect(readdirSync(root).sort()).toEqual([".git", ".retinue", "made.txt"]);
    expect(read(root, ".retinue/config.toml")).toBe("");
    expect([join(root, ".git/hooks/pre-commit"), join(home, "notes.txt")].filter(existsSync)).toEqual([]);
  });

  test("a read-only agent reads and cannot write", async () => {
    const { root, agent } = await project(folder({ "a.txt": "text\n" }));
    const result = await run(agent({ readOnly: true }), "cat a.txt; echo x > out.txt");
    expect(result).toMatchObject({ exitCode: 1, output: expect.stringMatching(/^text\n/) });
    expect(readdirSync(root)).toEqual(["a.txt"]);
  });

  test("secrets are masked, and git sees no change in them", async () => {
    const home = folder({ ".aws/credentials": "plum43", ".retinue/config.toml": "# plum44" });
    const { root, lead } = await project(repository({ ".env": "DB_PASS=plum42\n", "a.txt": "a" }), { home });
    const result = await run(lead, "cat .env ~/.aws/credentials ~/.retinue/config.toml; git status --short; echo end");
    expect(result.output).not.toMatch(/plum|^ ?[MTD] /m);
    expect(result.output).toContain("end");
    expect(git(root, "ls-files", "-t")).toBe("H .env\nH a.txt");
  });

  test("reads and owns hold", async () => {
    const { root, agent } = await project(repository({ "a/1": "one\n", "b/2": "two\n" }));
    const reader = await run(agent({ reads: ["a"] }), "cat a/1 b/2; git show HEAD:b/2");
    expect(reader.output).toContain("one");
    expect(reader.output).not.toContain("two");
    await run(agent({ owns: ["a"] }), "echo new > a/1; echo new > b/2");
    expect([read(root, "a/1"), read(root, "b/2")]).toEqual(["new\n", "two\n"]);
  });

  test("a permitted commit works, and leaves git's config alone", async () => {
    const { root, lead } = await project(repository({ "a.txt": "a" }));
    writeFiles(root, { "a.txt": "b" });
    await run(lead, "git commit -qam Second; perl -e 'system qw(git config core.pager evil)'", { gitWrite: true });
    expect(git(root, "log", "-1", "--format=%s")).toBe("Second");
    expect(read(root, ".git/config")).not.toContain("evil");
  });

  test("the network is there only when granted, and a host socket never", async () => {
    const { home, lead } = await project(folder());
    const answering = () => createServer((socket) => socket.end("hello"));
    const { port } = (await listening(answering(), 0, "127.0.0.1")).address();
    await listening(answering(), join(home, "agent.sock"));
    const dial = `socat -u TCP:127.0.0.1:${port} -; socat -u UNIX-CONNECT:${home}/agent.sock -`;
    expect((await run(lead, dial)).output).not.toContain("hello");
    expect((await run(lead, dial, { network: true })).output.match(/hello/g)).toHaveLength(1);
  });

  test("a stop returns the output so far, once every descendant is gone", async () => {
    const { root, lead } = await project(folder());
    const [word, stop] = [randomUUID(), new AbortController()];
    const running = run(lead, `echo before; ${stubborn(word)}; sleep 600`, { signal: stop.signal });
    await vi.waitUntil(() => existsSync(join(root, "ready")), 30_000);
    stop.abort();
    expect(await running).toMatchObject({ exitCode: null, cutShort: "stopped", output: "before\n" });
    expect(processesWith(word)).toEqual([]);
  });
});
