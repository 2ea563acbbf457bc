import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { getAttributeSync, listAttributesSync, setAttributeSync } from "@napi-rs/xattr";
import { expect, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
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
