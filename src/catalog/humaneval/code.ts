import { parsers } from "../../index.js";

const afterThinking = parsers.think();

const FENCE = /^( *)(`{3,}|~{3,}) *([\w+-]*) *$/;
/** An opening fence at the end of a sentence. */
const FENCE_IN_PROSE = /^()[^`]*[:.] *(`{3,})(py(?:thon3?)?) *$/i;
const PYTHON = /^(?:py(?:thon3?)?)?$/i;

interface Block {
  indent: string;
  fence: string;
  language: string;
  lines: string[];
}

/** The contents of the fenced blocks that may be Python. One that is never closed runs to the end. */
function pythonBlocks(text: string): string[] {
  const blocks: Block[] = [];
  let open: Block | undefined;
  for (const line of text.split("\n")) {
    const [, indent = "", fence, language = ""] = FENCE.exec(line) ?? (open ? [] : FENCE_IN_PROSE.exec(line)) ?? [];
    if (!open) {
      if (!fence) continue;
      open = { indent, fence, language, lines: [] };
      blocks.push(open);
    } else if (fence?.startsWith(open.fence) && indent.length < open.indent.length + 4) {
      open = undefined;
    } else {
      open.lines.push(line.startsWith(open.indent) ? line.slice(open.indent.length) : line);
    }
  }
  const python = blocks.filter(({ language }) => PYTHON.test(language));
  return python.map(({ lines }) => lines.join("\n")).filter((code) => code.trim() !== "");
}

/** A reply's code: a whole function or only its body. It is empty if the reply has none. */
export function codeOf(reply: string, entryPoint: string): string {
  const text = reply.replaceAll("\r\n", "\n");
  const trimmed = afterThinking.parse(text);
  if (trimmed === null) return "";
  // The parser trims, but the indentation of a body's first line matters.
  const before = text.slice(0, Math.max(0, text.lastIndexOf(trimmed)));
  const indent = before.slice(before.trimEnd().length).split("\n").at(-1);
  const answer = `${indent}${trimmed}`;

  const blocks = pythonBlocks(answer);
  const definesFunction = (code: string): boolean => code.includes(`def ${entryPoint}(`);
  // A base model that was shown an open block may only close it.
  return blocks.findLast(definesFunction) ?? blocks[0] ?? answer.replace(/\n?```$/, "");
}
