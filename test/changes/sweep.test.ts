import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, repository } from "../support/files.js";
import { has } from "../support/programs.js";
import { picture, shell, workspaceAt } from "../workspace/setup.js";
import { testCredit } from "./credit-trial.js";

const FILES = { x: "1", "a/x": "2" };

testCredit(3, 13);

test.skipIf(!has("python3"))(
  "a write through a memory map, which raises no event, is found when the turn ends",
  async () => {
    const { agent, historyOf } = workspaceAt(repository(FILES));
    const history = historyOf();
    await agent().run(`python3 -c 'import mmap; f = open("a/x", "r+b"); mmap.mmap(f.fileno(), 0)[0] = 55'`);
    expect(await history.endTurn()).toEqual(["a/x"]);
    expect(await history.undo()).toEqual({ restored: ["a/x"], kept: [] });
  },
);

test("so is a write through a hard link outside the workspace, and the person's later edit is not", async () => {
  const [root, store] = [repository(FILES), folder()];
  const { agent, historyOf } = workspaceAt(root);
  await agent().run(`ln a/x ${store}/x; echo 7 > ${store}/x; rm ${store}/x`);
  await shell(root, "sleep 0.02; echo mine > x");
  expect(await historyOf().endTurn()).toEqual(["a/x"]);
});

test("another folder that takes the workspace's place is followed", async () => {
  const outer = folder({ "old/project/x": "1", "new/project/x": "1" });
  const lead = workspaceAt(join(outer, "old/project")).agent();
  await lead.run("sleep 0.05");
  await shell(outer, "mv old gone; mv new old");
  expect((await lead.run("echo 2 > x")).changed).toEqual(["x"]);
});

test("a large file is compared by its content, and undo restores it", async () => {
  const root = folder({ same: "a".repeat(3e6), other: "b".repeat(3e6) });
  const before = picture(root);
  const { agent, historyOf } = workspaceAt(root);
  const history = historyOf();
  const { changed } = await agent().run("touch same; printf c | dd of=other bs=1 seek=2999999 conv=notrunc");
  expect(changed).toEqual(["other"]);
  expect(await history.undo()).toMatchObject({ restored: ["other"], kept: [] });
  expect(picture(root)).toEqual(before);
});
