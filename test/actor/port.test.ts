import { once } from "node:events";
import { MessageChannel } from "node:worker_threads";
import { expect, test } from "vitest";
import { serve } from "../../src/actor/port.js";

test("a port answers plain calls of its own methods, and nothing else", async () => {
  const { port1, port2 } = new MessageChannel();
  const called = [];
  serve({ perform: (text) => called.push(text), stop: () => called.push("stop") }, port1);
  const apply = (id, path, type = "RAW") =>
    port2.postMessage({ id, type: "APPLY", path, argumentList: [{ type, value: id }] });
  apply("private", ["stop"]);
  apply("climbing", ["perform", "constructor"]);
  apply("proxied", ["perform"], "HANDLER");
  port2.postMessage({ id: "minting", type: "ENDPOINT" });
  port2.postMessage({ id: "reading", type: "GET", path: ["perform"] });
  apply("plain", ["perform"]);
  expect((await once(port2, "message"))[0].id).toBe("plain");
  expect(called).toEqual(["plain"]);
  port1.close();
});
