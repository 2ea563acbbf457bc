import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { hangs, says } from "../../../src/testing/index.js";
import { folder } from "../../support/files.js";
import { CLI, harness } from "../../support/harness.js";
import { conversation, inTmux } from "../../support/tmux.js";
import { noTmux, UNCONFIGURED } from "./support.js";

test("without a terminal it points to retinue run, and an unknown word gets a suggestion", async () => {
  const { cli } = await harness();
  expect(await cli([])).toMatchObject({ code: 2, stderr: expect.stringContaining("retinue run") });
  expect(await cli(["agnets"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/unknown command 'agnets'\n.*agents/),
  });
  expect(await cli(["help", "run"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Usage: retinue run") });
});

test("a headless run does not load the terminal", async () => {
  const { cli, env } = await harness({ lead: says("Done.") });
  const loadsTerminal = async (...args) => {
    const NODE_V8_COVERAGE = folder();
    expect((await cli(args, { env: { ...env, NODE_V8_COVERAGE } })).stdout).toBe("Done.\n");
    const loaded = readdirSync(NODE_V8_COVERAGE)
      .flatMap((file) => JSON.parse(readFileSync(join(NODE_V8_COVERAGE, file), "utf8")).result)
      .filter(({ url }) => url.includes("/dist/"));
    expect(loaded.length).toBeGreaterThan(1);
    return loaded.some(({ url }) => readFileSync(url.replace("file://", ""), "utf8").includes("Ask for something"));
  };
  expect([await loadsTerminal("run", "Go"), await loadsTerminal("--yes", "run", "Go")]).toEqual([false, false]);
});

describe.skipIf(noTmux)("in a terminal", () => {
  test.each([
    ["Ctrl-D twice", 0, (term) => term.press("C-d", "C-d")],
    ["SIGTERM", 130, (term) => process.kill(term.children()[0], "SIGTERM")],
    ["A crash", 1, (term) => process.kill(term.children()[0], "SIGUSR2")],
  ])("%s during a turn leaves the terminal as it was", async (_, code, leave) => {
    const crash = join(
      folder({ "crash.cjs": 'process.on("SIGUSR2", () => { throw new Error("Broken"); });' }),
      "crash.cjs",
    );
    const { term } = await conversation({ lead: hangs("Working") }, { env: { NODE_OPTIONS: `--require ${crash}` } });
    await term.send("Go");
    await term.shows("● Working");
    await leave(term);
    const screen = await term.shows(`[exit ${code}, modes restored]`);
    expect(screen).not.toContain("tokens ·");
    expect(screen).toContain(code === 1 ? "retinue: Broken" : "retinue --resume");
    expect(await term.state("#{cursor_flag}")).toBe("1");
    await term.paste("pasted");
    expect(await term.shows("pasted")).not.toContain("200~");
  });

  test("one Ctrl-C at an empty prompt only warns", async () => {
    const { term } = await conversation({});
    // The warning goes by itself, so it is looked for in all that was written.
    const written = join(folder({ written: "" }), "written");
    await term.tmux("pipe-pane", `cat >> '${written}'`);
    await term.press("C-c");
    await expect.poll(() => readFileSync(written, "utf8")).toContain("Press Ctrl-C again to exit");
    await term.type("x");
    await term.shows("› x");
    await term.press("C-u");
    await term.press("C-c", "C-c");
    expect(await term.shows("[exit 0, modes restored]")).not.toContain("--resume");
  });

  test("Ctrl-Z hands the terminal to the shell, and fg takes it back", async () => {
    const { root, env } = await harness();
    const term = await inTmux(["bash", "--norc"], { cwd: root, env });
    await term.send(`'${process.execPath}' '${CLI}'`);
    await term.shows("› Ask");
    await term.type("a draft");
    await term.press("C-z");
    expect(await term.shows("Stopped")).not.toContain("tokens ·");
    await term.send("fg");
    await term.shows("› a draft");
    await term.type(" more");
    await term.shows("› a draft more");
  });

  test("a first start leads to a working config, and the key is neither shown nor saved", async () => {
    const key = "a-key-that-stays-private";
    const options = { env: UNCONFIGURED, server: { apiKey: key }, ready: "Watch the demo" };
    const { term, model, home } = await conversation({ lead: says("It works.") }, options);
    await term.press("Down", "Enter");
    await term.shows("The server's address");
    await term.send("localhost");
    await term.shows("An address starts with http");
    await term.send(model.url);
    await term.shows("Paste the key");
    await term.paste(key);
    await term.shows("*".repeat(key.length));
    await term.press("Enter");
    await term.shows("The model's name");
    await term.send("tiny");
    await term.shows(/set\s+CUSTOM_API_KEY/);
    await term.send("Hello");
    await term.shows("It works.");
    expect(readFileSync(join(home, ".retinue/config.toml"), "utf8")).toContain('model = "custom/tiny"');
    const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const texts = [
      await term.everything(),
      ...files.map((file) => readFileSync(join(file.parentPath, file.name), "utf8")),
    ];
    expect(texts.filter((text) => text.includes(key))).toEqual([]);
  });

  test("a first start can be left without a set-up", async () => {
    const { term } = await conversation({}, { env: UNCONFIGURED, ready: "Watch the demo" });
    await term.press("Escape");
    await term.shows("/setup asks again");
    await term.press("C-d");
    await term.shows("[exit 0, modes restored]");
  });
});
