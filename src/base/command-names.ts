const keyOf = (name: string): string => name.normalize("NFC").toLowerCase().replaceAll("/", ":");

/** The command that `/name` calls. For one in a folder or a plugin, the part after the last colon is enough. */
export const commandNamed = <Command extends { name: string }>(
  commands: Command[],
  name: string,
): Command | undefined =>
  commands.find((command) => keyOf(command.name) === keyOf(name)) ??
  commands.find((command) => keyOf(command.name).endsWith(`:${keyOf(name)}`));
