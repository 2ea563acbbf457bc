import { Argument, type Command } from "commander";

// Each script asks this program, so it never falls behind the commands. Where it has no word to offer, files are offered.
const SCRIPTS: Record<string, string> = {
  bash: `_retinue() { local IFS=$'\\n'; COMPREPLY=($(retinue complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)); }
complete -o default -F _retinue retinue`,
  zsh: `#compdef retinue
_retinue() { local -a found; found=(\${(f)"$(retinue complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"}); (( $#found )) && compadd -a found || _files; }
compdef _retinue retinue`,
  fish: `function __retinue_complete
  retinue complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null | string match '*'
  or __fish_complete_path (commandline -ct)
end
complete -c retinue -f -a '(__retinue_complete)'`,
};

/** What may stand in the place of the last word. */
function candidates(program: Command, words: string[]): string[] {
  const last = words.at(-1) ?? "";
  // bash splits --name=value into three words.
  const before = words.slice(0, -1).filter((word) => word !== "=");
  const [, name = ""] = /^(--[\w-]+)=/.exec(last) ?? [];
  if (name) return candidates(program, [...before, name, ""]).map((value) => `${name}=${value}`);
  const command = before.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    program,
  );
  const help = command.createHelp();
  const options = [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
  const wantsValue = options.find(
    ({ long, short, required }) => required && [long, short].includes(before.at(-1) ?? ""),
  );
  if (wantsValue) return wantsValue.argChoices ?? [];
  if (last.startsWith("-")) return options.flatMap(({ long }) => long ?? []);
  const choices = command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices);
  return [...help.visibleCommands(command).map((child) => child.name()), ...choices];
}

export function register(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands and options in your shell")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText("after", '\nIn ~/.bashrc, for example: eval "$(retinue completion bash)"')
    .action((shell: string) => console.log(SCRIPTS[shell]));
  program
    .command("complete", { hidden: true })
    .argument("[words...]")
    .action((words: string[]) => {
      for (const word of candidates(program, words)) if (word.startsWith(words.at(-1) ?? "")) console.log(word);
    });
}
