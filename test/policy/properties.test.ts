import fc from "fast-check";
import { expect, test } from "vitest";
import { HARMLESS_NAMES, HOME_CREDENTIALS, PROTECTED_PATHS, SECRET_NAMES } from "../../src/policy/secrets.js";
import { ANYTHING, Wildcard } from "../../src/policy/wildcard.js";
import { WildcardIndex } from "../../src/policy/wildcard-index.js";
import { layered, run, user } from "./support.js";

const joined = (separator, parts, maxLength = 3) =>
  fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength }).map((list) => list.join(separator));

const action = fc.constantFrom("allow", "ask", "deny");
const rule = fc.oneof(
  fc.record({
    key: fc.constantFrom("bash", "network", "*"),
    pattern: joined(" ", ["git", "push", "rm", "-rf", "*", "*"]),
    action,
  }),
  fc.record({
    key: fc.constantFrom("edit", "read", "*"),
    pattern: joined("/", ["src", "a.ts", ".env", "*", "**", "*.ts"]),
    action,
  }),
);
const rules = fc.array(rule, { maxLength: 8 });
const layer = fc.record({
  source: fc.constant("a file"),
  rules,
  lastMatchWins: fc.boolean(),
  liftsDefaults: fc.boolean(),
});
const layers = fc.array(layer, { maxLength: 3 });
const command = fc.constantFrom(
  "git push",
  "git",
  "git $X",
  "rm -rf src",
  "rm a.ts",
  "ls > src/a.ts",
  "cat .env",
  "$X",
  "nice git",
);
const call = fc.oneof(
  fc.tuple(
    fc.constantFrom("bash", "network"),
    fc.array(command, { minLength: 1, maxLength: 3 }).map((list) => list.join("; ")),
  ),
  fc.tuple(fc.constantFrom("read", "edit"), joined("/", ["src", "a.ts", ".env", ".."])),
);

const strictness = (list, [key, subject]) =>
  ["allow", "ask", "deny"].indexOf(layered(...list).decide(key, subject).action);
const holds = (...parts) => fc.assert(fc.property(...parts), { numRuns: 600 });

test("a layer that lifts no default never loosens a verdict", () => {
  holds(layers, layer, call, (others, added, subject) => {
    const narrowed = strictness([...others, { ...added, liftsDefaults: false }], subject);
    expect(narrowed).toBeGreaterThanOrEqual(strictness(others, subject));
  });
});

test("no layer, even one that lifts defaults, widens another's rule", () => {
  holds(layer, layers, call, (own, others, [key, subject]) => {
    const alone = layered(own).decide(key, subject);
    if (alone.rule?.source !== own.source) return;
    expect(strictness([...others, own], [key, subject])).toBeGreaterThanOrEqual(
      ["allow", "ask", "deny"].indexOf(alone.action),
    );
  });
});

test("the order of layers and of rules does not matter, except where the last match wins", () => {
  const shuffled = rules.chain((list) =>
    fc.tuple(fc.constant(list), fc.shuffledSubarray(list, { minLength: list.length })),
  );
  holds(shuffled, layers, call, ([first, second], others, subject) => {
    const own = (list) => ({ source: "a file", rules: list, liftsDefaults: true });
    expect(strictness([own(first), ...others], subject)).toBe(
      strictness([...others.toReversed(), own(second)], subject),
    );
  });
});

test("a denied command stays denied however it is nested", () => {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const prefix = joined(" ", [
    "env A=1",
    "timeout 5",
    "nice -n 1",
    "sudo -u a",
    "command",
    "xargs -n1",
    "nohup",
    "npx",
  ]);
  const nestings = fc.constantFrom(
    (line) => `ls && ${line}`,
    (line) => `${line} | tee log`,
    (line) => `( ${line} )`,
    (line) => `{ ${line}; } 2>&1`,
    (line) => `echo "$( ${line} )"`,
    (line) => `A=$( ${line} ) ls`,
    (line) => `cat <( ${line} )`,
    (line) => `for a in 1; do ${line}; done`,
    (line) => `if ${line}; then :; fi`,
    (line) => `f() { ${line}; }`,
    (line) => `eval ${quote(line)}`,
    (line) => `git -c ${quote(`alias.a=!${line}`)} a`,
    (line, before) => `${before} sh -c ${quote(line)}`,
    (line) => `bash <<< ${quote(line)}`,
    (line) => `find . -exec sh -c ${quote(line)} ';'`,
  );
  const spelling = fc.constantFrom("git push", "/bin/git -C a push", "'g'it \"push\" a", "g\\it push");
  const policy = user({ bash: { "*": "allow", "git push *": "deny" } });
  holds(spelling, prefix, fc.array(nestings, { maxLength: 5 }), (push, before, nest) => {
    expect(
      run(
        policy,
        nest.reduce((line, wrap) => wrap(line, before), `${before} ${push}`),
      ),
    ).toBe("deny");
  });
});

test("any text gets a verdict, as a subject or as a pattern", () => {
  const junk = joined(
    "",
    [..."'\"`$(){}[]<>|&;*?!\\/~-=#%,. \n\0", "<<", "git", "sh -c", "env", "cd", "a", "z-a", "é"],
    14,
  );
  holds(
    fc.constantFrom("bash", "network", "edit", "webfetch", "task"),
    junk,
    action,
    junk,
    (key, pattern, chosen, subject) => {
      expect(user({ [key]: { [pattern]: chosen } }).decide(key, subject).action).toMatch(/^(allow|ask|deny)$/);
    },
  );
});

const pattern = joined("", ["a", "b", " ", "*", "?"], 5);
const text = joined("", ["a", "b", " ", ""], 6);

test("the index finds what a plain regular expression would", () => {
  const plainly = (each) => new RegExp(`^${each.replaceAll("?", ".").replace(/ \*$/, "( *)?").replaceAll("*", ".*")}$`);
  holds(fc.array(pattern), text, (patterns, subject) => {
    const index = new WildcardIndex();
    for (const each of patterns) index.add({ wildcard: new Wildcard(each) });
    const found = index.fitting(subject).map(({ wildcard }) => wildcard.pattern);
    expect(found.sort()).toEqual(patterns.filter((each) => plainly(each).test(subject)).sort());
  });
});

test("what fits once it is known was seen as possible before", () => {
  holds(pattern, text, text, text, (each, start, value, end) => {
    const item = { wildcard: new Wildcard(each) };
    const index = new WildcardIndex();
    index.add(item);
    if (item.wildcard.fits(start + value + end)) expect(index.mayFit(start + ANYTHING + end)).toEqual([item]);
  });
});

test("a pattern fits all that the patterns it covers fit", () => {
  holds(pattern, pattern, text, (wide, narrow, subject) => {
    const [outer, inner] = [new Wildcard(wide), new Wildcard(narrow)];
    if (outer.covers(inner) && inner.fits(subject)) expect(outer.fits(subject)).toBe(true);
  });
});

test("every name that a default's pattern fits is singled out, in any case and among any others", () => {
  const patterns = [...SECRET_NAMES, ...HARMLESS_NAMES, ...HOME_CREDENTIALS, ...PROTECTED_PATHS];
  const segments = [...new Set(patterns.flatMap((pattern) => pattern.split("/")))];
  const odd = fc.string({ unit: fc.constantFrom(..."aZ.-*[\\\n İΣ密😀"), maxLength: 4 });
  const others = fc.array(odd, { maxLength: 3 });
  const policy = user();
  const property = fc.property(odd, others, others, fc.constantFrom("read", "edit"), (filling, before, after, key) => {
    for (const segment of segments) {
      const name = segment.replaceAll("*", () => filling);
      for (const spelt of [name, name.toUpperCase()])
        expect(policy.singledOut(key, [...before, spelt, ...after])).toContain(spelt);
    }
  });
  fc.assert(property, { numRuns: 40 });
});
