import type { OfferedModel } from "../../index.js";

export function modelFigures({ contextWindow, price, listed }: OfferedModel): string {
  const window = contextWindow && `${Math.round(contextWindow / 1000)}k window`;
  const cost = price && `${price.input} in, ${price.output} out per million`;
  return [window, cost, !listed && "not listed by the server"].filter(Boolean).join(" · ");
}
