// The client's CPU time for each request of a growing conversation. The scripted server has a process of its own.
import { fork } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import OpenAI from "openai";
import { Gateway } from "../src/gateway/gateway.js";
import type { Message } from "../src/protocol/messages.js";
import { says, scriptedServer } from "../src/testing/index.js";
import { figure } from "./measure.js";

const FILE = "A line of a source file, of the kind that a subagent reads.\n".repeat(68);
const REQUESTS_A_ROUND = 400;
const ROUNDS = 3;

/** Starts a conversation. Each call of the result adds a 4 KB message and reads a whole reply. */
type Client = () => () => Promise<unknown>;

function clientsOf(
  url: string,
  gateway: Gateway,
): Record<"gateway" | "node:http" | "openai" | "openai over node:http", Client> {
  const agent = new Agent({ keepAlive: true });
  const stock = new OpenAI({ baseURL: url, apiKey: "key" });
  const overHttp = new OpenAI({
    baseURL: url,
    apiKey: "key",
    async fetch(address, init) {
      const headers = Object.fromEntries(new Headers(init?.headers));
      const sent = request(String(address), { method: "POST", headers, agent }).end(init?.body);
      return new Response(await text((await once(sent, "response"))[0]));
    },
  });
  const provider = { base_url: url, api: "chat", idle_timeout_seconds: 300 } as const;
  const target = { label: "m", model: "m", providerName: "local", provider, context_window: 1e6 };
  const { signal } = new AbortController();
  const resending =
    (send: (body: OpenAI.ChatCompletionCreateParamsStreaming) => Promise<unknown>): Client =>
    () => {
      const messages: OpenAI.ChatCompletionMessageParam[] = [];
      return () => {
        messages.push({ role: "user", content: FILE });
        return send({ model: "m", stream: true, messages });
      };
    };
  return {
    gateway() {
      const session = gateway.open({ target });
      const messages: Message[] = [];
      // As in a run, the lists stay the same objects. With a new one, the whole history is encoded again.
      const prompt = { system: "", tools: [], messages, signal };
      return async () => {
        messages.push({ role: "user", text: FILE });
        const completion = await session.complete(prompt);
        if ("failure" in completion) throw new Error(completion.failure.message);
      };
    },
    "node:http": resending(async (body) => {
      const sent = request(`${url}/chat/completions`, { method: "POST", agent }).end(JSON.stringify(body));
      return text((await once(sent, "response"))[0]);
    }),
    "openai over node:http": resending(async (body) => {
      await (await overHttp.chat.completions.create(body).asResponse()).text();
    }),
    openai: resending(async (body) => {
      for await (const _ of await stock.chat.completions.create(body));
    }),
  };
}

async function microsecondsOf(client: Client, turns: number): Promise<number> {
  const before = process.cpuUsage();
  for (let conversation = 0; conversation < REQUESTS_A_ROUND / turns; conversation++) {
    const ask = client();
    for (let turn = 0; turn < turns; turn++) await ask();
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / REQUESTS_A_ROUND;
}

if (process.send) {
  const model = await scriptedServer({ "*": says("done") }, { record: false });
  process.once("disconnect", () => model.close()).send?.(model.url);
} else {
  const server = fork(process.argv[1] as string, { execArgv: [] });
  const [url] = await once(server, "message");
  const gateway = new Gateway({});
  for (const turns of [20, 200]) {
    const least: Record<string, number> = {};
    for (let round = 0; round < ROUNDS; round++) {
      for (const [name, client] of Object.entries(clientsOf(url, gateway))) {
        least[name] = Math.min(least[name] ?? Number.POSITIVE_INFINITY, await microsecondsOf(client, turns));
      }
    }
    for (const [name, time] of Object.entries(least)) figure(`${turns} turns, ${name}, CPU µs a request`, time);
    figure(`${turns} turns, gateway ÷ openai as it comes`, Number(least.gateway) / Number(least.openai), 0.5);
  }
  gateway.close();
  server.disconnect();
}
