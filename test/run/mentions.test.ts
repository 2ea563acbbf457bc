import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { says } from "../../src/testing/index.js";
import { folder } from "../support/files.js";
import { harness } from "../support/harness.js";

const files = {
  "a.cs": "A",
  "b.cs": "B",
  "文档/说明.md": "C",
  ".claude/agents/r.md": "---\nname: 审查员\ndescription: Reviews.\n---\nReview.",
};

test("mentions are found in prose that has no spaces, and nowhere else", async () => {
  const { open, model } = await harness({ "*": () => says("ok") }, { files });
  const run = await open();
  for (const [prompt, ...named] of [
    ["请看@a.cs", "a.cs"],
    ["@a.cs的逻辑", "a.cs"],
    ["比较（@a.cs和＠b.cs）！", "a.cs", "b.cs"],
    ["读@文档/说明.md后回答", "文档/说明.md"],
    ["请@审查员看看", "审查员"],
    ["See @a.cs's end, and @b.cs.", "a.cs", "b.cs"],
    ["me@a.cs, @a.csx, @a.cs.bak, @文档/草稿.md"],
    ["@Override\npublic void run() {}"],
    ["@Worker2 class A {}"],
  ]) {
    await run.prompt(prompt);
    const sent = model.requests("lead").at(-1).userTexts.at(-1);
    const found = [...sent.matchAll(/\] (\S+), which the person|named the agent (\S+):/g)].map(
      (match) => match[1] ?? match[2],
    );
    expect([sent.slice(0, prompt.length), ...found]).toEqual([prompt, ...named]);
  }
  expect((await run.prompt("@审查员看看这个")).reports).toMatchObject([{ agent: "审查员", task: "看看这个" }]);
  await expect(run.prompt("@explorr look")).rejects.toThrow("Did you mean explorer?");
});

test("an image outside the workspace needs no approval if the person typed its path, and nothing else is let in", async () => {
  const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const names = ["shot.png", "asked.png", "denied.png", "notes.txt"];
  const outside = folder(Object.fromEntries(names.map((name) => [name, Buffer.from(png, "base64")])));
  const { open, root, eventsOf } = await harness(
    { lead: () => says("ok") },
    {
      files: { ".claude/commands/look.md": `See @${outside}/shot.png` },
      config: { permission: { read: { [`${outside}/asked.png`]: "ask", [`${outside}/denied.png`]: "deny" } } },
      onApproval: () => ({ decision: "no" }),
    },
  );
  symlinkSync(join(outside, "shot.png"), join(root, "link.png"));
  const isAttached = async (run, ...prompt) => {
    await run.prompt(...prompt);
    return eventsOf("turn_started").at(-1).message.attachments?.length === 1;
  };
  const run = await open({ interactive: true });
  expect([await isAttached(run, `See @${outside}/shot.png`), eventsOf("request_opened")]).toEqual([true, []]);
  for (const name of names.slice(1)) expect(await isAttached(run, `See @${outside}/${name}`), name).toBe(false);
  for (const prompt of ["/look", "See @link.png", `See @${root}/link.png`])
    expect(await isAttached(run, prompt), prompt).toBe(false);
  expect(await isAttached(run, "", { input: `See @${outside}/shot.png` })).toBe(false);
  expect(await isAttached(await open(), `See @${outside}/shot.png`)).toBe(false);
  expect(eventsOf("request_opened")).toHaveLength(7);
});
