import { calls, says } from "../../src/testing/index.js";
import { harness } from "../support/harness.js";

export const shell = (command, more = {}) => calls("run_shell_command", { command, ...more });
export const background = (command, more = {}) => shell(command, { background: true, ...more });
export const job = (more = {}) => calls("shell_job", { id: "job-1", ...more });

/** Answers with its argument on port 3000. */
export const SERVER = {
  "server.cjs": `require("http").createServer((_, reply) => reply.end(process.argv[2]))
    .listen(3000, "127.0.0.1", () => console.log("\\x1b[32mready\\x1b[0m to serve"));`,
};

/** Runs a lead with these steps to its end, and gives the texts of its calls' results. */
export async function resultsOf(steps, options = {}) {
  const rig = await harness({ lead: [...steps, says("Done.")] }, options);
  const result = await rig.run();
  return { ...rig, result, texts: rig.eventsOf("tool_ended").map(({ text }) => text) };
}
