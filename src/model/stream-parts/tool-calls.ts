// Puts a stream's tool calls together. OpenAI gives each call an index of its own and sends its id and name once.
// Other servers leave the index out, give every call the same index, or repeat the id and the name in every piece.
import { isObject, type Json, type JsonObject, setOwn, tryParseJson } from "../../core/json.js";

/** One entry of a chunk's `tool_calls`, or a whole call that has been put together from such pieces. */
interface CallPiece {
  index: number | undefined;
  id: string;
  name: string;
  /** Text, unless the server sends the arguments as an object. */
  arguments: Json | undefined;
  extraContent: Json | undefined;
}

/** Gemini's `extra_content` has a level for the provider and a level for its fields, such as `thought_signature`. */
const EXTRA_CONTENT_LEVELS = 2;

/** Returns the tool calls as an unstreamed reply has them. */
export function joinToolCalls(pieces: readonly Json[]): JsonObject[] {
  const calls: CallPiece[] = [];
  for (const sent of pieces) {
    if (!isObject(sent)) continue;
    const piece = readPiece(sent);
    const call = callContinuedBy(piece, calls);
    if (call) addPiece(call, piece);
    else calls.push(piece);
  }
  return inOrderOfIndex(calls).map(toToolCall);
}

function readPiece(sent: JsonObject): CallPiece {
  const called = isObject(sent.function) ? sent.function : {};
  return {
    index: typeof sent.index === "number" ? sent.index : undefined,
    id: typeof sent.id === "string" ? sent.id : "",
    name: typeof called.name === "string" ? called.name : "",
    arguments: called.arguments ?? undefined,
    extraContent: sent.extra_content ?? undefined,
  };
}

/** Returns the call that a piece belongs to, or undefined if the piece starts a call. */
function callContinuedBy(piece: CallPiece, calls: readonly CallPiece[]): CallPiece | undefined {
  const fitsIndex = (call: CallPiece): boolean => piece.index === undefined || call.index === piece.index;
  const latest = calls.findLast(fitsIndex);
  if (!latest) return undefined;
  if (piece.id === "" || latest.id === "") return followsWholeCall(piece, latest) ? undefined : latest;

  const withSameId = calls.findLast((call) => fitsIndex(call) && call.id === piece.id);
  if (withSameId) return withSameId;
  // Some servers make up a new id for every piece of the arguments. Such a piece names no tool.
  const hasOnlyArguments = piece.name === "" && piece.arguments !== undefined;
  return hasOnlyArguments ? latest : undefined;
}

/** Without ids to compare, a piece starts a call if it names a tool after the latest call's arguments are whole. */
function followsWholeCall(piece: CallPiece, latest: CallPiece): boolean {
  if (piece.name === "" || latest.name === "") return false;
  const onlyRepeatsName = piece.name === latest.name && isBlank(piece.arguments);
  return !onlyRepeatsName && areWhole(latest.arguments);
}

function isBlank(args: Json | undefined): boolean {
  return args === undefined || (typeof args === "string" && args.trim() === "");
}

function areWhole(args: Json | undefined): boolean {
  if (typeof args !== "string") return args !== undefined;
  return args.trimEnd().endsWith("}") && tryParseJson(args) !== undefined;
}

function addPiece(call: CallPiece, piece: CallPiece): void {
  call.id ||= piece.id;
  call.name = appendUnlessRepeated(call.name, piece.name);
  if (typeof call.arguments === "string" && typeof piece.arguments === "string") {
    call.arguments += piece.arguments;
  } else if (call.arguments === undefined || !isBlank(piece.arguments)) {
    call.arguments = piece.arguments;
  }
  if (piece.extraContent !== undefined) {
    call.extraContent = merge(call.extraContent, piece.extraContent, EXTRA_CONTENT_LEVELS);
  }
}

function appendUnlessRepeated(before: string, added: string): string {
  return added === before ? before : before + added;
}

function merge(before: Json | undefined, added: Json, levels: number): Json {
  if (typeof before === "string" && typeof added === "string") return appendUnlessRepeated(before, added);
  if (levels === 0 || !isObject(before) || !isObject(added)) return added ?? before ?? null;
  const merged = { ...before };
  for (const [key, value] of Object.entries(added)) {
    setOwn(merged, key, Object.hasOwn(before, key) ? merge(before[key], value, levels - 1) : value);
  }
  return merged;
}

/** Calls may start out of order. Their indexes give the order only if no two calls share one. */
function inOrderOfIndex(calls: CallPiece[]): CallPiece[] {
  const indexes = new Set(calls.flatMap((call) => call.index ?? []));
  return indexes.size === calls.length ? calls.toSorted((a, b) => Number(a.index) - Number(b.index)) : calls;
}

function toToolCall(call: CallPiece): JsonObject {
  return {
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: call.arguments ?? null },
    extra_content: call.extraContent ?? null,
  };
}
