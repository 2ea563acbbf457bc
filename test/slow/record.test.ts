import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testCredit } from "../changes/credit-trial.js";
import { testRecord } from "../changes/record-trial.js";
import { repository } from "../support/files.js";
import { picture, workspaceAt } from "../workspace/setup.js";

testRecord(6, 2027);
testCredit(40, 13);

test("the record holds after a burst of 100,000 events that overflows the kernel's queue", {
  timeout: 300_000,
}, async () => {
  const root = repository({ early: "0", late: "0", "burst/keep": "" });
  const before = picture(root);
  const { agent, historyOf } = workspaceAt(root);
  const command = await agent().begin();
  // The event loop is held up, so nothing empties the queue. Each file is an event to create it and one to write it.
  const burst = `for (let n = 0; n < 50000; n++) fs.writeFileSync("burst/" + n, "" + (n % 10));
    fs.rmSync("early"); fs.writeFileSync("late", "1"); fs.mkdirSync("new"); fs.writeFileSync("new/x", "1")`;
  execFileSync(process.execPath, ["-e", burst], { cwd: root });
  const { changed } = await command.end();
  expect(changed.filter((path) => !path.startsWith("burst/"))).toEqual(["early", "late", "new/x"]);
  expect(changed).toHaveLength(50_003);
  expect((await agent().run("echo 2 > new/x")).changed).toEqual(["new/x"]);
  expect((await historyOf().undo()).kept).toEqual([]);
  expect(readdirSync(join(root, "burst"))).toEqual(["keep"]);
  expect(picture(root)).toEqual(before);
});
