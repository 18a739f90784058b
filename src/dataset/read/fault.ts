import { type MessageText, Wording, withMessage, words } from "../../core/wording.js";

/** Something wrong with a file's content. `readDataset` adds which file. */
export class ContentFault extends Error {
  /** Counted from 1. In a file that has no lines, the row. */
  readonly line: number;

  constructor(line: number, message: MessageText, options?: { cause?: unknown }) {
    // Parsers quote the file, whose control characters must not reach a terminal.
    const parts = words`${message}`.parts.map((part) => ({ ...part, text: part.text.replace(/\p{Cc}/gu, " ") }));
    const wording = new Wording(parts);
    super(String(wording), options);
    withMessage(this, wording);
    this.name = "ContentFault";
    this.line = line;
  }
}

/** The user's own schema threw on a row, so the stack of the cause leads to code that they can mend. */
export class SchemaThrew extends ContentFault {}
