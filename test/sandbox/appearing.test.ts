import { existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { waits } from "../../src/exec/waits.js";
import { says } from "../../src/testing/index.js";
import { background, job, resultsOf, SERVER } from "../jobs/support.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { project, read, runs, sh, shorten } from "./rig.js";

shorten({ startingMs: 50, lookMs: 50, ownSecretsMs: 0 });

const appears = (...path) => vi.waitUntil(() => existsSync(join(...path)), 30_000);
const WAIT = ": > ready; until [ -e go ]; do sleep 0.05; done";

describe.skipIf(!has("bwrap"))("a new file that a pattern denies", () => {
  const settings = { permission: { edit: { "*.lock": "deny" } } };

  test("is set aside, and the command's other work stays", async () => {
    const files = {
      "old.lock": "old",
      "make.sh": "mkdir web; echo new > web/a.lock; touch b.txt; ln -s old.lock link",
    };
    const { root, sh } = await project(repository(files), { settings });
    const { text, changed } = await sh("sh make.sh");
    expect(read(/kept at (\S+a\.lock)/.exec(text)[1])).toBe("new\n");
    expect([readdirSync(join(root, "web")), read(root, "link"), changed]).toEqual([[], "old", ["b.txt", "link"]]);
  });

  test("stays if git checks it out, and so does an old one that the person changes meanwhile", async () => {
    const root = repository({ "old.lock": "old", "switch.sh": WAIT });
    git(root, "switch", "-qc", "other");
    writeFiles(root, { "new.lock": "theirs" });
    git(root, "add", ".");
    git(root, "commit", "-qm", "More");
    git(root, "switch", "-q", "-");
    const { sh } = await project(root, { settings });
    const running = sh("git switch -q other && sh switch.sh");
    await appears(root, "ready");
    writeFiles(root, { "old.lock": "edited", go: "" });
    expect((await running).text).not.toContain("undid");
    expect([read(root, "new.lock"), read(root, "old.lock")]).toEqual(["theirs", "edited"]);
  });

  test("stays, and is named, if another agent may have made it", async () => {
    const { root, agent } = await project(folder({ "make.sh": "touch a.lock" }), { settings });
    const waiting = sh(agent(), WAIT);
    await appears(root, "ready");
    await sh(agent(), "sh make.sh; touch go");
    expect((await waiting).text).toContain("denies edits to a.lock");
    expect(existsSync(join(root, "a.lock"))).toBe(true);
  });

  test("stays if the command could not have made it", async () => {
    const rules = { edit: { "docs/*": "deny", "docs/open.md": "allow" } };
    const { root, sh } = await project(folder({ "docs/open.md": "" }), { settings: { permission: rules } });
    const running = sh(WAIT);
    await appears(root, "ready");
    writeFiles(root, { "docs/mine.md": "the person's", go: "" });
    await running;
    expect(read(root, "docs/mine.md")).toBe("the person's");
  });

  test("is named if a job made it as it started", async () => {
    Object.assign(waits, { startingMs: 30_000 });
    onTestFinished(() => void Object.assign(waits, { startingMs: 50 }));
    const files = { ...SERVER, "make.sh": "touch a.lock; node server.cjs" };
    const { texts } = await resultsOf([background("sh make.sh"), job({ stop: true })], { files, config: settings });
    expect(texts[1]).toContain("denies edits to a.lock");
  });

  test("does not keep the turn from being undone", async () => {
    const files = { "make.sh": "touch a.lock b.txt" };
    const { open, root, eventsOf } = await harness({ lead: runs("sh make.sh") }, { files, config: settings });
    const run = await open();
    expect((await run.prompt("Go.")).filesChanged).toEqual(["b.txt"]);
    expect(eventsOf("notice").at(-1).message).toMatch(/a\.lock.*If that was you, see .*set-aside/);
    await run.undo();
    expect(readdirSync(root).filter((name) => /^[ab]\./.test(name))).toEqual([]);
  });
});

describe.skipIf(!has("bwrap"))("while a job runs", () => {
  async function withJob(files, line = "sleep 600") {
    const rig = await harness({ lead: [background(line), says("Started.")] }, { files });
    await (await rig.open()).prompt("Go.");
    const first = (type) => vi.waitUntil(() => rig.eventsOf(type)[0], 30_000);
    return { ...rig, first };
  }

  test.for([
    ["is made", {}],
    ["is replaced", { "web/.env": "API_KEY=plum42plum42" }],
    ["gets its first secret", { "web/.env": "PORT=1" }],
  ])("it is stopped if a .env file %s", async ([, files]) => {
    const { root, first } = await withJob(files);
    writeFiles(root, { "web/draft": "API_KEY=pear77pear77" });
    renameSync(join(root, "web/draft"), join(root, "web/.env"));
    expect((await first("job_ended")).ending).toMatch(/secret file was saved.*web\/\.env.*Start it again/);
  });

  test("a copy of the template does not stop it, until that gets a secret of its own", async () => {
    const template = "PORT=1\r\nAPI_KEY=plum42plum42\r\n";
    const script = `${WAIT}; cp .env.example .env; echo PRIVATE KEY > made.key; sleep 600`;
    const { root, first, eventsOf } = await withJob({ ".env.example": template, "dev.sh": script }, "sh dev.sh");
    writeFiles(root, { go: "" });
    expect((await first("notice")).message).toMatch(/can read made\.key,/);
    expect(eventsOf("job_ended")).toEqual([]);
    writeFiles(root, { ".env": `${template}TOKEN=pear77pear77` });
    expect((await first("job_ended")).ending).toContain("could read .env.");
  });

  test("the secrets that it makes as it starts do not stop it, and later ones do", async () => {
    waits.ownSecretsMs = 60_000;
    onTestFinished(() => void Object.assign(waits, { ownSecretsMs: 0 }));
    const script = `${WAIT}; echo API_KEY=plum42plum42 > .env.local; sleep 600`;
    const { root, first, eventsOf } = await withJob({ "dev.sh": script }, "sh dev.sh");
    writeFiles(root, { go: "" });
    await vi.waitUntil(() => eventsOf("notice").length + eventsOf("job_ended").length, 30_000);
    expect(eventsOf("job_ended")).toEqual([]);
    waits.ownSecretsMs = 0;
    writeFiles(root, { ".env.local": "API_KEY=plum42plum42\nPORT=2", "api/.env": "API_KEY=pear77pear77" });
    expect((await first("job_ended")).ending).toContain("could read api/.env.");
  });

  test("it is stopped for a masked file that was replaced before it went to the background", async () => {
    const { root, open, eventsOf } = await harness(
      { lead: runs(`${WAIT}; sleep 600`) },
      { files: { ".env": "API_KEY=plum42plum42" } },
    );
    const run = await open();
    const turn = run.prompt("Go.");
    await appears(root, "ready");
    writeFiles(root, { draft: "API_KEY=plum42plum42" });
    renameSync(join(root, "draft"), join(root, ".env"));
    run.jobs.moveToBackground("lead");
    await turn;
    expect((await vi.waitUntil(() => eventsOf("job_ended")[0], 10_000)).ending).toContain("could read .env.");
  });

  test("a new key is told of, and neither that nor a harmless or still masked file stops it", async () => {
    const { root, first, eventsOf } = await withJob({ ".env": "API_KEY=plum42plum42" });
    writeFiles(root, {
      ".env": "API_KEY=pear77pear77",
      ".env.local": "PORT=1",
      "test/.env": "API_KEY=pear77pear77",
      "server.key": "PRIVATE KEY",
    });
    expect((await first("notice")).message).toMatch(/still running.*can read server\.key,/);
    expect(eventsOf("job_ended")).toEqual([]);
  });
});

test.skipIf(!has("bwrap"))("a protected path that has appeared is set aside even if Retinue is killed", async () => {
  const files = { "make.sh": "echo {} > .mcp.json; sleep 600" };
  const { root, start } = await harness({ lead: runs("sh make.sh") }, { files });
  const { child } = start(["run", "Go."]);
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const [, keepIn] = await vi.waitUntil(() => /\.mcp\.json appeared.*moved to (\S+)\. /.exec(errors), 30_000);
  child.kill("SIGKILL");
  await vi.waitUntil(() => !existsSync(join(root, ".mcp.json")), 30_000);
  expect(read(keepIn, readdirSync(keepIn)[0], ".mcp.json")).toBe("{}\n");
});
