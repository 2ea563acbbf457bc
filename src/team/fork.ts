// A fork starts with the lead's conversation, prompt and list of tools, so that its requests hit the lead's cache. Its
// rights are still those of its own role and limits.
import { type AgentDefinition, mayUse } from "../agents/definition.js";
import { RetinueError } from "../base/errors.js";
import type { ModelTarget } from "../config/settings.js";
import { keyOf } from "../policy/rules.js";
import type { Delegation } from "../protocol/report.js";
import { limitsFact, modeFact } from "../roles/facts.js";
import { timeAndTurnsOf } from "../roles/rights.js";
import type { Roles } from "../roles/roles.js";

function readsLess(definition: AgentDefinition, { reads }: Delegation, roles: Roles): boolean {
  const { root } = roles.project.place;
  const verdictOf = (agent: AgentDefinition) => roles.scopeOf(agent).policy.decide("read", root).action;
  return (
    reads !== undefined ||
    (mayUse(roles.lead, "read_file") && !mayUse(definition, "read_file")) ||
    verdictOf(definition) !== verdictOf(roles.lead) ||
    definition.layers.some(({ rules }) => rules.some(({ key, action }) => keyOf(key) === "read" && action !== "allow"))
  );
}

/** Throws if the conversation may hold what this subagent, or its provider, is not meant to see. */
export function checkFork(definition: AgentDefinition, delegation: Delegation, model: ModelTarget, roles: Roles): void {
  const refused = (why: string) =>
    new RetinueError(
      "invalid_usage",
      `${definition.name} cannot be a fork, as ${why}. Leave out fork, and give it a full brief.`,
    );
  if (readsLess(definition, delegation, roles)) throw refused("it may read less than the conversation holds");
  const { providerName } = roles.modelOf(roles.lead, true);
  if (model.providerName !== providerName)
    throw refused(`${model.label} is not with the lead's provider, ${providerName}`);
}

/** What a fork is told in the place of its role's system prompt. */
export function forkBrief(definition: AgentDefinition, delegation: Delegation, prompt: string, roles: Roles): string {
  const limits = limitsFact(timeAndTurnsOf(roles.project.config, definition));
  const { sandbox } = roles.scopeOf(definition, { readOnly: delegation.readOnly });
  return `[Retinue] From here on you are not the lead, but its fork, the subagent ${JSON.stringify(definition.name)}. ${prompt}
Do only the task below. You cannot delegate, and your role may lack some of the listed tools. Read a file again before you replace or cite it. End with a plain answer, which is all that the lead gets: cite files, lines and commands.
${modeFact(sandbox)} ${limits}

`;
}
