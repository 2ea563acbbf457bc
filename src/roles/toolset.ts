import type { AgentDefinition } from "../agents/definition.js";
import { RetinueError } from "../base/errors.js";
import { jsonSchemaOf } from "../base/schema.js";
import { closest, oneLine } from "../base/text.js";
import type { ToolSpec } from "../gateway/session.js";
import type { ToolCall } from "../protocol/messages.js";
import { callMeant } from "../tools/lenient/calls.js";
import { type Tool, ToolError } from "../tools/tool.js";
import { isOffered, type Offering } from "./rights.js";

const MOST_LISTED = 50;

export interface ToolSources {
  isLead: boolean;
  /** Those that come with its part: reporting for a subagent, delegating for a lead. */
  own: Tool[];
  /** All that its file and the rules choose from. */
  known: Tool[];
  leadTools(): Tool[];
}

const schemas = new WeakMap<object, { parameters: object; bytes: number }>();

/** Worked out once for each tool, however many runs there are. */
function schemaOf({ input, parameters: given, unlisted }: Tool): { parameters: object; bytes: number } {
  let schema = schemas.get(given ?? input);
  if (!schema) {
    const parameters = given ?? jsonSchemaOf(input, unlisted);
    schema = { parameters, bytes: JSON.stringify(parameters).length };
    schemas.set(given ?? input, schema);
  }
  return schema;
}

function without(schema: { properties?: object }, names: string[]): object {
  const listed = Object.entries(schema.properties ?? {}).filter(([name]) => !names.includes(name));
  return { ...schema, properties: Object.fromEntries(listed) };
}

const listsOnlyMcpTools = ({ tools = [] }: AgentDefinition): boolean =>
  tools.length > 0 && tools.every((tool) => tool.startsWith("mcp__"));

/** The tools of one role, and what it is told when it calls another. */
export class Toolset {
  readonly specs: ToolSpec[] = [];
  /** About what the specs add to a request. */
  readonly bytes: number = 0;
  readonly #tools: Map<string, Tool>;
  readonly #names: string[];

  /** Throws for a subagent that would be left with none of the tools that it lists. */
  constructor(
    private readonly sources: ToolSources,
    private readonly offering: Offering,
  ) {
    const { definition } = offering;
    const offered = sources.known.filter((tool) => !tool.comesWith && isOffered(tool, offering));
    if (!sources.isLead && offered.length === 0 && listsOnlyMcpTools(definition)) {
      throw new RetinueError(
        "invalid_config",
        `None of the tools of ${definition.name} is available: ${definition.tools?.join(", ")}. Configure their MCP servers.`,
      );
    }
    this.#tools = new Map([...sources.own, ...offered].map((tool) => [tool.name, tool]));
    for (const tool of this.#tools.values()) {
      const { name } = tool;
      const { description = tool.description, unlisted } = tool.shownTo?.(offering) ?? {};
      const { parameters, bytes } = schemaOf(tool);
      this.specs.push({ name, description, parameters: unlisted?.length ? without(parameters, unlisted) : parameters });
      this.bytes += JSON.stringify({ name, description, parameters: {} }).length + bytes;
    }
    for (const tool of sources.known) {
      if (tool.comesWith && this.#tools.has(tool.comesWith) && !this.#tools.has(tool.name))
        this.#tools.set(tool.name, tool);
    }
    this.#names = [...this.#tools.keys()];
  }

  /** A model's call, under Retinue's name for the tool. */
  meant(call: ToolCall): Omit<ToolCall, "id"> {
    return callMeant(call, this.#names);
  }

  /** Throws a `ToolError` for a tool that the role does not have. */
  named(name: string): Tool {
    const tool = this.#tools.get(name);
    if (!tool) throw this.#lacking(name);
    return tool;
  }

  #lacking(name: string): ToolError {
    const { isLead, known, leadTools } = this.sources;
    const isLeads = leadTools().some((tool) => tool.name === name);
    if (isLeads && !isLead) {
      return new ToolError(
        "depth_limit",
        "A subagent cannot delegate or manage agents. Do the work yourself, or report what is left.",
      );
    }
    const names = this.specs.map((spec) => spec.name);
    const choices = `Your tools: ${names.slice(0, MOST_LISTED).join(", ") || "none"}.`;
    if (isLeads || name.startsWith("mcp__") || known.some((tool) => tool.name === name)) {
      const why = this.offering.scope.sandbox === "read-only" ? ", which is read-only" : "";
      return new ToolError("refused", `${oneLine(name)} is not allowed for this agent${why}. ${choices}`);
    }
    const meant = closest(name, names);
    const remedy = meant ? `Did you mean ${meant}?` : choices;
    return new ToolError("unknown_tool", `There is no tool named "${oneLine(name)}". ${remedy}`);
  }
}
