import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { calls, says } from "../../src/testing/index.js";
import { noShell, UNCONFIGURED } from "../frontends/terminal/support.js";
import { folder } from "../support/files.js";
import { CLI, gate, harness } from "../support/harness.js";
import { has } from "../support/programs.js";
import { conversation, inTmux } from "../support/tmux.js";

test("a silent pipe holds a run up for 3 s, and with - for as long as it takes", async () => {
  const { root, env, model } = await harness({ lead: () => says("Done.") });
  const start = (...words) => {
    const child = spawn(process.execPath, [CLI, "run", ...words], { cwd: root, env });
    onTestFinished(() => void child.kill("SIGKILL"));
    const errors = [];
    child.stderr.on("data", (text) => errors.push(text));
    return { child, ended: once(child, "close").then(([code]) => ({ code, stderr: errors.join("") })) };
  };
  const patient = start("Patient", "-");
  expect(await start("Hasty").ended).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("No input came in 3 s"),
  });
  patient.child.stdin.end("late words");
  expect((await patient.ended).code).toBe(0);
  expect(model.requests("lead").at(-1).userTexts.join()).toMatch(/Patient.*late words/s);
});

test.skipIf(noShell)("a first start plays the demo, and then asks again", async () => {
  const { term } = await conversation({}, { env: UNCONFIGURED, ready: "Watch the demo" });
  await term.press("Enter");
  await term.printed(/Run \S+: completed[\s\S]*Where does your model run\?/);
  await term.press("Escape");
  await term.shows("/setup asks again");
  await term.press("C-d");
  await term.shows("[exit 0, modes restored]");
});

test.skipIf(noShell).each([
  ["it is done", says("Over.")],
  ["it needs the person", calls("ask_user", { question: "Which?" })],
])("the bell rings when %s", async (_, step) => {
  const released = gate();
  const { term } = await conversation({ lead: () => released.opened.then(() => step) });
  await term.send("Go");
  await term.tmux("new-window", "-t", ":9", "cat");
  released.open();
  await expect.poll(() => term.tmux("display-message", "-p", "-t", ":0", "#{window_bell_flag}")).toBe("1\n");
});

/** How each shell starts with the line from the manual. */
const SHELLS = {
  bash: [["bash", "--norc"], 'eval "$(retinue completion bash)"'],
  zsh: [["zsh", "-f"], 'autoload -U compinit; compinit -u -D; eval "$(retinue completion zsh)"'],
  fish: [["fish", "--no-config"], "set fish_autosuggestion_enabled 0; retinue completion fish | source"],
};

for (const [name, [command, setUp]] of Object.entries(SHELLS)) {
  test.skipIf(!has("tmux", name))(`Tab in ${name} completes commands, options, their choices and files`, async () => {
    const bin = folder({ retinue: `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n` });
    chmodSync(join(bin, "retinue"), 0o755);
    const env = { PATH: `${bin}:${process.env.PATH}`, HOME: folder(), LANG: "C.UTF-8" };
    const term = await inTmux(command, { cwd: folder({ "bugs.json": "" }), env, columns: 160 });
    await term.send(`${setUp}; echo ready$HOME`);
    await term.shows("ready/");
    for (const [typed, wanted] of [
      ["doc", /retinue doctor\n/],
      ["runs pr", /retinue runs prune\n/],
      ["run --sch", /retinue run --schema\n/],
      ["run 'two words' --sandbox read", /--sandbox read-only\n/],
      ["run --sandbox=read", /--sandbox=read-only\n/],
      ["run --schema bu", /--schema bugs\.json\n/],
      ["--model=x completion f", /completion fish\n/],
      ["completion \t", /bash +fish +zsh/],
    ]) {
      await term.type(`retinue ${typed}\t`);
      await term.shows(wanted);
      await term.press("C-u", "C-l");
      await term.hides("retinue ");
    }
  });
}
