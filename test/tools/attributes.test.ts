import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getAttributeSync, listAttributesSync, setAttributeSync } from "@napi-rs/xattr";
import { expect, test } from "vitest";
import { Storage } from "../../src/changes/storage.js";
import { VersionStore } from "../../src/changes/version-store.js";
import { put } from "../../src/changes/versions.js";
import { calls, says } from "../../src/testing/index.js";
import { folder, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";
import { has } from "../support/programs.js";

const [ACL, DEFAULT_ACL] = ["system.posix_acl_access", "system.posix_acl_default"];
/** As Linux stores it: the owner and user 1234 may read and write, and the file's group may not. */
const FOR_ONE_USER = Buffer.from(
  "02000000 01000600ffffffff 02000600d2040000 04000000ffffffff 10000600ffffffff 20000000ffffffff".replaceAll(" ", ""),
  "hex",
);

test("an edit and its undo keep a file's attributes and ACL, and add none from the folder", async () => {
  const edit = (path) => calls("edit_file", { path, old_string: "old", new_string: "new" });
  const { run, root, cli } = await harness(
    { lead: [edit("shared.txt"), edit("plain.txt"), says("Done.")] },
    { files: { "shared.txt": "old", "plain.txt": "old" } },
  );
  const [shared, plain] = [join(root, "shared.txt"), join(root, "plain.txt")];
  setAttributeSync(shared, ACL, FOR_ONE_USER);
  setAttributeSync(shared, "user.origin", "a download");
  setAttributeSync(root, DEFAULT_ACL, FOR_ONE_USER);
  const state = () => ({
    texts: [shared, plain].map((path) => readFileSync(path, "utf8")),
    mode: statSync(shared).mode & 0o777,
    values: [ACL, "user.origin"].map((name) => getAttributeSync(shared, name)),
    ofPlain: listAttributesSync(plain),
  });
  const before = state();
  await run();
  expect(state()).toEqual({ ...before, texts: ["new", "new"] });
  expect(await cli(["runs", "undo", "--yes"])).toMatchObject({ code: 0 });
  expect(state()).toEqual(before);
});

test("undo gives a deleted or replaced file its attributes back, and no other file with its content", async () => {
  const command = "rm gone twin; echo new > draft; mv draft replaced";
  const { run, root, cli } = await harness(
    { lead: [calls("run_shell_command", { command }), says("Done.")] },
    { yes: true },
  );
  const names = ["gone", "replaced", "twin"];
  writeFiles(root, Object.fromEntries(names.map((name) => [name, "same"])));
  for (const name of ["gone", "replaced"]) {
    setAttributeSync(join(root, name), "user.tag", name);
    setAttributeSync(join(root, name), ACL, FOR_ONE_USER);
  }
  const state = () => names.map((name) => [ACL, "user.tag"].map((key) => getAttributeSync(join(root, name), key)));
  const before = state();
  expect((await run()).filesChanged).toEqual(names);
  expect(await cli(["runs", "undo", "--yes"])).toMatchObject({ code: 0 });
  expect(state()).toEqual(before);
});

const attributesAt = (path) =>
  Object.fromEntries(listAttributesSync(path).map((name) => [name, getAttributeSync(path, name)]));

test("undo gives a deleted folder its attributes back, hands its ACL to tracked files, and adds none", async () => {
  const { run, root, cli } = await harness(
    { lead: [calls("run_shell_command", { command: "rm -rf storage" }), says("Done.")] },
    { files: { "storage/tracked": "a", "storage/private/key": "b" }, yes: true },
  );
  const folders = ["storage", "storage/private"].map((name) => join(root, name));
  for (const name of [ACL, DEFAULT_ACL]) setAttributeSync(folders[0], name, FOR_ONE_USER);
  setAttributeSync(folders[0], "user.tag", "red");
  chmodSync(folders[0], 0o770);
  const state = () => folders.map((path) => [statSync(path).mode, attributesAt(path)]);
  const before = state();
  await run();
  for (const verb of ["undo", "redo", "undo"]) expect(await cli(["runs", verb, "--yes"])).toMatchObject({ code: 0 });
  expect(state()).toEqual(before);
  expect(listAttributesSync(join(root, "storage/tracked"))).toContain(ACL);
});

test.skipIf(!has("python3"))(
  "undo takes back a command's folder attribute, and keeps the person's later one",
  async () => {
    const tag = `python3 -c 'import os; [os.setxattr(name, "user.tag", b"agent") for name in "ab"]'`;
    const { run, root, cli } = await harness(
      { lead: [calls("run_shell_command", { command: tag }), says("Done.")] },
      { files: { "a/x": "", "b/x": "" }, yes: true },
    );
    const tags = () => ["a", "b"].map((name) => getAttributeSync(join(root, name), "user.tag")?.toString());
    await run();
    expect(tags()).toEqual(["agent", "agent"]);
    setAttributeSync(join(root, "b"), "user.tag", "mine");
    expect(await cli(["runs", "undo", "--yes"])).toMatchObject({ code: 0 });
    expect(tags()).toEqual([undefined, "mine"]);
  },
);

test("undo takes back a folder's mode, and keeps an attribute that it has been given since", async () => {
  const { run, root, cli } = await harness(
    { lead: [calls("run_shell_command", { command: "chmod 777 a" }), says("Done.")] },
    { files: { "a/x": "" }, yes: true },
  );
  const path = join(root, "a");
  chmodSync(path, 0o750);
  const state = () => [statSync(path).mode & 0o777, `${getAttributeSync(path, "user.tag")}`];
  await run();
  setAttributeSync(path, "user.tag", "mine");
  await cli(["runs", "undo", "--yes"]);
  expect(state()).toEqual([0o750, "mine"]);
  await cli(["runs", "redo", "--yes"]);
  expect(state()).toEqual([0o777, "mine"]);
});

test("undo does not merge a folder's attributes into the file that took its place", async () => {
  const { run, root, cli } = await harness(
    { lead: [calls("run_shell_command", { command: "rmdir a; echo text > a" }), says("Done.")] },
    { yes: true },
  );
  const path = join(root, "a");
  mkdirSync(path);
  setAttributeSync(path, "user.tag", "red");
  await run();
  chmodSync(path, 0o700);
  await cli(["runs", "undo", "--yes"]);
  expect(readFileSync(path, "utf8")).toBe("text\n");
});

test("a folder that a landing makes takes its parent's default ACL", async () => {
  const { run, root } = await harness(
    {
      lead: [
        calls("delegate_to_agent", { agent_name: "worker", task: "Add it.", worktree: true }),
        calls("apply_agent_changes", { id: "worker-1" }),
        says("Done."),
      ],
      worker: [calls("write_file", { path: "shared/new/a", content: "a" }), says("Added.")],
    },
    { files: { "shared/x": "" }, yes: true },
  );
  setAttributeSync(join(root, "shared"), DEFAULT_ACL, FOR_ONE_USER);
  await run();
  expect(getAttributeSync(join(root, "shared/new"), DEFAULT_ACL)).toEqual(FOR_ONE_USER);
});

test("saved attributes last as long as the content that they belong to", async () => {
  const [root, storage] = [folder(), new Storage(folder())];
  const path = join(root, "a");
  writeFiles(root, { a: "text" });
  setAttributeSync(path, "user.tag", "red");
  const { id } = await new VersionStore(undefined, root, storage).capture(path);
  writeFiles(storage.logs, { run: id });
  expect(storage.prune([])).toBeGreaterThan("text".length);
  const countAfter = (runs) => [storage.prune(runs), readdirSync(storage.objects).length][1];
  expect([countAfter([]), countAfter(["run"])]).toEqual([2, 0]);
});

test("a file that is written back whole, as an owned one is after a command, keeps its attributes", () => {
  const root = folder();
  writeFiles(root, { a: "old" });
  setAttributeSync(join(root, "a"), "user.tag", "red");
  put(join(root, "a"), { bytes: Buffer.from("new"), mode: 0o100444 });
  expect(`${getAttributeSync(join(root, "a"), "user.tag")}`).toBe("red");
});

/** A file that is written after its store was opened, saved, and deleted. */
async function deleted(prepare) {
  const [root, storage] = [folder(), new Storage(folder())];
  const [store, path] = [new VersionStore(undefined, root, storage), join(root, "a")];
  writeFileSync(path, "text");
  chmodSync(path, 0o660);
  prepare(path, root);
  const version = await store.capture(path);
  rmSync(path);
  const [, record = ""] = readdirSync(storage.objects).sort();
  return { store, path, record: join(storage.objects, record), version, restore: () => store.restore(path, version) };
}

const shared = (path) => setAttributeSync(path, ACL, FOR_ONE_USER);

test("a file that was saved this instant gets its attributes back, an empty one too", async () => {
  const { path, restore } = await deleted((path) => [shared(path), setAttributeSync(path, "user.ü b", "")]);
  await restore();
  expect([ACL, "user.ü b"].map((name) => getAttributeSync(path, name))).toEqual([FOR_ONE_USER, Buffer.alloc(0)]);
});

test("a deleted file that had no ACL does not come back with its folder's", async () => {
  const { path, restore } = await deleted((_, root) => setAttributeSync(root, DEFAULT_ACL, FOR_ONE_USER));
  await restore();
  expect(listAttributesSync(path)).not.toContain(ACL);
});

test.each([
  ["", 0o660],
  [JSON.stringify({ "user.": "AA==", [ACL]: FOR_ONE_USER.toString("base64") }), 0o660],
  [JSON.stringify({ [ACL]: "AA==" }), 0o600],
])("a file comes back though its attributes cannot, case %#", async (json, mode) => {
  const { path, record, restore } = await deleted(shared);
  writeFileSync(record, json);
  await restore();
  expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["text", mode]);
});

test("a file is saved though its attributes cannot be", async () => {
  const { store, path, record, version, restore } = await deleted(shared);
  await restore();
  rmSync(record);
  mkdirSync(join(record, "in-the-way"), { recursive: true });
  expect(await store.capture(path)).toEqual(version);
});

test("a folder whose attributes could not be saved is not stripped of them", () => {
  const [root, storage] = [folder(), new Storage(folder({ checkpoints: "in the way" }))];
  const store = new VersionStore(undefined, root, storage);
  setAttributeSync(root, DEFAULT_ACL, FOR_ONE_USER);
  store.restoreFolder(root, store.saveFolder(root, statSync(root).mode));
  expect(getAttributeSync(root, DEFAULT_ACL)).toEqual(FOR_ONE_USER);
});
