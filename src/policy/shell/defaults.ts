import { type Default, isSpecific, namesKey, type RuleEntry } from "../rulebook.js";
import type { Place } from "../rules.js";
import { HAZARDS, type Hazard } from "./hazards.js";
import { readLine } from "./line.js";
import { plainPattern } from "./patterns.js";

export const NETWORK: Default = {
  action: "ask",
  key: "network",
  pattern: "*",
  reason: "This command asks for the network.",
  liftedBy: (allow) => namesKey(allow) || isSpecific(allow),
};

export const CREDENTIALS: Default = {
  action: "ask",
  key: "credentials",
  pattern: "*",
  reason: "This command, and the install scripts that it runs, could read your credentials for package registries.",
  needsPerson: true,
  liftedBy: namesKey,
};

export const SHARED_NETWORK: Default = {
  ...NETWORK,
  reason: "This command would get the network that another command in the line needs. Run the two separately.",
  liftedBy: (allow) => allow.rule.key === "network" || isSpecific(allow),
};

export const COMPUTED_WITH_GIT: Default = {
  action: "ask",
  key: "bash",
  pattern: "a computed command",
  reason: "This computed command could commit or discard work, as its line may write git's data. Run it separately.",
  liftedBy: () => false,
};

export const OUTSIDE_SANDBOX: Default = {
  action: "ask",
  key: "outside_sandbox",
  pattern: "*",
  reason: "This command would run outside the sandbox, with all of the person's rights and credentials.",
  needsPerson: true,
  liftedBy: () => false,
};

/** Only an allow that itself names the hazard lifts this: `git push *` does, and `git *` does not. */
export function hazardDefault({ kind, pattern, reason = HAZARDS[kind].reason }: Hazard, place: Place): Default {
  const liftedBy = ({ rule, catchAll }: RuleEntry) => {
    if (rule.key === "network") return kind === "network";
    const ownWords = plainPattern(rule.pattern)
      .replace(/[^\w *./=@:-]/g, "_")
      .replace(/ \*$/, " _")
      .replace(/(?<=\w)\*$/, "");
    return !catchAll && readLine(ownWords, place)?.commands.some(({ hazard }) => hazard?.kind === kind) === true;
  };
  return { action: "ask", key: "bash", pattern, reason, liftedBy };
}
