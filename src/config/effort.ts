/** How hard a model thinks, from the least to the most. */
export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export type Effort = (typeof EFFORTS)[number];

/** The level of `offered` that is closest. A word that is no level may be the server's own, and is kept. */
export function nearestEffort(effort: string, offered: readonly string[] = []): string {
  const rank = (level: string) => EFFORTS.indexOf(level as Effort);
  if (rank(effort) < 0) return effort;
  const distance = (level: string) => Math.abs(rank(level) - rank(effort));
  return offered.toSorted((a, b) => distance(a) - distance(b))[0] ?? effort;
}
