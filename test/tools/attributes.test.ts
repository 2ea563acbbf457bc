import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { getAttributeSync, listAttributesSync, setAttributeSync } from "@napi-rs/xattr";
import { expect, test } from "vitest";
import { Storage } from "../../src/changes/storage.js";
import { VersionStore } from "../../src/changes/version-store.js";
import { put } from "../../src/changes/versions.js";
import { calls, says } from "../../src/testing/index.js";
import { folder, writeFiles } from "../support/files.js";
import { harness } from "../support/harness.js";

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

test("saved attributes last as long as the content that they belong to", async () => {
  const [root, storage] = [folder(), new Storage(folder())];
  const path = join(root, "a");
  writeFiles(root, { a: "text" });
  setAttributeSync(path, "user.tag", "red");
  await expect.poll(() => Date.now() > statSync(path).ctimeMs).toBe(true);
  const { id } = await new VersionStore(undefined, root, storage).capture(path);
  writeFiles(storage.logs, { run: id });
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
