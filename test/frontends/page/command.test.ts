import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { says } from "../../../src/testing/index.js";
import { folder, git } from "../../support/files.js";
import { delegatesTo, harness } from "../../support/harness.js";

async function recorded() {
  const rig = await harness({ lead: delegatesTo("worker"), worker: [says("ok")] });
  const { run } = await rig.run();
  const { runs } = await rig.supervisor.project();
  return { ...rig, id: run, runs, report: (...args) => rig.cli(["runs", "report", ...args]) };
}

test("the page goes beside the journal, for its owner alone, and is pruned with it", async () => {
  const { report, root, id, runs } = await recorded();
  const path = runs.locate().path.replace(/journal$/, "html");
  expect(await report()).toMatchObject({ code: 0, stdout: `${path}\n`, stderr: "" });
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(git(root, "status", "--porcelain", "--ignored")).toBe("");
  expect(readFileSync(path, "utf8")).not.toContain("scripted-key");
  expect(JSON.parse((await report(id.slice(-8), "--json")).stdout)).toEqual({
    run: id,
    path,
    bytes: statSync(path).size,
    state: "completed",
    subagents: 1,
    failed: 0,
    flagged: 0,
    leftOut: 0,
    shortened: false,
  });
  expect(runs.prune({ before: Date.now() + 1000 })).toEqual([id]);
  expect(existsSync(path)).toBe(false);
});

test("--out takes a new file, an empty one or a folder", async () => {
  const { report, root, id } = await recorded();
  const place = folder({ "empty.html": "" });
  const outs = { "new/run.html": join(root, "new/run.html"), [place]: join(place, `${id}.html`) };
  outs[join(place, "empty.html")] = join(place, "empty.html");
  for (const [out, path] of Object.entries(outs)) {
    expect(await report("--out", out)).toMatchObject({ code: 0, stdout: `${path}\n` });
    expect(statSync(path).mode & 0o777).toBe(0o600);
  }
});

test("another file, a link, or a place that cannot be written is refused, and nothing is left behind", async () => {
  const { report } = await recorded();
  const place = folder({ "index.html": "<!doctype html>\nmine" });
  symlinkSync("index.html", join(place, "link.html"));
  const results = await Promise.all(
    ["index.html", "link.html", "index.html/below.html"].map((name) => report("--out", join(place, name))),
  );
  for (const result of results)
    expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("Name another file") });
  expect(readFileSync(join(place, "index.html"), "utf8")).toBe("<!doctype html>\nmine");
  expect(readdirSync(place)).toEqual(["index.html", "link.html"]);
});

test("an unknown run or a damaged journal is an error, and writes no page", async () => {
  const { report, runs } = await recorded();
  expect(await report("nothing")).toMatchObject({ code: 2, stderr: expect.stringContaining("retinue runs list") });
  const { path } = runs.locate();
  writeFileSync(path, readFileSync(path).fill(255, 40, 44));
  expect(await report()).toMatchObject({ code: 1, stderr: expect.stringContaining("is damaged at byte") });
  expect(existsSync(path.replace(/journal$/, "html"))).toBe(false);
});
