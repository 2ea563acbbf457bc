import { spawn } from "node:child_process";
import { type Command, InvalidArgumentError, Option } from "commander";
import { RetinueError } from "../../../base/errors.js";
import { inert, plural } from "../../../base/text.js";
import {
  addMcpServer,
  checkMcpServers,
  logInToMcpServer,
  type McpServerCheck,
  removeMcpServer,
} from "../../../index.js";
import { EXIT, interruption, numberFrom, projectOf } from "../common.js";

interface AddOptions {
  transport?: "stdio" | "http" | "sse";
  url?: string;
  env?: Record<string, string>;
  header?: Record<string, string>;
  bearerTokenEnvVar?: string;
  clientId?: string;
  callbackPort?: number;
}

const pairs =
  (separator: string, example: string) =>
  (text: string, earlier: Record<string, string> = {}) => {
    const at = text.indexOf(separator);
    if (at < 1) throw new InvalidArgumentError(`It takes the form ${example}.`);
    return { ...earlier, [text.slice(0, at).trim()]: text.slice(at + 1).trim() };
  };

function settingsOf([first, ...args]: string[], options: AddOptions) {
  const { transport, env, header: headers, clientId: client_id, callbackPort: callback_port } = options;
  const isRemote = options.url !== undefined || (transport ? transport !== "stdio" : /^https?:\/\//i.test(first ?? ""));
  const misplaced = isRemote
    ? env || args.length > 0 || (options.url && first)
    : headers || options.bearerTokenEnvVar || client_id || callback_port;
  if (misplaced) {
    const kinds = "Arguments and --env are for a program. Headers, tokens and logins are for an address.";
    throw new RetinueError("invalid_usage", `${kinds} Give only one kind.`);
  }
  if (!isRemote) return { command: first, args: args.length > 0 ? args : undefined, env };
  return {
    url: options.url ?? first,
    transport: transport === "sse" ? transport : undefined,
    headers,
    bearer_token_env_var: options.bearerTokenEnvVar,
    oauth: client_id || callback_port ? { client_id, callback_port } : undefined,
  };
}

function lineOf(check: McpServerCheck): string {
  const head = `${check.name}  ${check.target}`;
  if (check.state !== "connected") return `${head}\n  ${check.state === "off" ? "off" : check.reason}`;
  const offers = [plural(check.tools.length, "tool"), check.hasResources && "resources", check.hasPrompts && "prompts"];
  return `${head}\n  connected: ${offers.filter(Boolean).join(", ")}`;
}

function openPage(url: string): void {
  const opener = process.env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  // With no browser, the printed address serves.
  spawn(opener, [url], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

export function registerServerCommands(mcp: Command): void {
  mcp
    .command("add <name> [target...]")
    .description("add a server to your config: an address, or after -- a command")
    .addOption(new Option("-t, --transport <kind>", "how it is reached").choices(["stdio", "http", "sse"]))
    .option("--url <address>", "its address")
    .option("-e, --env <NAME=value>", "a variable for the command; may be repeated", pairs("=", "NAME=value"))
    .option("-H, --header <Name: value>", "a header to send; may be repeated", pairs(":", '"Name: value"'))
    .option("--bearer-token-env-var <NAME>", "the variable that holds its token")
    .option("--client-id <id>", "an OAuth client that is registered already")
    .option("--callback-port <port>", "the port of that client's redirect address", numberFrom(1, { most: 65_535 }))
    .action(async (name: string, target: string[], options: AddOptions, command: Command) => {
      const file = await addMcpServer(await projectOf(command), name, settingsOf(target, options));
      console.log(`Added ${name} to ${file}. Try it with: retinue mcp list`);
    });
  mcp
    .command("list")
    .description("connect to each server, and show what it offers")
    .option("--json", "print JSON")
    .action(async ({ json }: { json?: boolean }, command: Command) => {
      const project = await projectOf(command);
      const checks = await checkMcpServers(project);
      const text = checks.map(lineOf).join("\n") || "No MCP server is configured. Add one with: retinue mcp add";
      console.log(json ? JSON.stringify(checks, undefined, 2) : inert(text));
      if (project.trust.pending.some(({ fields }) => /mcp/i.test(Object.keys(fields).join())))
        console.error("Servers that wait for your trust are not listed. See: retinue status");
      if (checks.some(({ state }) => state === "failed")) process.exitCode = EXIT.failed;
    });
  mcp
    .command("login <name>")
    .description("log in to a server by OAuth")
    .option("--no-browser", "only print the address to open")
    .action(async (name: string, { browser }: { browser: boolean }, command: Command) => {
      const open = (url: string): void => {
        console.error(`Log in at this address. Retinue waits for 10 minutes.\n${url}`);
        if (browser) openPage(url);
      };
      await logInToMcpServer(await projectOf(command), name, { open, signal: interruption() });
      console.log(inert(`Logged in to ${name}.`));
    });
  mcp
    .command("remove <name>")
    .description("take a server out of your config, and forget its login")
    .action(async (name: string, _, command: Command) => {
      const outcome = await removeMcpServer(await projectOf(command), name);
      const turnedOff = `${name} is defined in another file, which is left as it is. Your config now turns it off.`;
      console.log(inert(outcome === "removed" ? `Removed ${name}.` : turnedOff));
    });
}
