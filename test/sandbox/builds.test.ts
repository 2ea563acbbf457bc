import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, repository } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, sh } from "./rig.js";

describe.skipIf(!has("bwrap"))("builds in the default sandbox", () => {
  test.skipIf(!has("make", "python3"))(
    "make runs a Python script that uses temporary files and processes",
    async () => {
      const script = "import multiprocessing as m, tempfile\nwith tempfile.TemporaryFile(), m.Lock(): print(6 * 7)";
      const root = repository({
        Makefile: "include .env\nout:\n\tpython3 job.py > out\n",
        "job.py": script,
        ".env": "A=1",
      });
      const { sh } = await project(root);
      expect(await sh("make -s && cat out")).toMatchObject({ text: "42\n[Exit code 0]", changed: ["out"] });
    },
  );

  test("the cache lasts from agent to agent, apart from the user's and from read-only agents'", async () => {
    const home = folder({ ".cache/ms-playwright/browser": "downloaded\n" });
    const { agent } = await project(folder(), { home });
    const caches = "$XDG_CACHE_HOME $GOCACHE $UV_CACHE_DIR $PIP_CACHE_DIR";
    const write = (text) => `for c in ${caches}; do mkdir -p $c && echo ${text} > $c/entry || exit; done`;
    expect((await sh(agent(), write("built"))).exitCode).toBe(0);
    expect((await sh(agent({ readOnly: true }), write("poison"))).exitCode).toBe(0);
    const { text } = await sh(agent(), "cat $GOCACHE/entry $XDG_CACHE_HOME/ms-playwright/browser");
    expect(text).toBe("built\ndownloaded\n[Exit code 0]");
    expect(readdirSync(join(home, ".cache"))).toEqual(["ms-playwright"]);
  });

  test("npm keeps the user's registry, though their token is hidden", async () => {
    const npmrc =
      "\ufeffregistry = http://mirror.invalid/\r\n//mirror.invalid/:_authToken=plum\r\n@a:registry=http://u:plum@b/";
    const { sh } = await project(folder(), { home: folder({ ".npmrc": npmrc }) });
    const { text } = await sh("npm config get registry; cat ~/.npmrc");
    expect(text).toMatch(/^http:\/\/mirror\.invalid\/\n/);
    expect(text).not.toContain("plum");
  });
});

test.skipIf(!has("bwrap", "python3"))(
  "a Python traceback is blamed on the sandbox only where it is the cause",
  async () => {
    const { sh } = await project(folder());
    for (const code of ["import absent", "open('absent')"]) {
      expect((await sh(`python3 -c "${code}"`)).text).toMatch(/NotFoundError.*\n\[Exit code 1\]$/);
    }
    const request = "import urllib.request as r; r.urlopen('http://localhost:3000')";
    expect((await sh(`python3 -c "${request}"`)).text).toMatch(/\[Exit code 1\]\n\[Nothing listens there[^\n]*$/);
  },
);

test.skipIf(!has("bwrap")).each([
  ["Connection refused at java.base/java.net.Socket.connect", /Nothing listens there/],
  ["java.net.UnknownHostException: repo.invalid", /has no network/],
  ["Could not resolve host: repo.invalid, then Connection refused", /has no network/],
  ["Failed to connect to 0.0.0.0 port 8000", /Nothing listens there/],
  ["connect ENOENT /home/me@work/.colima/api.sock", /Unix sockets/],
  ["dial unix /run/shop/api.sock: no such file", /Unix sockets/],
  ["connection to server on socket /run/postgresql/.s.PGSQL.5432 failed", /Unix sockets/],
  ["FAIL /src/chat.socket.test.ts", /\[Exit code 1\]$/],
])("a failure that prints %s gets the note that fits", async (output, note) => {
  const { sh } = await project(folder({ output }));
  expect((await sh("cat output; false")).text).toMatch(note);
});
