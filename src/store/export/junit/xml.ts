/** What XML 1.0 cannot hold even as a reference, and the control characters that it discourages. */
const UNWRITABLE = /[^\P{Cc}\t\n\r]|\p{Surrogate}|[\ufffe\uffff]/gu;

const REFERENCES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

function asEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function escaped(text: string, special: RegExp): string {
  const asReference = (character: string): string => REFERENCES[character] ?? `&#${character.charCodeAt(0)};`;
  return text.replace(UNWRITABLE, asEscape).replace(special, asReference);
}

export function xmlText(text: string): string {
  return escaped(text, /[&<>\r]/g);
}

/** A start tag. A parser would turn an attribute's line breaks and tabs into spaces, so they are references. */
export function startTag(name: string, attributes: Record<string, string | number>): string {
  const pairs = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${escaped(String(value), /[&<>"\t\n\r]/g)}"`,
  );
  return `<${name}${pairs.join("")}>`;
}
