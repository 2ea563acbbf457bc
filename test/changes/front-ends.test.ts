import { existsSync, readdirSync, realpathSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { MOST_FILE_BYTES } from "../../src/changes/version-store.js";
import { placeOf } from "../../src/config/place.js";
import { calls, says } from "../../src/testing/index.js";
import { repository, writeFiles } from "../support/files.js";
import { delegation, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { read, shell } from "../workspace/setup.js";

const command = (line) => calls("run_shell_command", { command: line });
const write = (path, content) => calls("write_file", { path, content });

describe.skipIf(!has("bwrap"))("with commands", () => {
  test("runs diff, undo and redo work after the process has ended, and undo asks first", async () => {
    const lead = [write("feature.js", "new\n"), says("One."), command("rm dev.sqlite"), says("Two.")];
    const { root, cli, supervisor } = await harness({ lead }, { files: { ".gitignore": "*.sqlite\n" } });
    writeFiles(root, { "dev.sqlite": "rows\n" });
    await cli(["run", "First."]);
    expect((await cli(["run", "--continue", "Second."])).stderr).toContain("dev.sqlite");
    const { files } = JSON.parse((await cli(["runs", "diff", "--json"])).stdout);
    expect(files).toMatchObject([
      { path: "dev.sqlite", agent: "lead", status: "deleted" },
      { path: "feature.js", agent: "lead", status: "added", diff: expect.stringContaining("+new") },
    ]);
    const unasked = await cli(["runs", "undo"]);
    expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/restore dev.sqlite \*.*--yes/s) });
    expect(existsSync(join(root, "dev.sqlite"))).toBe(false);
    expect(JSON.parse((await cli(["runs", "undo", "--yes", "--json"])).stdout).restored).toEqual(["dev.sqlite"]);
    expect([read(root, "dev.sqlite"), read(root, "feature.js")]).toEqual(["rows\n", "new\n"]);
    expect((await cli(["runs", "redo", "--yes"])).stdout).toContain("Brought back the changes to: dev.sqlite");
    expect(await cli(["runs", "undo", "--yes", "--agent", "led"])).toMatchObject({ code: 2 });

    const { runs, stateDir } = await supervisor.project();
    runs.prune({ before: Date.now() + 1000 });
    expect(readdirSync(join(stateDir, "checkpoints/objects"))).toEqual([]);
  });

  test("a diff shows no secret, old or new", async () => {
    const { root, open } = await harness(
      { lead: [command("sh rotate.sh"), says("Done.")] },
      { config: { sandbox: "danger-full-access" } },
    );
    writeFiles(root, {
      ".env": "API_TOKEN=hunter2-Zq81-long-enough\n",
      "rotate.sh": "cp .env copy.txt; echo API_TOKEN=another-Xk29-long-one > .env",
    });
    const run = await open();
    expect((await run.prompt("Go.")).filesChanged).toEqual([".env", "copy.txt"]);
    expect(await run.diff()).not.toMatch(/hunter2|Xk29/);
  });

  const F = "const a = 1;\n\n\nconst b = 1;\n";

  /** The worker reads f.js, another agent edits it, and the worker then runs `line`. */
  async function overwrite(reading, line, more = []) {
    const scripts = {
      lead: [calls(...delegation("worker")), says("Done.")],
      default: [calls("edit_file", { path: "f.js", old_string: "a = 1", new_string: "a = 2" }), says("Edited.")],
      worker: [
        reading,
        async () => {
          await setup.delegate({ agent: "default" });
          return command(line);
        },
        ...more,
        says("Done."),
      ],
    };
    const setup = await harness(scripts, { files: { "f.js": F } });
    return setup;
  }
  const heredoc = (text) => `cat > f.js <<E\n${text}E`;
  const readFile = calls("read_file", { path: "f.js" });

  test.each([
    ["read_file", readFile],
    ["cat", command("cat f.js")],
  ])("a stale overwrite by a command after %s is merged with the change that it wiped out", async (_, reading) => {
    const { run, root, model } = await overwrite(reading, heredoc(F.replace("b = 1", "b = 3")));
    expect((await run()).collisions).toBeUndefined();
    expect(read(root, "f.js")).toBe("const a = 2;\n\n\nconst b = 3;\n");
    expect(model.toolResults("worker").at(-1)).toContain("wiped out default-1's change to f.js");
  });

  test("so is one of an ignored file", async () => {
    const { run, root } = await overwrite(readFile, heredoc(F.replace("b = 1", "b = 3")));
    await shell(root, "git rm -q --cached f.js; echo f.js > .gitignore");
    await run();
    expect(read(root, "f.js")).toBe("const a = 2;\n\n\nconst b = 3;\n");
  });

  test("one that cannot be merged makes the run exit with 3, also when another process made the change", async () => {
    const { cli } = await overwrite(readFile, heredoc(F.replace("a = 1", "a = 3")));
    expect(await cli(["run", "Go."])).toMatchObject({ code: 3, stderr: expect.stringMatching(/wiped out.*f\.js/) });
  });

  test("it is resolved once the file has been edited again, and an edit in place is no collision", async () => {
    const mend = calls("edit_file", { path: "f.js", old_string: "a = 3", new_string: "a = 2 + 3" });
    const mended = await (await overwrite(readFile, heredoc(F.replace("a = 1", "a = 3")), [mend])).run();
    expect([mended.collisions, mended.reports[0].observed.collisions]).toEqual([undefined, ["f.js"]]);
    const inPlace = await (await overwrite(readFile, "sed -i 's/ = /=/; s/;//' f.js")).run();
    expect(inPlace.reports[0].observed.collisions).toBeUndefined();
  });

  test("a command edits a single owned file, also by renaming over it, and nothing beside it", async () => {
    const line =
      "sed -i s/old/new/ lib/request.js top.js; echo made > lib/made.js; touch lib/stray; touch lib/other.js || cat lib/other.js";
    const files = { "lib/request.js": "old\n", "lib/other.js": "other\n", "top.js": "old\n" };
    const { delegate, root, model } = await harness({ worker: [command(line), says("Done.")] }, { files });
    const { observed } = await delegate({ agent: "worker", owns: ["lib/request.js", "lib/made.js", "top.js"] });
    expect(observed.filesChanged).toEqual(["lib/made.js", "lib/request.js", "top.js"]);
    expect(["lib/request.js", "top.js", "lib/other.js"].map((path) => read(root, path))).toEqual([
      "new\n",
      "new\n",
      "other\n",
    ]);
    expect(readdirSync(join(root, "lib"))).toEqual(["made.js", "other.js", "request.js"]);
    expect(model.toolResults("worker")[0]).toMatch(
      /^other$.*Discarded, since this agent does not own it: lib\/stray/ms,
    );
  });

  test("an agent file that the person makes while a command runs stays, and is not the agent's", async () => {
    const lead = [command("touch begun; until [ -e cue ]; do sleep 0.02; done"), says("Done.")];
    const { run, root, cli } = await harness({ lead });
    const running = run();
    await vi.waitUntil(() => existsSync(join(root, "begun")), { timeout: 30_000 });
    await cli(["agents", "new", "mine"]);
    writeFiles(root, { cue: "" });
    expect((await running).filesChanged).toEqual(["begun", "cue"]);
    expect(existsSync(join(root, ".retinue/agents/mine.md"))).toBe(true);
  });

  test("a file too large to save is read-only to commands until the person agrees", async () => {
    const lead = [command("rm -f *.bin"), command("rm big.bin"), command("rm big.bin"), says("Done.")];
    const { root, run, model, eventsOf } = await harness({ lead }, { files: { "small.bin": "" } });
    writeFiles(root, { "big.bin": "" });
    truncateSync(join(root, "big.bin"), MOST_FILE_BYTES + 1);
    const sizes = [];
    const onApproval = () => ({ decision: sizes.push(statSync(join(root, "big.bin")).size) === 1 ? "no" : "once" });
    expect((await run("Go.", { yes: true, onApproval })).filesChanged).toEqual(["small.bin", "big.bin"]);
    expect(sizes).toEqual([MOST_FILE_BYTES + 1, MOST_FILE_BYTES + 1]);
    expect(model.toolResults("lead")[0]).toContain("Read-only, since undo has no copy: big.bin (it is over 256 MiB)");
    expect(eventsOf("notice").filter(({ message }) => message.includes("big.bin"))).toHaveLength(1);
  });
});

test("two processes that edit one file lose none of each other's edits", async () => {
  const names = ["p", "q"].map((side) => Array.from({ length: 20 }, (_, at) => `${side}${at}`));
  const root = repository({
    f: names
      .flat()
      .map((name) => `${name}=old\n`)
      .join(""),
  });
  const edits = (side) =>
    side.map((name) => calls("edit_file", { path: "f", old_string: `${name}=old`, new_string: `${name}=new` }));
  const setups = await Promise.all(names.map((side) => harness({ lead: [...edits(side), says("Done.")] }, { root })));
  await Promise.all(setups.map(({ cli, env }) => cli(["run", "Go."], { env: { ...env, HOME: setups[0].home } })));
  expect(read(root, "f")).not.toContain("old");
});

test("a run is rewound to an earlier prompt with its files, its conversation or both, also across a resume", async () => {
  const steps = [];
  const { root, open, model } = await harness({ lead: () => steps.shift() ?? says("Done.") });
  const run = await open();
  for (const name of ["one", "two", "three", "four"]) {
    steps.push(write(name, ""));
    await run.prompt(`Make ${name}.`);
  }
  const [, two, three, four] = run.prompts();
  expect(await run.rewind(four.turn, { conversation: false })).toEqual({ restored: ["four"], kept: [] });
  expect(run.prompts()).toHaveLength(4);
  await run.rewind(three.turn, { files: false });
  expect(existsSync(join(root, "three"))).toBe(true);
  expect((await run.rewind(two.turn)).restored).toEqual(["three", "two"]);
  await run.close();
  const resumed = await open({ resume: true });
  expect(resumed.prompts().map(({ prompt }) => prompt)).toEqual(["Make one."]);
  await resumed.prompt("Again.");
  const sent = JSON.stringify(model.requests().at(-1));
  expect(["Make one", "Make two", "three", "Again"].map((text) => sent.includes(text))).toEqual([
    true,
    false,
    false,
    true,
  ]);
});

test("a repository of dotfiles does not make the home folder the workspace", () => {
  const home = repository({ "code/new/a": "" });
  expect(placeOf({ cwd: join(home, "code/new"), env: { HOME: home } }).root).toBe(realpathSync(join(home, "code/new")));
});

test.each([
  [{}, "tax\n"],
  [{ sandbox: "workspace-write" }, "gone\n"],
])("started in the home folder with %j, writing asks unless a mode is named", async (config, expected) => {
  const root = repository({ "tax.txt": "tax\n" });
  const lead = [
    calls("read_file", { path: "tax.txt" }),
    calls("edit_file", { path: "tax.txt", old_string: "tax", new_string: "gone" }),
    write("tax.txt", "gone\n"),
    ...(config.sandbox ? [] : [command("rm tax.txt")]),
    says("Done."),
  ];
  const { run, eventsOf } = await harness({ lead }, { root, env: { HOME: root }, config });
  await run();
  expect(read(root, "tax.txt")).toBe(expected);
  const refused = eventsOf("tool_ended").filter((event) => JSON.stringify(event).includes("the whole home folder"));
  expect(refused).toHaveLength(config.sandbox ? 0 : 3);
});
