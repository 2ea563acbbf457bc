// Secrets that are known by their look, wherever they come from.
import { redaction } from "./mark.js";
import { isPlaceholder, looksRandom, SHORTEST_GIVEN } from "./values.js";

/** Each starts with its issuer's prefix, and has at least `SHORTEST` characters of `[\w-]` in a row. */
const SHAPES: Record<string, RegExp> = {
  GITHUB_TOKEN: /gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{22,}/,
  GITLAB_TOKEN: /gl(?:pat|ptt|rt|dt)-[\w-]{20,}/,
  NPM_TOKEN: /npm_[A-Za-z\d]{36}\b/,
  PYPI_TOKEN: /pypi-Ag[\w-]{40,}/,
  API_KEY: /sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|(?:sk-|gsk_|xai-|pplx-|hf_|r8_)[A-Za-z\d]{30,}/,
  SLACK_TOKEN: /(?:xox[abeprs]|xapp)-\d[\w-]{16,}/,
  AWS_KEY_ID: /A[KS]IA[A-Z\d]{16}\b/,
  GOOGLE_KEY: /AIza[\w-]{35}(?![\w-])|GOCSPX-[\w-]{24,}|ya29\.[\w-]{30,}/,
  STRIPE_KEY: /[sr]k_(?:live|test)_[A-Za-z\d]{16,}|whsec_[A-Za-z\d]{24,}/,
  SENDGRID_KEY: /SG\.[\w-]{22}\.[\w-]{43}/,
  AGE_KEY: /AGE-SECRET-KEY-1[A-Z\d]{50,}/,
  JWT: /eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}/,
  TOKEN: /(?:do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|glsa_|sbp_)[A-Za-z\d_]{32,}|(?:dckr_pat_|hv[sb]\.)[\w-]{24,}/,
};
const NAMES = Object.keys(SHAPES);
const SOURCES = Object.values(SHAPES).map(({ source }) => source);
const SHAPE = new RegExp(`(?<=^|[^A-Za-z\\d]|^n|^3[AD])(?:(${SOURCES.join(")|(")}))`, "g");
/** Several times as fast, as it need not look behind. */
const MAY_HOLD_SHAPE = new RegExp([...SOURCES, "//(?:hooks|discord)"].join("|"));

/** The length of the shortest token. Little else in source code or prose is this long without a break. */
const SHORTEST = 20;

const charactersOf = (pattern: RegExp) =>
  Uint8Array.from({ length: 128 }, (_, code) => Number(pattern.test(String.fromCharCode(code))));
const IN_TOKEN = charactersOf(/[\w+/-]/);
const IN_WORD = charactersOf(/[\w+/.-]/);

const isAmong = (characters: Uint8Array, code: number): boolean => code < 128 && characters[code] === 1;

/** Replaces each word that could hold a token. It steps over short words, and so looks at a fraction of the text. */
function replaceLongWords(text: string, replace: (word: string) => string): string {
  let result = "";
  let copied = 0;
  for (let from = 0; from + SHORTEST <= text.length; ) {
    let start = from + SHORTEST - 1;
    while (start >= from && isAmong(IN_TOKEN, text.charCodeAt(start))) start--;
    if (start >= from) {
      from = start + 1;
      continue;
    }
    let end = from + SHORTEST;
    while (start >= 0 && isAmong(IN_WORD, text.charCodeAt(start))) start--;
    while (end < text.length && isAmong(IN_WORD, text.charCodeAt(end))) end++;
    const word = text.slice(start + 1, end);
    const replaced = replace(word);
    if (replaced !== word) {
      result += text.slice(copied, start + 1) + replaced;
      copied = end;
    }
    from = end;
  }
  return copied === 0 ? text : result + text.slice(copied);
}

/** As manuals write a token: `ghp_xxxx…`, `AKIA…EXAMPLE`, `sk-proj-your-key-here`. */
const SAMPLE = /EXAMPLE|[xX]{8}|your[_-]|YOUR[_-]/;

const WEBHOOK = /^(\/\/hooks\.slack\.com\/services\/\w+\/\w+|\/\/discord\.com\/api\/webhooks\/\d+)\/[\w-]{20,}/;

function withoutTokensIn(word: string): string {
  if (!MAY_HOLD_SHAPE.test(word)) return word;
  return word
    .replace(SHAPE, (token, ...groups) =>
      SAMPLE.test(token) ? token : redaction(NAMES[groups.findIndex(Boolean)] ?? ""),
    )
    .replace(WEBHOOK, `$1/${redaction("WEBHOOK")}`);
}

/** The end of a name. These are fewer than count in a file of secrets, since a `key` in code is mostly that of a map. */
const CREDENTIAL =
  /passw(?:or)?d|pwd(?<=; ?pwd)|_pass|secret|(?:api|access|secret|account)[_-]?key|token(?<=(?:\b|_|auth|access|api|refresh)token)|authorization|_auth/;
/** What follows it in `api_key = "`, `"token": "`, `define("DB_PASSWORD", "` or `key="Password" value="`. */
const SIGN = /\\?["']?[ \t]{0,20}(?:=>|:=|[=:])[ \t]{0,20}\\?["']?|["'](?:, ?| value=)["']/;
/** Without quotes, `&` and `?` belong to a URL. With no bound, a value of megabytes can overflow the stack. */
const VALUE = /(?<=["'])[\w+/.!@#%^*~$&?-]{1,20000}|[\w+/.!@#%^*~-]{1,20000}/;
/** A generated password may hold any sign, and runs to its closing quote. In `"token="+a(b)+"`, the quotes are others'. */
const QUOTED = /(?<=["'])(?![+,.;:)\]}])[^\s"'`\\]{12,200}(?=\\?["'])/;
/** What else stands in quotes: an address, a template, a call, a pattern or a mark. */
const NO_PASSWORD = /^(arn:|<%|[\w.]+\(.*\)$)|:\/\/|a-z|0-9|\[retinue-/;
/** The value is only looked ahead at, since it may end in the next credential's name. */
const GIVEN = new RegExp(
  `(${CREDENTIAL.source})(?:${SIGN.source})(?:(?:bearer|basic|token) )?(?=(${QUOTED.source})?)(?=(${VALUE.source})?)`,
  "gi",
);

const CAMEL_CASE = /^[a-z]{3}[a-z\d]*([A-Z][a-z]{2,})+$/;

const isGenerated = (value: string): boolean =>
  value.length >= SHORTEST_GIVEN && looksRandom(value) && !SAMPLE.test(value) && !isPlaceholder(value);

function withoutGivenValues(text: string): string {
  let result = "";
  let copied = 0;
  for (const { 0: lead, 1: name = "", 2: quoted = "", 3: plain = "", index } of text.matchAll(GIVEN)) {
    const value = isGenerated(quoted) && !NO_PASSWORD.test(quoted) ? quoted : plain;
    if (!isGenerated(value)) continue;
    const start = index + lead.length;
    // It lies within the last value.
    if (start + value.length <= copied) continue;
    const isPathOrCall = /^\.*\//.test(value) || (text[start + value.length] === "(" && /^[\w.]+$/.test(value));
    const before = text.slice(Math.max(copied, index - 80), index);
    // The name ends that of a type, as in `"AWS::ApiKey":`, or is part of an ARN.
    const isResource = (/::\w*$/.test(before) && lead[name.length] === '"') || /\barn:\S*:$/.test(before);
    const isVariable = value.length < SHORTEST && lead.endsWith(" ") && CAMEL_CASE.test(value);
    if (isPathOrCall || isResource || isVariable) continue;
    result += text.slice(copied, start) + redaction(`${/[\w.-]*$/.exec(before)}${name}`);
    copied = start + value.length;
  }
  return copied === 0 ? text : result + text.slice(copied);
}

const USER = /([^\s:/@"'`<>\\]{0,200})(?::([^\s/"'`<>\\]{1,500}))?@(?=[\w[$])/y;
/** As manuals and tests write a password. */
const SAMPLE_PASSWORD = /^(p|pw|pwd|(my|your)?[_-]?(pass(wd|word)?|secret|token)|b|bar|baz|x-oauth-basic|x+)$/i;

function withoutUrlPasswords(text: string): string {
  let result = "";
  let copied = 0;
  for (let at = text.indexOf("://"); at >= 0; at = text.indexOf("://", at + 3)) {
    USER.lastIndex = at + 3;
    const [whole, user = "", password] = USER.exec(text) ?? [];
    if (!whole || whole.includes("[retinue-")) continue;
    const isToken = user.length >= SHORTEST_GIVEN && looksRandom(user);
    const isPassword = password && !isPlaceholder(password) && !SAMPLE_PASSWORD.test(password);
    if (!isToken && !isPassword) continue;
    const shown = [isToken ? redaction("URL_TOKEN") : user, isPassword ? redaction("URL_PASSWORD") : password];
    result += `${text.slice(copied, at + 3)}${shown.filter((part) => part !== undefined).join(":")}@`;
    copied = USER.lastIndex;
  }
  return copied === 0 ? text : result + text.slice(copied);
}

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?!-----)[\s\S]){0,20000}/g;
const KEY_DATA = /(?<!\\)[A-Za-z0-9+/]{40,}={0,2}/g;

/** Leaves lines and their numbers as they are. */
const withoutPrivateKeys = (text: string): string =>
  text.includes("PRIVATE KEY")
    ? text.replace(PRIVATE_KEY, (block) => block.replace(KEY_DATA, redaction("PRIVATE_KEY")))
    : text;

/** Hides private keys, tokens of known shapes, random values given as credentials, and passwords in URLs. */
export function withoutSecretShapes(text: string): string {
  return withoutGivenValues(withoutUrlPasswords(replaceLongWords(withoutPrivateKeys(text), withoutTokensIn)));
}
