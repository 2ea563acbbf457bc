const isPlain = (): boolean => Boolean(process.env.NO_COLOR);

/** Each line is styled alone, so that any of them can be shown without the others. */
const style =
  (on: number, off: number) =>
  (text: string): string =>
    isPlain() ? text : text.replace(/[^\n]+/g, (line) => `\x1b[${on}m${line}\x1b[${off}m`);

export const bold = style(1, 22);
export const dim = style(2, 22);
export const italic = style(3, 23);
export const underline = style(4, 24);
export const struck = style(9, 29);
export const red = style(31, 39);
export const green = style(32, 39);
export const yellow = style(33, 39);
export const cyan = style(36, 39);

export type Style = typeof bold;
export const plain: Style = (text) => text;
