import { visible } from "../../base/text.js";
import { chopped } from "./lines.js";
import { bold, cyan, dim, green, plain, red, type Style } from "./style.js";

const STYLES: Record<string, Style> = { "+": green, "-": red, "@": cyan, "\\": dim };

/** With nothing left out or hidden: also the characters that take no room are spelled out. */
export const exposed = (text: string): string =>
  visible(text).replace(
    /[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`,
  );

/** A unified diff in colour. The rest of a long line is indented, so that it cannot pass for a line of its own. */
export function diffRows(diff: string, columns: number): string[] {
  return exposed(diff.replace(/\n$/, ""))
    .split("\n")
    .flatMap((line) => {
      const [sign = ""] = line;
      const style = /^(diff |(---|\+\+\+) ("?[ab]\/|\/dev\/null))/.test(line) ? bold : (STYLES[sign] ?? plain);
      if (!/^[-+ ]/.test(line)) return chopped(line, columns, style);
      return chopped(line.slice(1), columns - 1).map((row, index) => style((index === 0 ? sign : " ") + row));
    });
}
