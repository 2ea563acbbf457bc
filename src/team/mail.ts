import { RetinueError } from "../base/errors.js";
import type { Recorder } from "../journal/recorder.js";
import type { Attachment, Sender, UserMessage } from "../protocol/messages.js";

const MOST_MESSAGE_BYTES = 2 << 20;

export function checkMessage(text: string): void {
  if (typeof text !== "string" || text.trim() === "") {
    throw new RetinueError("invalid_input", "The message is empty. Say what to do.");
  }
  if (Buffer.byteLength(text) > MOST_MESSAGE_BYTES) {
    const remedy = "Put the text in a file, and name the file.";
    throw new RetinueError("invalid_input", `The message is larger than 2 MB. ${remedy}`);
  }
}

/** A message for a mailbox. It has its place in the order once it is recorded. */
export function mailOf(recorder: Recorder, from: Sender, text: string, attachments?: Attachment[]): UserMessage {
  checkMessage(text);
  return { role: "user", text, attachments, mail: { id: recorder.state.lastMailId + 1, from } };
}

/** With what a resume needs to tell that it has been sent. */
export const marked = (message: UserMessage, marks: { report?: string; call?: string }): UserMessage => ({
  ...message,
  mail: message.mail && { ...message.mail, ...marks },
});
