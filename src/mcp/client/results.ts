import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { oneLine } from "../../base/text.js";
import type { ToolResult } from "../../protocol/events.js";
import type { Attachment } from "../../protocol/messages.js";

/** For all of a result's attachments, as base64. A message to an actor must stay small. */
const MOST_MEDIA_CHARACTERS = 3_000_000;
const MOST_ATTACHMENTS = 16;
/** Any other type would make the provider refuse the whole conversation. */
const TAKEN = /^(image\/(png|jpeg|gif|webp)|audio\/(wav|mpeg))$/;

function repeats(text: string, structured: unknown): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(text), structured);
  } catch {
    return false;
  }
}

export function resultOf(
  { content, structuredContent, isError }: CallToolResult,
  { attaches = true } = {},
): ToolResult {
  const attachments: Attachment[] = [];
  let room = MOST_MEDIA_CHARACTERS;

  function attach(base64: string, mediaType = "unknown"): string {
    if (!attaches || !TAKEN.test(mediaType) || base64 === "")
      return `[Data of type ${oneLine(mediaType)} is left out.]`;
    if (base64.length > room || attachments.length === MOST_ATTACHMENTS)
      return `[An ${mediaType} is left out: a result holds 2.2 MB of media, in ${MOST_ATTACHMENTS} parts.]`;
    room -= base64.length;
    attachments.push({ kind: mediaType.startsWith("image") ? "image" : "audio", mediaType, base64 });
    return `[An ${mediaType} is attached.]`;
  }

  function textOf(block: ContentBlock): string {
    switch (block.type) {
      case "text":
        return block.text;
      case "resource_link":
        return `[Resource ${block.uri}] ${block.description ?? block.name}`;
      case "resource": {
        const { resource } = block;
        return `[Resource ${resource.uri}]\n${"text" in resource ? resource.text : attach(resource.blob, resource.mimeType)}`;
      }
      default:
        return attach(block.data, block.mimeType);
    }
  }

  const texts = content.map(textOf);
  if (structuredContent && !texts.some((text) => repeats(text, structuredContent)))
    texts.push(JSON.stringify(structuredContent));
  const text = texts.join("\n") || "[The tool returned nothing.]";
  return {
    ...(isError ? { error: "mcp_error", text: `Error: ${text}` } : { text }),
    ...(attachments.length > 0 && { attachments }),
  };
}
