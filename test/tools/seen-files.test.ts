import { closeSync, openSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { decodeRecord, encodeRecord, HEADER, RecordReader } from "../../src/journal/format.js";
import { calls, callsAll, hangs, inTurn, says } from "../../src/testing/index.js";
import { Workspace } from "../../src/workspace/workspace.js";
import { writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";

const FILES = { whole: "1\n2\n", part: "1\n2\n", halves: "1\n2\n", changed: "1\n2\n", unread: "1\n2\n" };
const write = (path, content = "new\n") => ["write_file", { path, content }];

const LOOK = callsAll(
  ["read_many_files", { paths: ["whole", "changed"] }],
  ["read_file", { path: "part", limit: 1 }],
  ["read_file", { path: "halves", limit: 1 }],
  write("made", "first\n"),
);
const READ_ON = calls("read_file", { path: "halves", offset: 2 });
const REPLACE = callsAll(...[...Object.keys(FILES), "made"].map((path) => write(path)));

const AS_SEEN = [
  "Wrote whole.",
  expect.stringContaining("part has text that you have not read"),
  "Wrote halves.",
  expect.stringContaining("changed has changed since you read it"),
  expect.stringContaining("unread exists and you have not read it"),
  "Wrote made.",
];

const lastWrites = (events) =>
  events
    .filter(({ type }) => type === "tool_ended")
    .slice(-6)
    .map(({ text }) => text);

/** Stops the lead once it has looked, changes a file, and resumes it. */
async function resumed(editJournal = () => {}) {
  const { supervisor, model, root } = await harness(
    { lead: [LOOK, inTurn(hangs(), READ_ON), REPLACE, says("Done.")] },
    { files: FILES },
  );
  const controller = new AbortController();
  const first = supervisor.run("Go.", { signal: controller.signal });
  await vi.waitUntil(() => model.requestCount("lead") === 2, { timeout: 30_000 });
  controller.abort();
  await first.result;
  writeFiles(root, { changed: "hers\n" });
  editJournal((await supervisor.project()).runs.locate().path);
  const events = [];
  await supervisor.resume(undefined, { onEvent: (event) => events.push(event) }).result;
  expect(readFileSync(join(root, "changed"), "utf8")).toBe("hers\n");
  return lastWrites(events);
}

test("a resumed agent has seen what it saw before, and no more", async () => {
  expect(await resumed()).toEqual(AS_SEEN);
});

test("so has a subagent in a follow-up", async () => {
  const { open, root, events, eventsOf } = await harness(
    { worker: [LOOK, says("Looked."), READ_ON, REPLACE, says("Replaced.")] },
    { files: FILES },
  );
  const run = await open();
  await run.delegate({ agent: "worker", task: "Look." });
  writeFiles(root, { changed: "hers\n" });
  run.send("Replace them.", "worker-1");
  await vi.waitUntil(() => eventsOf("agent_ended").length === 2, { timeout: 30_000 });
  expect(lastWrites(events)).toEqual(AS_SEEN);
});

test("where the journal names no versions, as in 0.1.0, the agent is told that the file may have changed", async () => {
  const [whole, , , changed, unread, made] = await resumed((path) => {
    const fd = openSync(path, "r");
    const events = [...new RecordReader(fd, path).all()].map(decodeRecord);
    closeSync(fd);
    for (const event of events) delete event.facts?.seen;
    writeFileSync(
      path,
      Buffer.concat([HEADER, ...events.flatMap((event) => encodeRecord(event).map((part) => Buffer.from(part)))]),
    );
  });
  for (const text of [whole, changed, made]) expect(text).toContain("may have changed since you saw it");
  expect(unread).toContain("you have not read it");
});

test("an agent that filled an empty file can replace it", async () => {
  const { run, eventsOf } = await harness(
    { lead: [calls(...write("empty", "one\n")), calls(...write("empty", "two\n")), says("Done.")] },
    { files: { empty: "" } },
  );
  await run();
  expect(eventsOf("tool_ended").map(({ text }) => text)).toEqual(["Wrote empty.", "Wrote empty."]);
});

test("a file's version in the events cannot be worked out from a guess at its content", async () => {
  const versionIn = async () => {
    const { supervisor } = await harness(
      { lead: [calls("read_file", { path: "whole" }), says("Done.")] },
      { files: FILES },
    );
    const seen = [];
    await supervisor.run("Go.", { onEvent: (event) => seen.push(...(event.facts?.seen ?? [])) }).result;
    return seen[0].version;
  };
  expect(await versionIn()).not.toBe(await versionIn());
});

test("the key of those versions is private, and the same for a later process", async () => {
  const { stateDir, place } = await (await harness({})).supervisor.project();
  const keyNow = () => new Workspace(place.root, stateDir).versionKey;
  expect(keyNow()).toEqual(keyNow());
  expect(statSync(join(stateDir, "version.key")).mode & 0o777).toBe(0o600);
});
