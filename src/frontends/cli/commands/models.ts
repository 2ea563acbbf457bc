import type { Command } from "commander";
import { oneLine } from "../../../base/text.js";
import { listModels } from "../../../index.js";
import { EXIT, optionsOf, projectOf } from "../common.js";
import { modelFigures } from "../model-text.js";

const NONE =
  "No provider offers a model. Set a key, such as ANTHROPIC_API_KEY, or name a local server: retinue models ollama";

export function register(program: Command): void {
  program
    .command("models")
    .description("list the models that your providers offer, with their windows and prices")
    .argument("[provider]", "ask only this one, such as ollama")
    .option("--json", "print them as JSON")
    .action(async (provider: string | undefined, _, command: Command) => {
      const { config } = await projectOf(command);
      const { models, failures } = await listModels(config, process.env, { provider });
      const width = Math.min(60, Math.max(...models.map(({ name }) => name.length)));
      const lines = models.map((model) =>
        `${oneLine(model.name, 200).padEnd(width)}  ${modelFigures(model)}`.trimEnd(),
      );
      if (optionsOf(command).json) console.log(JSON.stringify({ models, failures }));
      else if (lines.length > 0) console.log(lines.join("\n"));
      for (const { message } of failures) console.error(`warning: ${message}`);
      if (models.length === 0 && failures.length === 0) console.error(NONE);
      if (failures.length > 0 && !models.some(({ listed }) => listed)) process.exitCode = EXIT.failed;
    });
}
