import { once } from "node:events";
import { MessageChannel } from "node:worker_threads";
import { expect, test } from "vitest";
import { serve } from "../../src/actor/port.js";

test("a port answers plain calls of the host's methods, nothing else, and nothing once it is revoked", async () => {
  const { port1, port2 } = new MessageChannel();
  const called = [];
  const revoke = serve({ finish: (text) => called.push(text), stop: () => called.push("stop") }, port1);
  const apply = (id, path, type = "RAW") =>
    port2.postMessage({ id, type: "APPLY", path, argumentList: [{ type, value: id }] });
  apply("private", ["stop"]);
  apply("climbing", ["finish", "constructor"]);
  apply("proxied", ["finish"], "HANDLER");
  port2.postMessage({ id: "minting", type: "ENDPOINT" });
  port2.postMessage({ id: "reading", type: "GET", path: ["finish"] });
  apply("plain", ["finish"]);
  expect((await once(port2, "message"))[0].id).toBe("plain");
  revoke();
  apply("late", ["finish"]);
  await once(port1, "message");
  expect(called).toEqual(["plain"]);
  port1.close();
});
