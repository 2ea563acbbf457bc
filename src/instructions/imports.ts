const FENCE = /^[ \t>]*(`{3,}|~{3,})(.*)$/;
const CODE_SPAN = /(`{1,3})[^`]+\1/g;
const IMPORT = /(?<![A-Za-z\d_.@/\\+-])@(?:"([^"]{1,500})"|((?:\\ |[^\s"`<>()[\]，。；：、！？（）]){1,500}))/g;

export interface Import {
  /** What it may stand for, the likeliest first. */
  paths: string[];
  line: number;
}

/** A sentence may end at a path or, in Chinese, run straight on from its extension. */
function readings(word: string): string[] {
  const path = word.replaceAll("\\ ", " ");
  const bare = path.replace(/#.*/, "").replace(/[.,;:!?*_']+$/, "");
  return [...new Set([bare, path, /^.*\.[A-Za-z\d]+/.exec(bare)?.[0] ?? ""])].filter(Boolean);
}

/** The `@path` words of a Markdown text, outside code and comments. */
export function importsIn(text: string): Import[] {
  const imports: Import[] = [];
  let fence: string | undefined;
  let inComment = false;
  for (const [index, whole] of text.split("\n").entries()) {
    const [, marks, after = ""] = (!inComment && FENCE.exec(whole)) || [];
    if (fence) {
      if (marks?.startsWith(fence) && after.trim() === "") fence = undefined;
    } else if (marks && !after.includes("`")) fence = marks;
    else {
      const prose: string = `${inComment ? "<!--" : ""}${whole.replace(CODE_SPAN, " ")}`;
      inComment = prose.lastIndexOf("<!--") > prose.lastIndexOf("-->");
      for (const [, quoted, bare = ""] of prose.replace(/<!--.*?(-->|$)/g, " ").matchAll(IMPORT)) {
        const paths = quoted ? [quoted] : readings(bare);
        if (paths.length > 0) imports.push({ paths, line: index + 1 });
      }
    }
  }
  return imports;
}
