import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls } from "../../src/testing/index.js";
import { read } from "../sandbox/rig.js";
import { folder } from "../support/files.js";
import { resultsOf, shell } from "./support.js";

test("/tmp is the same for an agent's shell and its file tools, asks nobody, and is no change", async () => {
  const at = `/tmp/${randomUUID()}`;
  const { texts, result, eventsOf } = await resultsOf([
    calls("write_file", { path: `${at}/repro.sh`, content: "echo one\n" }),
    calls("edit_file", { path: `${at}/repro.sh`, old_string: "one", new_string: "two" }),
    shell(`sh repro.sh > x.log; ln -s ${at}/x.log link`, { workdir: at }),
    calls("read_file", { path: `${at}/link` }),
    calls("search_file_content", { pattern: "^two", path: at }),
    calls("list_directory", { path: "/tmp" }),
    shell(`rm -rf ${at}`),
    calls("read_file", { path: `${at}/x.log` }),
  ]);
  expect(texts[0]).toBe(`Created ${at}/repro.sh.`);
  expect(texts[3]).toContain("two");
  expect(texts[4]).toContain(`${at}/x.log:1:two`);
  expect(texts[5]).toContain(at.slice(5));
  expect(texts[6]).toBe("[Exit code 0]");
  expect(texts[7]).toContain(`${at}/x.log does not exist`);
  expect(eventsOf("request_opened")).toEqual([]);
  expect(result.filesChanged).toEqual([]);
  expect(existsSync(at)).toBe(false);
});

test("a link in /tmp is judged by where it leads, and the machine's own files there still ask", async () => {
  const other = folder({ "a.txt": "theirs" });
  const name = `/tmp/${randomUUID()}`;
  const { texts, root } = await resultsOf(
    [
      shell(`ln -s "$PWD" ${name}`),
      calls("write_file", { path: `${name}/.git/hooks/pre-commit`, content: "x" }),
      shell(`rm -rf ${name}/src`),
      calls("read_file", { path: `${name}/../../${join(other, "a.txt")}` }),
      calls("write_file", { path: join(other, "b.txt"), content: "x" }),
      shell("rm -rf /tmp/*"),
    ],
    { files: { "src/a.txt": "a" } },
  );
  for (const text of texts.slice(1)) expect(text).toMatch(/^Refused/);
  expect(read(root, "src/a.txt")).toBe("a");
});

test("a command starts as it would in a terminal: no signal is ignored, and its variables are whole", async () => {
  const env = { "odd.name": "it's é\n", "BASH_FUNC_greet%%": "() { echo hello\n}" };
  const { texts } = await resultsOf(
    [
      shell(
        "grep SigIgn /proc/self/status; printenv odd.name; greet; for fd in 3 4 5 9 62 63; do test ! -e /proc/$$/fd/$fd || echo $fd; done",
      ),
    ],
    { env },
  );
  expect(texts[0]).toBe("SigIgn:\t0000000000000000\nit's é\n\nhello\n[Exit code 0]");
});

test("without a sandbox /tmp is the machine's, and removing a folder there asks", async () => {
  const { texts } = await resultsOf([shell(`rm -rf /tmp/${randomUUID()}`)], {
    config: { sandbox: "danger-full-access" },
  });
  expect(texts[0]).toMatch(/^Refused/);
});
