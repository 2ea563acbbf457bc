// What the conformance suite starts: the built library, with a scripted lead and a person who logs in when told to.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createSupervisor, logInToMcpServer } from "../../dist/index.js";
import { calls, says, scriptedServer } from "../../dist/testing.js";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  grant: given.idp_id_token ? "id_token" : scenario.includes("client-credentials") ? "client_credentials" : undefined,
  client_id: given.client_id,
  client_secret: given.client_secret,
  client_metadata_url: scenario.includes("cimd") ? "https://conformance-test.local/client-metadata.json" : undefined,
  private_key: given.private_key_pem,
  algorithm: given.signing_algorithm,
  idp_token_url: given.idp_token_endpoint,
  idp_client_id: given.idp_client_id,
  id_token: given.idp_id_token,
};

const callFirstTool = ({ tools }) => {
  const tool = tools.find((name) => name.startsWith("mcp__"));
  return tool ? calls(tool, { a: 2, b: 3 }) : says("There is no tool.");
};

const folder = mkdtempSync(join(tmpdir(), "retinue-conformance-"));
const model = await scriptedServer({ lead: (request) => (request.turn > 0 ? says("Done.") : callFirstTool(request)) });
const env = { HOME: folder, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "scripted-key", RETINUE_MODEL: "scripted" };
const config = { mcp_servers: { suite: { url: process.argv.at(-1), oauth } } };
const supervisor = createSupervisor({ cwd: folder, env, config, userConfig: true, yes: true, onQuestion: () => "" });
try {
  for (let logins = 0; ; logins++) {
    const said = [];
    const onEvent = ({ type, message, text, error }) => {
      if ((type === "notice" && message.includes("MCP")) || (type === "tool_ended" && error))
        said.push(message ?? text);
    };
    await supervisor.run("Go.", { onEvent }).result;
    if (said.length === 0) break;
    if (logins === 2 || !said.join().includes("retinue mcp login suite")) throw new Error(said.join("\n"));
    await logInToMcpServer(await supervisor.project(), "suite", { env, open: (url) => fetch(url) });
  }
} finally {
  await supervisor.close();
  await model.close();
  rmSync(folder, { recursive: true });
}
