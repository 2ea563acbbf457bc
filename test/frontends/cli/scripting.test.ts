import { execFile, execFileSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { fails, says } from "../../../src/testing/index.js";
import { folder } from "../../support/files.js";
import { CLI, delegatesTo, harness } from "../../support/harness.js";

const echo = {
  lead: ({ userTexts }) => says(`${userTexts.filter((text) => !text.startsWith("[Retinue]")).length} so far`),
};

test("piped input joins the prompt as data, without its secrets, and nothing in it is a mention", async () => {
  const { cli, model } = await harness(echo, {
    files: { ".env": "API_TOKEN=k8Zq2wLp0vXr5Tn7\n", "a.txt": "attached" },
  });
  const input = Buffer.from("\ufeff+API_TOKEN=k8Zq2wLp0vXr5Tn7\n+see @a.txt\n", "utf16le");
  expect((await cli(["run", "Review this"], { input })).code).toBe(0);
  const sent = model.requests("lead")[0].userTexts.join("\n");
  expect(sent).toMatch(/Review this.*\+see @a.txt/s);
  expect(sent).not.toMatch(/k8Zq2wLp0vXr5Tn7|attached/);
});

test("with -, input that comes in pieces is read to its end", async () => {
  const { root, env, model } = await harness(echo);
  const line = '(echo early; sleep 0.3; echo late) | "$@" run Look -';
  await promisify(execFile)("sh", ["-c", line, "sh", process.execPath, CLI], { cwd: root, env });
  expect(model.requests("lead")[0].userTexts.join()).toMatch(/Look.*early\nlate/s);
});

test.each([
  [Buffer.alloc(3 << 20, "x"), "larger than 2 MB"],
  [Buffer.from([0xe5, 0x5c, 0xc4]), "is not UTF-8 text"],
])("input that cannot be used is refused with the cause", async (input, cause) => {
  const { cli, model } = await harness(echo);
  expect(await cli(["run", "Look"], { input })).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  expect(model.requestCount()).toBe(0);
});

test("--continue goes on with the latest conversation, and --resume with a named one", async () => {
  const { cli, run, delegate } = await harness({ ...echo, worker: [says("ok")] });
  expect(await cli(["run", "--continue", "More"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no conversation"),
  });
  const first = await run("One");
  await run("Another");
  await delegate({ agent: "worker" });
  expect((await cli(["run", "--continue", "Two"])).stdout).toBe("2 so far\n");
  expect((await cli(["--model", "scripted", "run", "--continue", "Three"])).stdout).toBe("3 so far\n");
  expect((await cli(["run", "--resume", first.run, "Two"])).stdout).toBe("2 so far\n");
});

test("a failure in an earlier prompt is not this one's", async () => {
  const { cli, run } = await harness({ lead: [...delegatesTo("worker"), says("Mended.")], worker: [fails(400, "no")] });
  expect((await run()).reports[0].failed).toBe(true);
  expect(await cli(["run", "--continue", "Do it yourself"])).toMatchObject({ code: 0, stdout: "Mended.\n" });
});

test("--schema prints the typed answer, and -C moves where paths start", async () => {
  const schema = JSON.stringify({ type: "object", properties: { n: { type: "number" } }, required: ["n"] });
  const { cli, root } = await harness({ lead: [says('```json\n{"n": 1}\n```')] }, { files: { "n.json": schema } });
  const elsewhere = { cwd: folder() };
  expect(await cli(["run", "-C", root, "--schema", "n.json", "Count"], elsewhere)).toMatchObject({
    code: 0,
    stdout: '{"n":1}\n',
  });
  expect((await cli(["-C", root, "runs", "list"], elsewhere)).stdout).toContain("Count");
  expect(await cli(["run", "--schema", "gone.json", "Count"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/gone.json.*does not exist/),
  });
  expect(await cli(["run", "-C", join(root, "gone"), "Count"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not a folder"),
  });
});

test("a command's help lists only the options that it heeds", async () => {
  const { cli } = await harness();
  const [run, list] = await Promise.all([cli(["run", "--help"]), cli(["runs", "list", "--help"])]);
  expect(run.stdout).toMatch(/--schema.*--model.*-C/s);
  expect(list.stdout.match(/^ {2}(?:-h, )?\S+/gm).map((text) => text.trim())).toEqual([
    "--limit",
    "--json",
    "-h, --help",
    "-C",
    "--debug",
  ]);
});

test("bash completes commands, options and their choices", async () => {
  const { env } = await harness();
  const script = `retinue() { "${process.execPath}" "${CLI}" "$@"; }; eval "$(retinue completion bash)"
    try() { COMP_WORDS=(retinue "$@"); COMP_CWORD=$#; _retinue; echo "\${COMPREPLY[*]}"; }
    try runs pr; try run --sch; try run --sandbox read`;
  expect(execFileSync("bash", ["-c", script], { env, encoding: "utf8" })).toBe("prune\n--schema\nread-only\n");
});
