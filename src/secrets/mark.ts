/** What stands in a secret's place, in results and in masked files. */
export const MARK = "[retinue-redacted:";

export const REDACTION = /\[retinue-redacted:[\w.-]+\]/;

export const redaction = (name: string): string => `${MARK}${name.replace(/[^\w.-]/g, "_") || "secret"}]`;

export const holdsRedaction = (text: string): boolean => REDACTION.test(text);
