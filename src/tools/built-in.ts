import { analyzeMultimedia } from "./analyze-multimedia.js";
import { patchTools } from "./apply-patch.js";
import { askUser } from "./ask-user.js";
import { editFile } from "./edit-file.js";
import { glob } from "./glob.js";
import { listDirectory } from "./list-directory.js";
import { readFile } from "./read-file.js";
import { readManyFiles } from "./read-many-files.js";
import { runShellCommand } from "./run-shell-command.js";
import { saveMemory } from "./save-memory.js";
import { searchFileContent } from "./search-file-content.js";
import { sequentialThinking } from "./sequential-thinking.js";
import { shellJob } from "./shell-job.js";
import { todoWrite } from "./todo-write.js";
import type { Tool } from "./tool.js";
import { webFetch } from "./web-fetch.js";
import { webSearch } from "./web-search.js";
import { writeFile } from "./write-file.js";

export const builtInTools: Tool[] = [
  readFile,
  readManyFiles,
  listDirectory,
  glob,
  searchFileContent,
  writeFile,
  editFile,
  runShellCommand,
  shellJob,
  webFetch,
  webSearch,
  analyzeMultimedia,
  sequentialThinking,
  saveMemory,
  todoWrite,
  askUser,
  ...patchTools,
];
