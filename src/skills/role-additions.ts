import { mayUse } from "../agents/definition.js";
import { faultOf } from "../agents/file-access.js";
import { nameKey } from "../agents/find.js";
import type { RoleContext } from "../api/extension.js";
import { clip, oneLine } from "../base/text.js";
import type { Location } from "../config/imports/location.js";
import { skillsFor } from "./catalog.js";
import { mayShow, type ReadRules } from "./files.js";
import { listing } from "./listing.js";
import { loadSkill, skillText } from "./load-skill.js";
import type { Skill } from "./skill.js";

const MOST_PRELOADED_BYTES = 65_536;

/** The texts that the role's file wants in its prompt. */
function preloaded({ definition, scope, notice }: RoleContext, skills: Map<string, Skill>, reader: ReadRules) {
  const texts = new Map<Skill, string>();
  const skip = (name: string, why: string): void =>
    notice({ path: definition.path, message: `The skill "${oneLine(name)}" is not preloaded: ${why}.` });
  for (const name of definition.skills?.preload ?? []) {
    const skill = skills.get(nameKey(name));
    try {
      if (!skill) skip(name, "the agent has none of that name");
      else if (scope.policy.decide("skill", skill.name).action !== "allow") skip(name, "a rule asks about it");
      else texts.set(skill, clip(skillText(skill, reader), MOST_PRELOADED_BYTES, "load_skill has the rest."));
    } catch (error) {
      skip(name, faultOf(error));
    }
  }
  return texts;
}

export function extendRole(role: RoleContext, skillFolders: readonly Location[]) {
  const { definition, scope } = role;
  const canLoad = mayUse(definition, "load_skill") && scope.policy.offers("load_skill");
  if (!canLoad && !definition.skills?.preload?.length) return undefined;
  const reader = { root: scope.root, policy: scope.policy, config: role.run.project.config };
  const isOpen = ({ name, origin, file }: Skill): boolean =>
    scope.policy.decide("skill", name).action !== "deny" && mayShow(reader, origin, file);
  const skills = new Map([...skillsFor(role, skillFolders)].filter(([, skill]) => isOpen(skill)));
  const texts = preloaded(role, skills, reader);
  const listed = [...skills.values()].filter((skill) => !skill.onRequest && !texts.has(skill));
  return {
    tools: skills.size > 0 ? [loadSkill(skills, listed, reader)] : [],
    prompt: [...texts.values(), ...(canLoad && listed.length > 0 ? [listing(listed)] : [])].join("\n\n"),
  };
}
