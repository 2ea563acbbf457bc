// What one agent has for itself, beyond the scope that it shares with its role: a /tmp and a localhost.

import { isInside } from "../base/paths.js";
import type { Jobs } from "../exec/jobs.js";
import { realPathOf } from "../files/locate.js";
import { policyOf } from "../policy/policy.js";
import { DEFAULTS } from "../policy/rulebook.js";
import { keyOf, type OwnTemp, type Place, type Policy } from "../policy/rules.js";
import type { Scope } from "../policy/scope.js";
import type { RuleRef } from "../protocol/calls.js";
import { hasFullAccess, mayUseNetwork } from "./grants.js";
import { existingScratchOf, type ScratchOwner, scratchOf } from "./scratch.js";

/** Only these are judged by what the agent has for itself. */
const MAY_STAY_INSIDE = /\b(?:rm|curl|wget)\b/;

interface SandboxedAgent extends ScratchOwner {
  readonly jobs: Jobs;
}

/** What allows an agent to fetch from its own job. */
export const OWN_PORT: RuleRef = { key: "webfetch", pattern: "a port of the agent's own job", source: DEFAULTS };

export function scopeFor(agent: SandboxedAgent, shared: Scope, allowedPorts: readonly number[] = []): Scope {
  const replacesTmp = process.platform === "linux" && !hasFullAccess(shared);
  const temp: OwnTemp = {
    replacesTmp,
    get folder() {
      return scratchOf(agent).temp;
    },
    holds(path) {
      const scratch = existingScratchOf(agent);
      return scratch !== undefined && isInside(scratch.temp, path);
    },
    leadsInside: (path) => temp.holds(realPathOf({ ...shared, temp }, path, "write")),
    shown(text) {
      const scratch = replacesTmp && existingScratchOf(agent);
      return scratch ? text.replaceAll(scratch.temp, "/tmp") : text;
    },
  };
  const { layers, offers, singledOut } = shared.policy;
  const policy: Policy = {
    layers,
    offers,
    singledOut,
    get pathSignature() {
      return shared.policy.pathSignature;
    },
    decide(key, subject, caution) {
      const kind = keyOf(key);
      if ((kind === "read" || kind === "edit") && temp.holds(subject)) {
        // As in a shell line, only a rule that someone wrote for such a path has a say.
        const verdict = shared.policy.decide(key, `/tmp${subject.slice(temp.folder.length)}`, caution);
        const { rule } = verdict;
        return rule && rule.source !== DEFAULTS && !/^\*+$/.test(rule.pattern) ? verdict : { action: "allow" };
      }
      if (kind === "webfetch" && agent.jobs.portFor(subject)) {
        const verdict = shared.policy.decide(key, subject, caution);
        return verdict.rule?.source === DEFAULTS ? { action: "allow", rule: OWN_PORT } : verdict;
      }
      if (kind !== "bash" || !MAY_STAY_INSIDE.test(subject)) return shared.policy.decide(key, subject, caution);
      const isServing = agent.jobs.live.some(({ spec }) => spec.sharesLocalhost);
      const ownPorts: Place["ownPorts"] = isServing ? "all" : mayUseNetwork(shared) ? allowedPorts : [];
      return policyOf(layers, { ...shared, temp, ownPorts }).decide(key, subject, caution);
    },
  };
  return { ...shared, temp, policy };
}
