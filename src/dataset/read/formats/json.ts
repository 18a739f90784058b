import { Tokenizer, TokenParser, TokenType } from "@streamparser/json";
import { messageOf } from "../../../core/errors.js";
import { isObject } from "../../../core/json.js";
import { preview } from "../../../core/validation.js";
import { ContentFault } from "../fault.js";
import { exactNumber } from "./numbers.js";
import { type Batches, type FormatSettings, type ParsedRow, rowTooLong } from "./row.js";
import { rowsInField, unwrap } from "./unwrap.js";

/** Keeps the text of the last number, which the token has already rounded. */
class TextKeepingTokenizer extends Tokenizer {
  numberText = "";

  protected override parseNumber(text: string): number {
    this.numberText = text;
    return Number(text);
  }
}

/** The rows of one JSON list, or of objects one after another, however they are spread over lines. */
export async function* parseJson(text: AsyncIterable<string>, settings: FormatSettings): Batches {
  const { field } = settings.declared;
  const tokenizer = new TextKeepingTokenizer();
  let parser: TokenParser | undefined;
  let rows: ParsedRow[] = [];
  let line = 1;
  let depth = 0;
  let rowCount = 0;
  // The row that is being read started on `rowLine`, and has `rowLength` characters so far.
  let rowLine = 1;
  let rowLength = 0;
  // Rows are at depth 1 in a list, and at depth 0 when objects follow one another.
  let rowDepth = 0;

  const addRow = ({ value }: { value?: unknown }): void => {
    if (!isObject(value)) throw new ContentFault(rowLine, `a row is ${preview(value)}, not an object.`);
    rows.push({ line: rowLine, value });
    rowLength = 0;
    rowCount++;
  };
  tokenizer.onToken = ({ token, value }) => {
    if (!parser) {
      rowDepth = token === TokenType.LEFT_BRACKET ? 1 : 0;
      parser = new TokenParser({ paths: [rowDepth ? "$.*" : "$"], keepStack: false, separator: "" });
      parser.onValue = addRow;
    } else if (depth < rowDepth) {
      throw new ContentFault(line, "more follows the end of the list. Use one list of objects, or one object a line.");
    }
    if (field !== undefined && (rowDepth > 0 || rowCount > 0)) {
      throw new ContentFault(line, `its card puts the rows in the field ${preview(field)}, but it is not one object.`);
    }
    if (depth === rowDepth) rowLine = line;
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) depth++;
    if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) depth--;
    const wouldBeRounded = token === TokenType.NUMBER && typeof exactNumber(tokenizer.numberText) === "string";
    parser.write(wouldBeRounded ? { token: TokenType.STRING, value: tokenizer.numberText } : { token, value });
  };

  const faultOf = (cause: unknown): ContentFault => {
    if (cause instanceof ContentFault) return cause;
    const why = messageOf(cause).replace(/ at position "?\d+"?| in state \w+/g, "");
    const hint = /"[NI]"/.test(why) ? " JSON has no NaN or Infinity. Write null in their place." : "";
    return new ContentFault(line, `it is not valid JSON (${why}).${hint}`, { cause });
  };
  for await (const piece of text) {
    try {
      for (const part of piece.split(/(?<=\n)/)) {
        const countBefore = rowCount;
        tokenizer.write(parser ? part : part.trimStart());
        if (rowCount === countBefore) rowLength += part.length;
        if (rowLength > settings.maxLineLength) throw rowTooLong(rowLine, settings.maxLineLength);
        if (part.endsWith("\n")) line++;
      }
    } catch (cause) {
      yield rows;
      throw faultOf(cause);
    }
    // The first object is held back, since it may be the only one, with the rows inside it.
    if (rowDepth === 0 && rowCount < 2) continue;
    yield rows;
    rows = [];
  }
  if (depth > 0) throw new ContentFault(rowLine, "the file ends before its JSON does. It may have been cut off.");
  try {
    tokenizer.end();
  } catch (cause) {
    throw faultOf(cause);
  }
  yield rows.flatMap((row) => (field === undefined ? unwrap(row, settings.names) : rowsInField(row, field)));
}
