// A request to the Messages API, read under the rules that Anthropic documents.
import { hash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { roleOf } from "../../protocol/identity.js";
import type { ScriptedRequest, ScriptedResult } from "../request.js";

export interface Block {
  type?: string;
  text?: string;
  thinking?: string;
  signature?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Block[];
  source?: { media_type?: string; data?: string };
  cache_control?: { type?: string; ttl?: string } | null;
}

export interface Body {
  model?: string;
  max_tokens?: number;
  system?: string | Block[];
  tools?: (Block & { input_schema?: { type?: string } })[];
  tool_choice?: { type?: string };
  thinking?: { type?: string; budget_tokens?: number };
  output_config?: object;
  temperature?: number;
  cache_control?: Block["cache_control"];
  messages?: { role: string; content: string | Block[] }[];
}

/** A block in the order in which a model reads it: tools, system prompt, messages. */
export interface Position {
  block: Block;
  /** As an error names it, such as `messages.1.content.0`. */
  path: string;
  /** A hash of all blocks up to and including this one, without their cache marks. */
  digest: string;
}

const MOST_MARKS = 4;
const LEAST_BUDGET = 1024;

const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

const textOf = (content: Block["content"]): string =>
  blocksOf(content)
    .flatMap((block) => block.text ?? [])
    .join("\n");

export const unmarked = (block: Block): string => JSON.stringify({ ...block, cache_control: undefined });

export function positionsOf({ tools = [], system, messages = [] }: Body): Position[] {
  const lists = [
    { name: "tools", side: "", blocks: tools },
    { name: "system", side: "", blocks: blocksOf(system) },
    ...messages.map(({ role, content }, at) => ({
      name: `messages.${at}.content`,
      side: role,
      blocks: blocksOf(content),
    })),
  ];
  let digest = "";
  return lists.flatMap(({ name, side, blocks }) =>
    blocks.map((block, at) => {
      digest = hash("sha1", digest + side + unmarked(block), "base64");
      return { block, path: `${name}.${at}`, digest };
    }),
  );
}

/** A hash of the thinking and one of all that came before it, so that an error can say which of them changed. */
export const signatureOf = (thinking: string, prefix = ""): string =>
  `${hash("sha1", thinking, "base64url")}.${hash("sha1", prefix, "base64url")}`;

function rule(holds: unknown, message: string): void {
  if (!holds) throw new Error(message);
}

function checkSettings({ model, max_tokens = 0, tools = [], tool_choice, thinking, temperature = 1 }: Body): void {
  rule(model, "model: Field required");
  rule(Number.isInteger(max_tokens) && max_tokens > 0, "max_tokens: Field required");
  rule(!tool_choice || tool_choice.type, "tool_choice: Input should be an object");
  rule(new Set(tools.map(({ name }) => name)).size === tools.length, "tools: Tool names must be unique.");
  for (const [at, { name = "", input_schema }] of tools.entries()) {
    rule(/^[\w-]{1,128}$/.test(name), `tools.${at}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`);
    rule(input_schema?.type === "object", `tools.${at}.input_schema.type: Input should be 'object'`);
  }
  const { type = "disabled", budget_tokens = 0 } = thinking ?? {};
  rule(type === "disabled" || temperature === 1, "`temperature` may only be set to 1 when thinking is enabled.");
  if (type !== "enabled") return;
  rule(
    budget_tokens >= LEAST_BUDGET,
    `thinking.enabled.budget_tokens: Input should be greater than or equal to ${LEAST_BUDGET}`,
  );
  rule(budget_tokens < max_tokens, "`max_tokens` must be greater than `thinking.budget_tokens`.");
}

function checkBlocks(body: Body): void {
  const positions = positionsOf(body);
  const marks = positions.filter(({ block }) => block.cache_control).length + (body.cache_control ? 1 : 0);
  rule(marks <= MOST_MARKS, `A maximum of ${MOST_MARKS} blocks with cache_control may be provided. Found ${marks}.`);
  for (const [at, { block, path }] of positions.entries()) {
    const { type, text, thinking = "", signature = "", source, cache_control } = block;
    rule(
      !cache_control || cache_control.type === "ephemeral",
      `${path}.cache_control.type: Input should be 'ephemeral'`,
    );
    if (type === "text") rule(text?.trim(), `${path}: text content blocks must contain non-whitespace text`);
    if (type === "image") {
      rule(
        /^image\/(jpeg|png|gif|webp)$/.test(source?.media_type ?? ""),
        `${path}.image.source.base64.media_type: not valid`,
      );
      rule((source?.data?.length ?? 0) <= 5 * 2 ** 20, `${path}.image.source.base64: image exceeds 5 MB maximum`);
    }
    if (type !== "thinking") continue;
    rule(!cache_control, `${path}.thinking.cache_control: Extra inputs are not permitted`);
    const invalid = `${path}: Invalid \`signature\` in \`thinking\` block.`;
    const expected = signatureOf(thinking, positions[at - 1]?.digest);
    rule(signature.split(".")[0] === expected.split(".")[0], invalid);
    rule(signature === expected, `${invalid} The block is bound to a different conversation.`);
  }
}

/** Throws where the API would answer 400. Like the API, it joins messages of one role that follow each other. */
export function readMessagesRequest(raw: Buffer, headers: IncomingHttpHeaders): ScriptedRequest {
  const body: Body = JSON.parse(raw.toString());
  const { messages = [], tools = [] } = body;
  rule(headers["anthropic-version"], "anthropic-version: header is required");
  rule(messages[0]?.role === "user", 'messages: the first message must use the "user" role');
  checkSettings(body);
  checkBlocks(body);

  let turn = 0;
  const userTexts: string[] = [];
  const results: ScriptedResult[] = [];
  const ids = new Set<string>();
  const open = new Map<string | undefined, Block>();
  /** The first block of the turn that the model is in the middle of. */
  let opening: Block | undefined;
  const requireAnswers = (at: number) =>
    rule(
      open.size === 0,
      `messages.${at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...open.keys()].join(", ")}.`,
    );
  for (const [at, { role, content }] of messages.entries()) {
    const blocks = blocksOf(content);
    rule(role === "user" || role === "assistant", `messages.${at}.role: Input should be 'user' or 'assistant'`);
    rule(blocks.length > 0, `messages.${at}: all messages must have non-empty content`);
    if (role === "assistant" && messages[at - 1]?.role !== role) {
      requireAnswers(at);
      turn++;
      opening = blocks.some(({ type }) => type === "tool_use") ? (opening ?? blocks[0]) : undefined;
    }
    for (const block of blocks) {
      if (block.type === "tool_use") {
        const { id = "", input } = block;
        rule(/^[\w-]+$/.test(id), `messages.${at}: tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`);
        rule(!ids.has(id), `messages.${at}: \`tool_use\` ids must be unique`);
        rule(
          input && typeof input === "object" && !Array.isArray(input),
          `messages.${at}: tool_use.input: Input should be an object`,
        );
        ids.add(id);
        open.set(id, block);
      } else if (block.type === "tool_result") {
        const call = open.get(block.tool_use_id);
        rule(
          open.delete(block.tool_use_id),
          `messages.${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}.`,
        );
        results.push({ name: call?.name ?? "", arguments: JSON.stringify(call?.input), text: textOf(block.content) });
      } else if (role === "user") {
        requireAnswers(at);
        if (block.text) userTexts.push(block.text);
      }
    }
  }
  requireAnswers(messages.length - 1);
  rule(
    body.thinking?.type !== "enabled" || !opening || opening.type?.endsWith("thinking"),
    "Expected `thinking` or `redacted_thinking`: with thinking enabled, the turn under way must start with it.",
  );

  const system = textOf(body.system);
  return {
    api: "anthropic",
    role: roleOf(system) ?? "*",
    system,
    turn,
    task: userTexts[0] ?? "",
    userTexts,
    tools: body.tool_choice?.type === "none" ? [] : tools.map(({ name = "" }) => name),
    results,
    body,
    headers,
    bytes: raw.length,
  };
}
