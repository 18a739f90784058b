import { parsers } from "../../index.js";

const afterThinking = parsers.think();

/** The language may have more after it, such as a file's name. */
const FENCE = /^( *)(`{3,}|~{3,}) *(?:([\w+-]+)(?:[ :][^`]*)?)?$/;
/** An opening fence at the end of a sentence. */
const FENCE_IN_PROSE = /^()[^`]*(`{3,})(py(?:thon3?)?) *$/i;
/** A closing fence at the end of the last line of code. */
const FENCE_AFTER_CODE = /(?<=[^\s`])(?<!"{3}|'{3})``` *$/;
const PYTHON = /^(?:py(?:thon3?)?)?$/i;
/** A line that is plainly no Python: a sentence, a heading such as "Notes:", a tag or a fence. */
const PROSE = /^(?:\p{Lu}[\p{Ll}'’]*(?:[,!.]? \p{L}|[:.!]$)|<\/?\w+>$|\[\/?PYTHON\]$|\*\*|```)/u;

interface Block {
  indent: string;
  fence: string;
  language: string;
  lines: string[];
}

/** The fenced blocks that are not empty. One that is never closed runs to the end. */
function blocksIn(text: string): { language: string; code: string }[] {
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
      const code = line.startsWith(open.indent) ? line.slice(open.indent.length) : line;
      open.lines.push(code.replace(FENCE_AFTER_CODE, ""));
      if (FENCE_AFTER_CODE.test(code)) open = undefined;
    }
  }
  return blocks
    .map(({ language, lines }) => ({ language, code: lines.join("\n") }))
    .filter(({ code }) => code.trim() !== "");
}

/** The run of lines around the function, or from the start if the reply does not define it, up to any prose. */
function withoutProse(text: string, definesFunction: (code: string) => boolean): string {
  const lines = text.split("\n");
  const anchor = Math.max(
    0,
    lines.findLastIndex((line) => definesFunction(line) && !PROSE.test(line)),
  );
  const start = lines.findLastIndex((line, at) => at < anchor && PROSE.test(line)) + 1;
  const end = lines.findIndex((line, at) => at >= anchor && PROSE.test(line));
  return lines.slice(start, end === -1 ? undefined : end).join("\n");
}

export interface Solution {
  /** A whole function or only its body. It is empty if the reply has none. */
  code: string;
  /** The reply's other blocks, which may have imports and helpers that the function needs. */
  otherBlocks: string[];
}

export function solutionOf(reply: string, entryPoint: string): Solution {
  const text = reply.replaceAll("\r\n", "\n");
  const trimmed = afterThinking.parse(text);
  if (trimmed === null) return { code: "", otherBlocks: [] };
  // The parser trims, but the indentation of a body's first line matters.
  const before = text.slice(0, Math.max(0, text.lastIndexOf(trimmed)));
  const indent = before.slice(before.trimEnd().length).split("\n").at(-1);
  const answer = `${indent}${trimmed}`;

  const definesFunction = (code: string): boolean => code.includes(`def ${entryPoint}(`);
  // A base model that was shown an open block may only close it.
  const fences = answer.match(/^```.*/gm);
  const onlyCloses =
    fences?.join() === "```" && (/^[ \t]/.test(answer) || definesFunction(answer.split("```", 1).join()));
  const blocks = onlyCloses ? [] : blocksIn(answer);
  const python = blocks.filter(({ language }) => PYTHON.test(language)).map(({ code }) => code);
  const code =
    python.findLast(definesFunction) ??
    blocks.findLast((block) => definesFunction(block.code))?.code ??
    python[0] ??
    withoutProse(answer.replace(/```$/, ""), definesFunction);
  return { code, otherBlocks: python.filter((block) => block !== code) };
}
