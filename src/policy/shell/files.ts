import { join } from "node:path";
import { isInside } from "../../base/paths.js";
import type { Verdict } from "../../protocol/calls.js";
import { toolPathsOf } from "../home.js";
import { PathJudge } from "../paths.js";
import { DEFAULTS, isSpecific, type RuleEntry } from "../rulebook.js";
import type { Layer, Place } from "../rules.js";
import { ANY_WORD, ANYTHING } from "../wildcard.js";
import type { FileUse } from "./line.js";

const DEVICE = /^\/dev\/(?:null|zero|u?random|tty|std(?:in|out|err)|fd\/[^/]+)$/;

const isLimit = ({ layer }: RuleEntry): boolean => layer.limit !== undefined;
/** The sandbox also gives an owner the ignored build folders, which only it can tell. */
const isNotOwnership = ({ layer }: RuleEntry): boolean => layer.limit !== "owns";

const COMPUTED_PART = new RegExp(`/[^/]*[${ANYTHING}${ANY_WORD}].*`, "s");

const about = (verdict: Verdict, path: string, part: string): Verdict => ({
  ...verdict,
  part,
  reason: `${path.replace(/\p{Cc}/gu, "…")}: ${verdict.reason}`,
});

/** Judges the files that a shell line names by the rules for reading and editing. */
export class FileJudge {
  readonly #judges: { read?: PathJudge; edit?: PathJudge } = {};

  constructor(
    private readonly layers: readonly Layer[],
    private readonly place: Place,
  ) {}

  /** The path, if a use names one in the part of the home folder that the sandbox hides. Of a glob, its folder. */
  hiddenPathOf({ key, path, how }: FileUse): string | undefined {
    const { root, home } = this.place;
    if (key !== "read" || how === "guess" || home === "/" || !isInside(home, path) || isInside(root, path)) return;
    const known = path.replace(COMPUTED_PART, "");
    return toolPathsOf(this.layers, home).some((shown) => isInside(shown, known)) ? undefined : known;
  }

  /** Nothing, unless the use is denied or must be asked about. */
  objection(use: FileUse): Verdict | undefined {
    const { key, path, how, part } = use;
    if (DEVICE.test(path)) return undefined;
    const hidden = this.hiddenPathOf(use);
    if (hidden) {
      const verdict = this.#judge("read").judge(hidden);
      // The sandbox masks what is denied, and a word may be no path after all.
      const stands = verdict.action === "ask" || (verdict.action === "deny" && how !== "word");
      if (stands) return about(verdict, hidden, part);
    }
    if (how === "word") return undefined;
    if (how === "git") return this.#beyondLimits(path, part);
    const isLoose = how === "guess" || (how === "operand" && key === "read") || this.#isScratch(path);
    const verdict = this.#judge(key).judge(path, isLoose ? isSpecific : how === "operand" ? isNotOwnership : undefined);
    // The defaults let `cat /etc/hosts` run, so they have no reason to ask about `cat < /etc/hosts`.
    const isPlainRead = key === "read" && verdict.rule?.source === DEFAULTS;
    const asks = verdict.action === "ask" && how === "redirection" && !isLoose && !isPlainRead;
    const stands = verdict.action === "deny" || asks;
    return stands ? about(verdict, path, part) : undefined;
  }

  #beyondLimits(path: string, part: string): Verdict | undefined {
    const verdicts = [this.#judge("edit").judge(path, isLimit), this.#judge("read").judge(path, isLimit)];
    const denial = verdicts.find(({ action, rule }) => action === "deny" && rule?.source !== DEFAULTS);
    return denial && { ...denial, part, reason: `This command rewrites files beyond its limits. ${denial.reason}` };
  }

  /** The sandbox gives each agent a temporary folder and caches of its own. */
  #isScratch(path: string): boolean {
    const { root, home } = this.place;
    if (isInside(root, path)) return false;
    if (isInside(home, path)) return isInside(join(home, ".cache"), path) || isInside(join(home, ".npm"), path);
    return isInside("/tmp", path);
  }

  #judge(key: FileUse["key"]): PathJudge {
    this.#judges[key] ??= new PathJudge(this.layers, key, this.place);
    return this.#judges[key];
  }
}
