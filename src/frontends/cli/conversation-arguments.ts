const TAKES_VALUE = /^-C$|^--(agents?|(fallback-)?model|effort|sandbox|add-dir|resume|timeout|max-\w+)$/;

/** Whether these arguments are only options and a prompt in quotes, so that no command but the conversation needs loading. */
export const opensConversation = (args: string[]): boolean =>
  args.every(
    (arg, index) =>
      /^--(?!help)|^-C$|\s/.test(arg) || (!arg.startsWith("-") && TAKES_VALUE.test(args[index - 1] ?? "")),
  );
