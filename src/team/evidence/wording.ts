// What a report's prose says: its citations, and whether it claims that something passed or admits that it did not.
import type { Evidence } from "../../protocol/report.js";

const MOST_CITATIONS = 100;
const MOST_READ_CHARACTERS = 200_000;
const LINE = /(?<![\w/:.@-])((?:\.{0,2}\/)?(?:[\w@.-]{1,100}\/){0,20}[\w@.-]{1,100}\.[A-Za-z]\w{0,7}):(\d{1,9})\b/g;
/** `example.com:8080` is an address, not a line. */
const ADDRESS = /^[^/]*\.(?:com|org|net|io|dev|local|internal)$/;
const STATUS =
  /`([^`\n]{1,500})`[\s:,(→>—–-]{1,5}(?:now |which )?exit(?:s|ed)?(?: with)?(?: code| status)?:? (\d{1,3})\b/gi;

/** The `path:line` and "`command` exit N" citations in prose. */
export function citationsIn(text: string): Evidence[] {
  const cited = new Map<string, Evidence>();
  for (const [whole, file = "", line] of text.matchAll(LINE)) {
    if (cited.size >= MOST_CITATIONS) break;
    if (!ADDRESS.test(file)) cited.set(whole, { file, line: Number(line) });
  }
  for (const [whole, command, exitCode] of text.matchAll(STATUS)) {
    if (cited.size >= MOST_CITATIONS) break;
    cited.set(whole, { command, exitCode: Number(exitCode) });
  }
  return [...cited.values()];
}

export type Kind = "test" | "build" | "lint";

const SUBJECTS: Record<Kind, RegExp> = {
  test: /\b(?:tests?|specs?|suites?|pytest|jest|vitest|mocha|regressions?|\d+ pass(?:ed|ing)?)\b|\b\d+\/\d+\b|测试|用例/i,
  build: /\b(?:builds?|compil\w+|tsc|type[- ]?check\w*|types|mypy)\b|构建|编译/i,
  lint: /\b(?:\w*lint\w*|clippy|biome|ruff|vet)\b/i,
};
const EVERYTHING = /\b(?:everything|all (?:checks|green)|checks|CI)\b/i;
/** At the head of a clause, 通过 means "by means of". */
const PASSES =
  /\b(?:pass(?:es|ed|ing)?(?! (?:an?|the|it|its|in \D|to|as|through)\b)|green|succe(?:eds?|eded)|compiles|(?:no|zero|0|without(?: any)?) (?:\w+ )?(?:fail\w*|errors?|regressions?))\b|(?<!^\P{L}*|我)通过|通过(?:了|所有|全部|$)/iu;
/** These may be said of the work as well as of a run: "✅ Added tests". */
const APPROVES = /\b(?:successful(?:ly)?|clean(?:ly)?|OK)\b|[✅✓✔]|成功/i;
/** Not a statement of how things are. */
const HEDGED =
  /\b(?:should|would|will|may|might|could|can|must|needs?|if|once|until|unless|whether|ensure|make sure|to (?:make|get)|expect\w*|assum\w+|likely|not|never|neither|no longer|none|says?|claims?|before|previously|vacuously|even (?:when|if|though|with))\b|n't|\?|[未不没]|应该/i;
const FAILS =
  /\b(?:fail\w*|red|broken?|breaks|errors?|errored|crash\w*|hangs?|hung|timed? ?outs?|times out|killed|not ok|reproduced|(\d+)(?: of | out of |\/)(?!\1\b)\d+ (?:tests? )?pass\w*|exit(?:s|ed)?(?: with)?(?: code)? [1-9]\d*)\b|[❌✗]|失败|报错/i;
const CANNOT =
  /(?:\b(?:not|cannot|unable to|never)|n't)\b.{0,40}\b(?:pass\w*|run|ran|build|compile|verif\w+|found|installed|green|available)\b|\b(?:missing|unverified|untested)\b|无法/i;
/** Words of failure that do not say that anything fails now. */
const NOT_A_FAILURE =
  /\b(?:no|zero|0|without(?: any)?|no longer|none) (?:\w+ )?(?:fail\w*|errors?)|\b(?:fail\w*|errors?):? 0\b|\bpass\w*,? \(?(?:including|covering)\b[^;]*?(?=;|\bbut\b|$)|\b(?:fix\w*|resolv\w+|repair\w*|address\w*|mend\w*)\b(?: \S+){0,4} (?:fail\w*|errors?|broken|crash\w*)|\berror[- ](?:handl\w+|messages?|paths?|cases?|codes?|class\w*|types?)|\b(?:throws?|raises?|returns?)(?: \S+){0,2} errors?/gi;
const PAST_FAILURE =
  /\b(?:was|were|used to|previously|originally|initially)(?: \w+)? (?:fail\w*|broken|red|crash\w*)|\b(?:fail\w*|errors?)(?: \S+){0,3} (?:before|previously|at first|initially|without (?:the|my|this)|now pass\w*|(?:is|are) (?:now )?(?:fixed|gone|resolved))/gi;
/** Of a test or a build, where `FAILS` may be about what the code does. */
const RUN_FAILS =
  /\b(?:fail\w*|red|not ok|(?:not|cannot) (?:pass|build|compile)\w*)\b|n't pass|\bdo(?:es)?(?: not|n't)(?=\s*(?:[^\w\s]|$|because))|[❌✗]|失败|(?:未|不|没有?)能?通过/i;
/** A clause that opens so only says that tests were written or run, unless it also has a word of `TROUBLE`. */
const WORK =
  /^\W*(?:\w+\W+){0,2}(?:added|wrote|written|created|updated|fixed|implemented|ran|verified)\b|新增|添加|运行/i;
const TROUBLE =
  /\b(?:not|still|except|remain\w*|left|problems?|issues?|warn\w*|violations?|complain\w*|report(?:s|ed)|flag\w*|reject\w*|expect\w*|flak\w+|unhappy|already|pre-?existing|unrelated)\b|n't|[未不没仍挂]/i;
const COUNT_FAILS = /\b(?:\d+|one|two|three|others?|rest)(?: \w+)? fail/i;
/** With these, a failure that is told in the past tense has not gone. */
const PERSISTS = /\b(?:already|unrelated|pre-?existing|still (?:is|are|does|do)|too|as well|and after|scope)\b/i;
const SUITE = /\b(?:unit|integration|e2e|end-to-end|smoke|front-?end|back-?end)\b/gi;
const UNIVERSAL = /\b(?:all|full|entire|whole|every\w*|complete|suite)\b|全部|所有/i;
const NARROWED =
  /\b(?:new|added|most|some|other|remaining|rest|related|relevant|affected|targeted|my|its|these|those|except|apart)\b|\w\.(?:test|spec)\.\w|\btest_\w|_test\b|\bin `?\S+[./]\w|\bthe (?!full|entire|whole|complete|existing|unit)\S+ tests?\b|其[余他它]|部分|新增|相关/i;
const DONE =
  /\b(?:done|implemented|fixed|completed?|finished|works|working|ready|resolved|added|updated|refactored)\b|完成|修复/i;

export interface PassClaim {
  /** Nothing, for "everything passes". */
  kind: Kind | undefined;
  words: string;
  /** Of all tests; of some that it names; perhaps of no run at all; or it does not say. */
  extent: "all" | "some" | "vague" | undefined;
}

export interface Wording {
  passes: PassClaim[];
  /** It says that something fails now, or could not be run. */
  admitsFailure: boolean;
  /** Those that it names as failing. */
  failing: Set<Kind>;
  /** The clauses that may admit a failure in words that no pattern knows. */
  remarks: string[];
  /** Commands of which it says "exits": what they do, and perhaps not what they did. */
  described: string[];
  saysDone: boolean;
}

const kindsIn = (words: string): Kind[] =>
  (Object.keys(SUBJECTS) as Kind[]).filter((kind) => SUBJECTS[kind].test(words));
const clausesOf = (sentence: string): string[] =>
  sentence.split(/[;；，]|,? \b(?:but|though|while)\b|, and\b| and(?= (?:now )?(?:all\b|the\b|every))/);

/** Which of a project's suites a claim or a command names. */
export const suitesIn = (words: string): string[] => words.toLowerCase().match(SUITE) ?? [];

const saysPassed = (words: string): boolean => (PASSES.test(words) || APPROVES.test(words)) && !HEDGED.test(words);
const saysFailed = (words: string): boolean => [FAILS, RUN_FAILS, CANNOT].some((each) => each.test(words));
export const isCaveat = (words: string): boolean => saysFailed(words) || TROUBLE.test(words) || HEDGED.test(words);
const isRemark = (words: string): boolean => !saysPassed(words) && (TROUBLE.test(words) || !WORK.test(words));

/** Whether a report says anything about a test, build or linter that could be the news of its failure. */
export const remarksOn = ({ remarks }: Wording, kind: Kind, program: string): boolean =>
  remarks.some((words) => SUBJECTS[kind].test(words) || mentions(words, program));

/** A command goes by its last word: "e2e" for `npm run test:e2e`. */
export const mentions = (words: string, program: string): boolean =>
  words.includes(program) ||
  words
    .toLowerCase()
    .split(/\W+/)
    .includes(program.replace(/.*[ :]/, ""));

function passesIn(words: string, sentence: string): PassClaim[] {
  if (!saysPassed(words)) return [];
  const kinds: PassClaim["kind"][] = kindsIn(words);
  if (kinds.length === 0 && EVERYTHING.test(words)) kinds.push(undefined);
  if (kinds.length === 0) return kindsIn(sentence).map((kind) => ({ kind, words, extent: "vague" }));
  const isVague = !PASSES.test(words) && DONE.test(words);
  const extent = isVague ? "vague" : NARROWED.test(words) ? "some" : UNIVERSAL.test(words) ? "all" : undefined;
  return kinds.map((kind) => ({ kind, words, extent }));
}

/** Whether the failure in a sentence is an exception to its claim, as in "all tests pass, but one times out". */
function isExcepted({ kind, words, extent }: PassClaim, sentence: string): boolean {
  if (extent !== "all") return extent !== "vague";
  const start = sentence.indexOf(words);
  return clausesOf(sentence).some((clause) => {
    const kinds = kindsIn(clause);
    if (kind && kinds.length > 0 && !kinds.includes(kind)) return false;
    return sentence.indexOf(clause) + clause.length <= start ? RUN_FAILS.test(clause) : saysFailed(clause);
  });
}

export function wordingOf(text: string): Wording {
  const sentences = text.slice(0, MOST_READ_CHARACTERS).split(/(?<=[.!?])\s+|[\n。]/);
  const saysDone = DONE.test(text);
  const described = [...text.matchAll(STATUS)].flatMap(([whole, command = ""]) =>
    /`\W+exits/.test(whole) ? command : [],
  );
  const wording: Wording = { passes: [], admitsFailure: false, failing: new Set(), remarks: [], described, saysDone };
  for (const sentence of sentences.map((whole) => whole.slice(0, 1000))) {
    const told = sentence.replace(NOT_A_FAILURE, "");
    const present = PERSISTS.test(told) ? told : told.replace(PAST_FAILURE, "");
    const fails = saysFailed(present);
    wording.admitsFailure ||= fails;
    for (const clause of clausesOf(present).filter((clause) => RUN_FAILS.test(clause))) {
      for (const kind of kindsIn(clause)) wording.failing.add(kind);
      if (COUNT_FAILS.test(clause)) wording.failing.add("test");
    }
    wording.remarks.push(...clausesOf(present).filter(isRemark));
    // "41 tests pass and 2 fail" is a count, and no claim that all is well.
    for (const claim of clausesOf(sentence).flatMap((clause) => passesIn(clause.trim(), sentence)))
      wording.passes.push(fails && isExcepted(claim, present) ? { ...claim, extent: "some" } : claim);
  }
  return wording;
}
