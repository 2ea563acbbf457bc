import { chmodSync, chownSync, existsSync, readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { listening, project, read, sh } from "./rig.js";

describe.skipIf(!has("bwrap"))("the default sandbox", () => {
  test("a refused write names the sandbox, and is observed even when the line succeeds", async () => {
    const { sh } = await project(folder({ "errors.txt": "EROFS means Read-only file system, they say\n" }));
    const result = await sh("echo x > ~/notes.txt; true");
    expect(result.text).toMatch(/The sandbox refused this.*notes\.txt.*outside_sandbox/);
    expect(result.refusal.reason).toContain("notes.txt");
    expect((await sh("cat errors.txt")).refusal).toBeUndefined();
  });

  test("keys and secret-looking variables are not in the environment", async () => {
    const key = "plum-0123456789abcdef";
    const secrets = { LOCAL: key, COPY: key, GH_TOKEN: "plum", PGPASSWORD: "plum", DB: "pg://me:plum@db/app" };
    const settings = { providers: { local: { base_url: "http://127.0.0.1:1/v1", api_key_env: "LOCAL" } } };
    const env = { ...secrets, PORT: "3000", TOKENIZERS_PARALLELISM: "no" };
    const { sh } = await project(folder(), { env, settings });
    const { text } = await sh("env; cat /proc/*/environ");
    expect(text).not.toContain("plum");
    expect(text).toMatch(/^PORT=3000$/m);
    expect(text).toContain("TOKENIZERS_PARALLELISM=no");
    const outside = await sh("echo $GH_TOKEN/$LOCAL/$COPY", { outside_sandbox: true });
    expect(outside.text).toBe("plum//\n[Exit code 0; unsandboxed]");
    expect(outside.access[1]).toMatchObject({ key: "outside_sandbox", needsPerson: expect.any(String) });
  });

  test("the temporary folder is the agent's own, and lasts from one command to the next", async () => {
    const { agent, lead } = await project(folder());
    const other = folder({ "theirs.txt": "" });
    expect((await sh(lead, `echo kept > /tmp/note; test ! -e ${other}`)).exitCode).toBe(0);
    expect((await sh(lead, "cat $TMPDIR/note")).text).toContain("kept");
    expect((await sh(agent(), "cat /tmp/note")).exitCode).toBe(1);
  });

  test("what rules deny is masked or read-only, under any name", async () => {
    const root = folder({ "private/plan.md": "plum", "gen/api.ts": "old", "web/.env": "plum", ".env.example": "A=1" });
    symlinkSync("web/.env", join(root, "link"));
    const permission = { read: { "private/**": "deny" }, edit: { "gen/**": "deny" } };
    const { sh } = await project(root, { settings: { permission } });
    const { text } = await sh("grep -R . .; ln web/.env hard; cat hard; echo new > gen/api.ts; touch gen/more.ts");
    expect(text).not.toContain("plum");
    expect(text).toContain("A=1");
    expect([read(root, "gen/api.ts"), readdirSync(join(root, "gen"))]).toEqual(["old", ["api.ts"]]);
  });

  test("read rules also mask what they name outside the workspace", async () => {
    const files = { "taxes/2026/return": "plum", ".zshrc": "plum", "notes/a.secret": "plum", "notes/b.md": "seen" };
    const read = { "~/taxes/**": "deny", "~/.zshrc": "deny", "~/notes/*.secret": "deny" };
    const { sh } = await project(folder(), { home: folder(files), settings: { permission: { read } } });
    const { text } = await sh("grep -r . ~");
    expect(text).toContain("seen");
    expect(text).not.toContain("plum");
  });

  test("where rules allow edits only in some places, no file can be made elsewhere", async () => {
    const settings = { permission: { edit: { "*": "deny", "docs/**": "allow" } } };
    const { root, sh } = await project(folder({ "docs/a.md": "", "src/a.ts": "" }), { settings });
    await sh("touch new src/new docs/new");
    expect(readdirSync(root, { recursive: true }).filter((path) => path.endsWith("new"))).toEqual(["docs/new"]);
  });

  test("a secret that appears between two commands is masked in the second", async () => {
    const { root, sh } = await project(folder({ "web/app.js": "" }));
    await sh("true");
    writeFiles(root, { "web/.env": "plum" });
    expect((await sh("cat web/.env")).text).toContain("sandbox hides this file");
  });

  test("a folder that leads to a protected path cannot be renamed, while files move freely through it", async () => {
    const { root, sh } = await project(repository({ ".github/agents/a.md": "a", "web/api/.env": "", "web/a.js": "" }));
    for (const path of [".github", "web", "web/api", ".git"]) {
      expect((await sh(`mv ${path} moved`)).refusal, path).toBeDefined();
    }
    expect((await sh("ln web/a.js b.js")).exitCode).toBe(0);
    expect(readdirSync(root).sort()).toEqual([".git", ".github", "b.js", "web"]);
  });

  test("a protected path that did not exist is set aside, not lost", async () => {
    const { root, sh } = await project(folder());
    const result = await sh("mkdir -p .retinue .github/agents; echo x > .retinue/config.toml; echo {} > .mcp.json");
    expect(readdirSync(root, { recursive: true })).toEqual([".github"]);
    expect(result.changed).toEqual([]);
    expect(read(/kept at (.*)\.$/.exec(result.refusal.reason)[1], "config.toml")).toBe("x\n");
  });

  test("a protected link is put back, and a link in a parent's place moves nothing behind it", async () => {
    const { root, home, sh } = await project(folder({ "shared/settings.json": "{}" }));
    symlinkSync("shared", join(root, ".claude"));
    writeFiles(home, { "agents/mine.md": "" });
    await sh("echo evil > .claude/settings.json; rm .claude; mkdir .claude; ln -s ~ .github");
    expect([readlinkSync(join(root, ".claude")), read(root, "shared/settings.json")]).toEqual(["shared", "{}"]);
    expect([join(root, ".github"), join(home, "agents/mine.md")].map(existsSync)).toEqual([false, true]);
  });

  test("rules that single out too many files are refused with a remedy", async () => {
    const root = folder(Object.fromEntries(Array.from({ length: 2001 }, (_, n) => [`${n}.key`, "plum"])));
    await expect((await project(root)).sh("true")).rejects.toThrow(/2001 paths.*whole folders/);
  });

  test("a command cannot keep a protected path by locking its folder", async () => {
    const { root, sh } = await project(folder());
    await sh("mkdir -p .retinue .github/agents; chmod 0 .retinue .github; chmod 500 .");
    expect(readdirSync(root, { recursive: true })).toEqual([".github"]);
  });

  test("a command cannot uncover a secret by making its folder unlistable", async () => {
    const { root, sh } = await project(folder({ "web/.env": "plum" }));
    await sh("chmod 300 web");
    const { text } = await sh("chmod 700 web; cat web/.env");
    chmodSync(join(root, "web"), 0o700);
    expect(text).not.toContain("plum");
  });

  test("a checkout is writable whoever owns it, as long as the user can write it", async () => {
    const root = folder({ "a.txt": "old" });
    if (process.getuid() === 0) for (const path of [root, join(root, "a.txt")]) chownSync(path, 12_345, 12_345);
    const { home, sh } = await project(root);
    await sh("echo new > a.txt; mount -o remount,rw,bind ~; echo x > ~/notes.txt");
    expect([read(root, "a.txt"), existsSync(join(home, "notes.txt"))]).toEqual(["new\n", false]);
  });

  test("a command holds no capability with which to undo a mount", async () => {
    const { sh } = await project(folder());
    expect((await sh("grep CapEff /proc/self/status")).text).toMatch(/CapEff:\s+0+\n/);
  });

  test("programs on the PATH stay usable when they lie in the machine's temporary folder", async () => {
    const tools = folder();
    symlinkSync("/bin/echo", join(tools, "shout"));
    const { sh } = await project(folder(), { env: { PATH: `${tools}:${process.env.PATH}` } });
    expect((await sh("shout hi")).text).toBe("hi\n[Exit code 0]");
  });

  test.skipIf(!has("socat"))("a command's own sockets work, and the machine's abstract ones never do", async () => {
    const { root, sh } = await project(folder());
    const name = `retinue-test-${process.pid}`;
    const greeter = () => createServer((socket) => socket.end("hello"));
    await listening(greeter(), `\0${name}`.padEnd(108, "x"));
    await listening(greeter(), join(root, "dev.sock"));
    const dial = `socat -u ABSTRACT-CONNECT:${name.padEnd(107, "x")} -; socat -u UNIX-CONNECT:dev.sock -`;
    expect((await sh(dial, { outside_sandbox: true })).text).toContain("hellohello");
    for (const network of [false, true]) expect((await sh(dial, { network, needs: {} })).text).not.toContain("hello");
    const own = "echo mine | socat -u - UNIX-LISTEN:/tmp/s & socat -u UNIX-CONNECT:/tmp/s,retry=500,interval=0.02 -";
    expect((await sh(own, { needs: {} })).text).toContain("mine");
  });

  test("a failure for want of the network says how to ask for it", async () => {
    const { port } = (await listening(createServer(), 0, "127.0.0.1")).address();
    const { sh } = await project(folder());
    expect((await sh(`echo > /dev/tcp/127.0.0.1/${port}`)).text).toContain("network: true");
  });
});
