// The half of the relay that runs in an agent's network. Its arguments are the ports of the machine's that are allowed.
import { deliver, INWARD, OUTWARD, sendOn } from "../src/protocol/relay.js";

const listeners = process.argv.slice(2).flatMap((port) => [
  sendOn({ host: "127.0.0.1", port: Number(port) }, Number(port), () => OUTWARD),
  // Not every machine has IPv6.
  sendOn({ host: "::1", port: Number(port) }, Number(port), () => OUTWARD).catch(() => {}),
]);

Promise.all([deliver(INWARD, () => true), ...listeners]).then(
  () => {
    console.log("ready");
    setInterval(() => {}, 2 ** 30);
  },
  (error) => console.log(error.message),
);
