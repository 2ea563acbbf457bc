// What commands read in place of a file of settings that holds secrets.
import { holdsRedaction, redaction } from "./mark.js";
import { isDotenv } from "./names.js";
import { Redactor } from "./redactor.js";
import { withoutSecretShapes } from "./shapes.js";
import { isBundled, secretsOfFile, withoutUrlUsers } from "./values.js";

export interface Mask {
  text: string;
  /** The settings that it lacks. Without any, `text` is the file's own. */
  withheld: string[];
}

/** What a withheld line is called that is no setting. */
export const UNNAMED = "other_lines";

const SETTING = /^\s*(?:export\s+|-\s+)?["']?([^\s=#"']+?)["']?\s*(?:=|:(?:\s|$))\s*(.*)$/s;
const isCommentOrBlank = (line: string): boolean => /^\s*([#;]|$)/.test(line);
const isOpenQuote = (value: string): boolean => /^(["'`])(?:\\.|(?!\1)[^\\])*$/s.test(value);

/** Letters mixed with digits or signs, and none of the breaks that a host, a path, a region or a version has. */
const mayBePassword = (name: string, value: string): boolean =>
  /^["']?(?=\S*[a-z])(?=\S*[\d!%^&*])[a-z\d!@#%^&*+=]{6,}["']?\s*$/i.test(value) &&
  !isBundled(name) &&
  !/PUBLIC|_(ID|NAME|USER|HOST|VERSION|ENV|CHARSET|SIZE|TIMEOUT|COLOU?R|DB|DATABASE|TAG|SHA)$/i.test(name);

/**
 * Keeps the harmless lines. One with a secret becomes a comment, so that no program takes a mark for the value. An
 * address only loses its password: without the line, a package manager would turn to the public registry.
 */
export function maskOf(fileName: string, text: string): Mask {
  const secrets = secretsOfFile(fileName, text);
  const redactor = new Redactor();
  redactor.add(secrets);
  const hide = (part: string) => withoutSecretShapes(redactor.redact(part));
  if (/\.(jsonc?|xml)$/i.test(fileName)) {
    const hidden = hide(text);
    const names = hidden === text ? [] : [...hidden.matchAll(/\[retinue-redacted:([\w.-]+)\]/g)];
    return { text: hidden, withheld: [...new Set(names.map(([, name = ""]) => name))] };
  }
  const withheld = new Set<string>();
  let openQuote: string | undefined;
  const masked = text.replace(/[^\r\n\ufeff]+/g, (line) => {
    if (openQuote) {
      if (line.includes(openQuote)) openQuote = undefined;
      return "#";
    }
    const [, key, value = ""] = SETTING.exec(line) ?? [];
    const name = key?.replace(/^.*:/, "") ?? UNNAMED;
    const [plain, hidden] = [withoutUrlUsers(line), isBundled(name) ? redactor.redact(line) : hide(line)];
    if (isDotenv(fileName) && key && isOpenQuote(value)) openQuote = value.charAt(0);
    // In a file that is there for secrets, what is not plainly a setting may be anything.
    const isDoubtful =
      openQuote || (isDotenv(fileName) && !isCommentOrBlank(line) && (!key || mayBePassword(key, value)));
    const isSecret = hidden !== line || secrets.some((secret) => secret.name === name && value.includes(secret.value));
    if (!isDoubtful && !isSecret) return line;
    withheld.add(name);
    const comment = `# ${redaction(name)}`;
    const isAddress = plain !== line && !isDoubtful && !holdsRedaction(hide(plain));
    return isAddress && !isCommentOrBlank(line) ? `${comment}\n${plain}` : comment;
  });
  return { text: masked, withheld: [...withheld] };
}
