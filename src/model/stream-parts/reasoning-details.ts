// Puts a stream's `reasoning_details` together. OpenRouter sends a block's text in fragments, and its signature last.
// The signature covers the whole text, so the provider refuses a history that holds the fragments.
import { isObject, type Json, type JsonObject, setOwn } from "../../core/json.js";

/** The fields that come in fragments. Encrypted `data` always comes whole. */
const TEXT_FIELDS = ["text", "summary"];
/** Fragments of one block agree in each of these that they both have. */
const IDENTIFYING_FIELDS = ["type", "id"];

/** Returns the blocks as an unstreamed reply has them. */
export function joinReasoningDetails(fragments: readonly Json[]): Json[] {
  const blocks: Json[] = [];
  for (const fragment of fragments) {
    if (!isObject(fragment)) {
      blocks.push(fragment);
      continue;
    }
    // Several blocks may share an index, so only the latest of them can still be open.
    const latest = blocks.findLast((block) => isObject(block) && agreeIn("index", block, fragment));
    if (isObject(latest) && continues(latest, fragment)) addFragment(latest, fragment);
    else blocks.push({ ...fragment });
  }
  return blocks;
}

function isEmpty(value: Json | undefined): boolean {
  return value === undefined || value === null || value === "";
}

function agreeIn(field: string, block: JsonObject, fragment: JsonObject): boolean {
  return isEmpty(block[field]) || isEmpty(fragment[field]) || block[field] === fragment[field];
}

function hasText(detail: JsonObject): boolean {
  return TEXT_FIELDS.some((field) => !isEmpty(detail[field]));
}

function isPlainText(detail: JsonObject): boolean {
  const hasTextType = detail.type === "reasoning.text" || detail.type === "reasoning.summary";
  return hasTextType || (isEmpty(detail.data) && (hasText(detail) || "signature" in detail));
}

function continues(block: JsonObject, fragment: JsonObject): boolean {
  if (!isPlainText(block) || !isPlainText(fragment)) return false;
  if (!IDENTIFYING_FIELDS.every((field) => agreeIn(field, block, fragment))) return false;
  if (isEmpty(block.signature) || block.signature === fragment.signature) return true;
  // Text that comes after the signature is not what was signed, so it starts the next block.
  if (hasText(block) && hasText(fragment)) return false;
  // A model that hides its reasoning sends blocks of empty text, each with a signature of its own.
  return hasText(block) || isEmpty(fragment.signature);
}

function addFragment(block: JsonObject, fragment: JsonObject): void {
  for (const [field, added] of Object.entries(fragment)) {
    const before = Object.hasOwn(block, field) ? block[field] : undefined;
    const isContinued = TEXT_FIELDS.includes(field) || (field === "signature" && added !== before);
    if (isContinued && typeof before === "string" && typeof added === "string") {
      block[field] = before + added;
    } else if (before === undefined || (isEmpty(before) && added !== null)) {
      setOwn(block, field, added);
    }
  }
}
