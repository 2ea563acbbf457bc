import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { picture, read } from "./setup.js";

const sandboxed = test.skipIf(!has("bwrap"));
const write = (path, content = "agent\n") => calls("write_file", { path, content });
const command = (line) => calls("run_shell_command", { command: line });
const untilExists = (path) => `until [ -e ${path} ]; do sleep 0.02; done`;
const exists = (root, path) => vi.waitUntil(() => existsSync(join(root, path)), { timeout: 30_000 });

/** A step that stays at work, once it is reached, until it is let go. */
function pause() {
  const [reached, released] = [gate(), gate()];
  const step = async () => {
    reached.open();
    await released.opened;
    return says("Done.");
  };
  return { step, reached: reached.opened, release: released.open };
}

sandboxed("an owner writes its own paths and nothing else, by tool or by command", async () => {
  const { delegate, root } = await harness(
    {
      worker: [write("api/a"), write("web/b"), command("touch api/c; touch web/d top"), says("Done.")],
    },
    { files: { "web/keep": "" } },
  );
  const { observed } = await delegate({ agent: "worker", owns: ["api"] });
  expect(observed.filesChanged).toEqual(["api/a", "api/c"]);
  expect(observed.refused[0]).toMatchObject({ tool: "write_file" });
  expect(git(root, "status", "--short")).toBe("?? api/");
});

sandboxed("others' writes to owned paths are refused while the owner runs, from any run", async () => {
  const owner = pause();
  const { delegate, root, model } = await harness(
    {
      worker: [owner.step],
      default: [write("api/new"), command("echo x > api/a; echo x > free"), says("Done.")],
    },
    { files: { "api/a": "kept" } },
  );
  const owning = delegate({ agent: "worker", owns: ["api"] });
  await owner.reached;
  const { observed } = await delegate({ agent: "default" });
  owner.release();
  await owning;
  expect(model.toolResults("default")[0]).toContain("is owned by");
  expect(observed).toMatchObject({
    filesChanged: ["free"],
    refused: expect.arrayContaining([expect.objectContaining({ tool: "write_file" })]),
  });
  expect(Object.keys(picture(join(root, "api")))).toEqual(["a"]);
  expect(read(root, "api/a")).toBe("kept");
});

test("a delegation waits for a sibling that owns its paths, and holds up no other", async () => {
  const first = pause();
  const { open } = await harness({ worker: [first.step], default: [says("Done.")] });
  const run = await open();
  const owning = run.delegate({ agent: "worker", task: "first", owns: ["src"] });
  await first.reached;
  const waiting = run.delegate({ agent: "default", task: "waits", owns: ["src/api"] });
  await run.delegate({ agent: "default", task: "free", owns: ["docs"] });
  expect(run.agents().find(({ task }) => task === "waits").state).toBe("queued");
  first.release();
  expect(await Promise.all([owning, waiting])).toMatchObject([{ outcome: "completed" }, { outcome: "completed" }]);
});

sandboxed("a delegation waits for a command that can write its paths", async () => {
  const { open, root, model } = await harness(
    {
      default: [command(`touch started; ${untilExists("go")}; echo late > api/a`), says("Done.")],
      worker: [calls("read_file", { path: "api/a" }), says("Read.")],
    },
    { files: { "api/a": "early" } },
  );
  const run = await open();
  const busy = run.delegate({ agent: "default", task: "Build." });
  await exists(root, "started");
  const owning = run.delegate({ agent: "worker", task: "Read.", owns: ["api"] });
  await vi.waitUntil(() => run.agents().some(({ name, state }) => name === "worker" && state === "queued"), 30_000);
  writeFiles(root, { go: "" });
  await Promise.all([busy, owning]);
  expect(model.toolResults("worker")[0]).toContain("late");
});

sandboxed("a report credits a command's own changes, and lists as meanwhile what two could have made", async () => {
  const root = repository({ ".gitignore": "dist/\n", Makefile: "", mine: "0", "dist/.keep": "" });
  writeFiles(root, { mine: "modified before the run" });
  const { open } = await harness(
    {
      worker: [command(`echo 1 > alone; touch dist/first; ${untilExists("dist/second")}`), says("Done.")],
      default: [command("echo 1 > either; touch dist/second"), says("Done.")],
    },
    { root },
  );
  const run = await open();
  const first = run.delegate({ agent: "worker", task: "Go." });
  await exists(root, "dist/first");
  const second = await run.delegate({ agent: "default", task: "Go." });
  expect((await first).observed).toMatchObject({ filesChanged: ["alone"], changedMeanwhile: ["either"] });
  expect(second.observed).toMatchObject({ filesChanged: [], changedMeanwhile: ["either"] });
});

sandboxed("a password that git shows reaches no model, and its mark is not written back", async () => {
  const { run, model, root } = await harness(
    {
      lead: [
        command("git show HEAD:.env; git log --patch"),
        ({ results }) => write("copy", results[0].text),
        says("Done."),
      ],
    },
    { files: { ".env": "DB_PASS=plum42\nPORT=3000\n" } },
  );
  await run();
  const [shown, written] = model.toolResults("lead");
  expect(shown).toContain("DB_PASS=[retinue-redacted:DB_PASS]\nPORT=3000");
  expect(written).toContain("redaction");
  expect(existsSync(join(root, "copy"))).toBe(false);
  expect(JSON.stringify(model.requests().map(({ body }) => body))).not.toContain("plum42");
});

sandboxed.each([
  ["a repository", repository],
  ["a plain folder", folder],
])("in %s a run shows and undoes its turns, subagents' commands included", async (_, make) => {
  const root = make({ a: "committed\n", gone: "x\n" });
  writeFiles(root, { a: "uncommitted\n" });
  const before = picture(root);
  const { open } = await harness(
    {
      lead: [
        write("first"),
        says("One."),
        calls("delegate_to_agent", { agent_name: "worker", task: "Go." }),
        says("Two."),
        calls("read_file", { path: "a" }),
        says("Three."),
      ],
      worker: [command("echo more >> a; rm gone; echo new > taken"), says("Done.")],
    },
    { root },
  );
  const run = await open({ undo: true });
  for (const text of ["Write.", "Delegate.", "Read."]) await run.prompt(text);
  const diff = await run.diff();
  expect(diff).toContain(" uncommitted\n+more\n");
  expect(diff).toContain("+++ b/first");
  writeFiles(root, { taken: "the person's now" });
  expect(await run.undo()).toEqual({ restored: ["a", "gone"], kept: ["taken"] });
  expect(await run.undo()).toEqual({ restored: ["first"], kept: [] });
  expect(picture(root)).toEqual({ ...before, taken: expect.stringContaining("the person's now") });
});
