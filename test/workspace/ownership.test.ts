import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isInside } from "../../src/base/paths.js";
import { Ownership } from "../../src/workspace/ownership.js";
import { folder } from "../support/files.js";
import { owner, read, workspaceAt } from "./setup.js";

test("a claim takes all of its paths or none, and a name that only starts alike is free", () => {
  const ownership = new Ownership();
  ownership.tryClaim(owner("r/a"), ["/w/src/api"]);
  expect(ownership.tryClaim(owner("r/b"), ["/w/docs", "/w/src"])).toBeUndefined();
  expect(ownership.tryClaim(owner("r/b"), ["/w/src/api/new.ts"])).toBeUndefined();
  expect(ownership.ownerOf("/w/docs/a.md")).toBeUndefined();
  expect(ownership.tryClaim(owner("r/b"), ["/w/src/api2"])).toBeDefined();
  expect(ownership.ownerOf("/w/src/api/deep/file")).toEqual(owner("r/a"));
  expect(ownership.ownedByOthers(owner("r/a"))).toEqual(["/w/src/api2"]);
});

test("a release is heard once, and not after the listener has left", () => {
  const ownership = new Ownership();
  let heard = 0;
  const leave = ownership.onRelease(() => heard++);
  const release = ownership.tryClaim(owner("r/a"), ["/w/a"]);
  release();
  release();
  leave();
  ownership.tryClaim(owner("r/b"), ["/w/a"])();
  expect(heard).toBe(1);
});

test("no path ever has two owners", () => {
  const path = fc
    .array(fc.constantFrom("a", "ab", "b"), { minLength: 1, maxLength: 3 })
    .map((parts) => `/${parts.join("/")}`);
  fc.assert(
    fc.property(fc.array(fc.array(path, { minLength: 1, maxLength: 2 })), path, (claims, file) => {
      const ownership = new Ownership();
      const granted = claims.filter((paths, index) => ownership.tryClaim(owner(`r/${index}`), paths));
      expect(granted.filter((paths) => paths.some((owned) => isInside(owned, file))).length).toBeLessThanOrEqual(1);
    }),
  );
});

test("a write to what another owns is refused at once, and goes through after the release", async () => {
  const root = folder();
  const { workspace, agent } = workspaceAt(root);
  const release = workspace.ownership.tryClaim(owner("run/worker-1"), [join(root, "src")]);
  await expect(agent().write("src/a.ts", "lead")).rejects.toMatchObject({
    code: "refused",
    message: expect.stringContaining("src/a.ts is owned by worker-1"),
  });
  await expect(agent("other/lead").write("src/a.ts", "x")).rejects.toThrow("an agent of another run");
  expect(existsSync(join(root, "src"))).toBe(false);
  await agent("run/worker-1").write("src/a.ts", "worker");
  release();
  await agent().write("src/a.ts", "lead");
  expect(read(root, "src/a.ts")).toBe("lead");
});

test("a claim waits for a running command that can write there, but not for one that is shut out", async () => {
  const root = folder({ "api/a": "", "web/b": "" });
  const { workspace, agent } = workspaceAt(root);
  const { ownership } = workspace;
  const release = ownership.tryClaim(owner("run/first"), [join(root, "api")]);
  const command = await agent().begin();
  release();
  expect(ownership.tryClaim(owner("run/second"), [join(root, "api")])).toBeDefined();
  let claimed = ownership.tryClaim(owner("run/third"), [join(root, "web")]);
  expect(claimed).toBeUndefined();
  ownership.onRelease(() => (claimed ??= ownership.tryClaim(owner("run/third"), [join(root, "web")])));
  await command.end();
  expect(claimed).toBeDefined();
});

test("writers of one path take turns, even after one fails", async () => {
  const root = folder();
  const { workspace, agent } = workspaceAt(root);
  const order = [];
  const write = (name) =>
    workspace.changes.write(agent(`run/${name}`), join(root, "file"), async () => {
      order.push(`${name} starts`);
      await new Promise(setImmediate);
      order.push(`${name} ends`);
      if (name === "a") throw new Error("disk full");
      return name;
    });
  const results = await Promise.allSettled([write("a"), write("b")]);
  expect(results).toMatchObject([{ status: "rejected" }, { value: "b" }]);
  expect(order).toEqual(["a starts", "a ends", "b starts", "b ends"]);
});
