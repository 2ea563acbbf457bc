import { type Run, totalTokens } from "../../../index.js";
import { tokensText } from "../../wording.js";
import { fit, pad, widthOf, wrap } from "../lines.js";
import { bold, dim } from "../style.js";

const grouped = (count: number): string => count.toLocaleString("en-US");

/** The run's total, and who spent it. */
export function usageRows(run: Run, columns: number): string[] {
  const total = totalTokens(run.usage);
  const shares = run
    .agents()
    .map(({ id, model, usage }) => ({ id, model, tokens: totalTokens(usage), cost: usage.cost }));
  const closed = shares.reduce((rest, { tokens }) => rest - tokens, total);
  if (closed > 0) shares.push({ id: "closed threads", model: "", tokens: closed, cost: undefined });
  const widest = shares.reduce((most, { id }) => Math.max(most, widthOf(id)), 0);
  const width = Math.min(widest, columns >> 1);
  const rows = shares.map(({ id, model, tokens, cost }) => {
    const percent = `${Math.round((100 * tokens) / (total || 1))}%`;
    const figures = [grouped(tokens).padStart(grouped(total).length), percent.padStart(4), cost?.toFixed(4) ?? []];
    const row = ["", pad(fit(id, width), width), ...figures.flat(), ""].join("  ");
    return row + dim(fit(model, columns - widthOf(row)));
  });
  const { inputTokens, cachedTokens, cacheWriteTokens, outputTokens } = run.usage;
  const written = cacheWriteTokens ? `, ${grouped(cacheWriteTokens)} written to the cache` : "";
  const parts = `${grouped(inputTokens)} in (${grouped(cachedTokens)} cached${written}), ${grouped(outputTokens)} out`;
  return [...rows, ...wrap(`  ${bold(`Total: ${tokensText(run.usage)}`)} · ${parts}`, columns)];
}
