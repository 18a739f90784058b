// Finds what a released entry point's types offered and today's do not, by walking both from each export.
//
// What is harmless depends on which way a value flows. An option that a program gives may become optional, and a
// result that it receives may not. The flow is "given", "received", or "named" for an exported type by itself.
import {
  bind,
  isValue,
  known,
  optionsOf,
  other,
  readDeclarations,
  shapeOf,
  shapeOfDeclaration,
  typeParametersOf,
} from "./surface-shapes.js";

const REVERSED = { given: "received", received: "given", named: "named" };

/** Returns a sentence for each loss between two "Types of" sections. */
export function lostTypes(releasedText, currentText) {
  const released = readDeclarations(releasedText);
  const current = readDeclarations(currentText);
  const receivedKeys = new Set();
  const losses = [...released.exports].flatMap(([name, before]) => {
    const after = current.exports.get(name);
    const place = { path: name, flow: before.some(isValue) ? "received" : "named", open: [], receivedKeys };
    if (!after) return [loss(place, "is no longer exported")];
    if (before.some(isValue) && !after.some(isValue)) return [loss(place, "is now only a type")];
    const parameters = placeholdersFor(before[0], "type");
    const was = shapeOfDeclaration(before, released.scope, parameters);
    const now = shapeOfDeclaration(after, current.scope, parameters);
    return [...compareTypeParameters(before[0], after[0], place), ...compare(was, now, place)];
  });
  // A record that rollpool hands out, and a program only hands back, may gain keys.
  const real = losses.filter(({ unlessReceived }) => !receivedKeys.has(unlessReceived));
  return [...new Set(real.map(({ message }) => message))];
}

const loss = ({ path }, what) => ({ message: `${path} ${what}` });
const inside = (place, step) => ({ ...place, path: place.path + step });
const describe = (shape) => shape.name ?? `one ${shape.kind}`;

/** Type parameters are known by position, so that they can be renamed. */
function placeholdersFor(node, owner) {
  return typeParametersOf(node).map((_, index) => known(other(`${owner} parameter ${index + 1}`)));
}

function compareTypeParameters(before, after, place) {
  const was = typeParametersOf(before);
  const now = typeParametersOf(after);
  if (now.length < was.length) return [loss(place, "has fewer type parameters")];
  const needed = (parameters) => parameters.filter((parameter) => !parameter.default).length;
  return needed(now) > needed(was) ? [loss(place, "needs more type arguments")] : [];
}

function compare(was, now, outer) {
  // A recursive type, such as Json, comes back to a pair that is already being compared.
  if (was.node && outer.open.some(([before, after]) => before === was.node && after === now.node)) return [];
  const place = { ...outer, open: [...outer.open, [was.node, now.node]] };
  if (place.flow !== "received" && now.name === "unknown") return [];
  if (place.flow !== "given" && was.name === "unknown") return [];
  if (was.kind === "union" || now.kind === "union") return compareUnions(optionsOf(was), optionsOf(now), place);
  if (was.kind !== now.kind || !isSameName(was, now, place.flow))
    return [loss(place, `was ${describe(was)}, and is ${describe(now)}`)];
  if (was.kind === "object") return compareObjects(was, now, place);
  if (was.kind === "function")
    return was.signatures.flatMap((before) =>
      fewest(now.signatures.map((after) => compareSignatures(before, after, place))),
    );
  if (was.parts.length > now.parts.length) return [loss(place, `has lost a part of ${describe(was)}`)];
  return was.parts.flatMap((part, index) => compare(shapeOf(part), shapeOf(now.parts[index]), place));
}

function isSameName(was, now, flow) {
  if (was.name === now.name) return true;
  if (was.name === "Array" && now.name === "ReadonlyArray") return flow !== "received";
  if (was.name === "ReadonlyArray" && now.name === "Array") return flow !== "given";
  // A literal may widen to its primitive, as a union may gain members.
  return was.value !== undefined && now.name === typeof was.value;
}

/** The losses of the closest candidate. */
function fewest(candidates) {
  const certain = (losses) => losses.filter(({ unlessReceived }) => !unlessReceived).length;
  return candidates.toSorted((a, b) => certain(a) - certain(b) || a.length - b.length)[0];
}

function compareUnions(was, now, place) {
  const losses = was.flatMap((before) => {
    const alike = now.filter((after) => after.kind === before.kind && isSameName(before, after, place.flow));
    if (alike.length === 0) return [loss(place, `can no longer be ${describe(before)}`)];
    return fewest(alike.map((after) => compare(before, after, place)));
  });
  for (const empty of place.flow === "received" ? ["null", "undefined"] : []) {
    const isEmpty = ({ name }) => name === empty;
    if (now.some(isEmpty) && !was.some(isEmpty)) losses.push(loss(place, `may now be ${empty}`));
  }
  return losses;
}

function compareObjects(was, now, place) {
  const { flow } = place;
  const losses = [...was.members].flatMap(([name, before]) => {
    const after = now.members.get(name);
    const member = inside(place, `.${name}`);
    if (!after) return [loss(member, "is gone")];
    if (flow === "given" && before.optional && !after.optional) return [loss(member, "is now required")];
    if (flow === "received" && !before.optional && after.optional) return [loss(member, "may now be missing")];
    if (flow === "received" && !before.readonly && after.readonly) return [loss(member, "is now read-only")];
    return compare(shapeOf(before.type), shapeOf(after.type), member);
  });
  for (const [name, { optional }] of now.members) {
    if (optional || was.members.has(name)) continue;
    // A snapshot spells a schema out wherever it is used, so a record is known by the keys that it had.
    const key = `${name} beside ${[...was.members.keys()].sort()}`;
    if (flow === "received") place.receivedKeys.add(key);
    if (flow === "given")
      losses.push({ ...loss(inside(place, `.${name}`), "is new and required"), unlessReceived: key });
  }
  return losses;
}

function compareSignatures(before, after, place) {
  const placeholders = placeholdersFor(before.node, "call");
  const was = signatureOf(before, placeholders);
  const now = signatureOf(after, placeholders);
  const losses = was.parameters.flatMap((parameter, index) => {
    const argument = { ...inside(place, `(argument ${index + 1})`), flow: REVERSED[place.flow] };
    const current = now.parameters[index];
    return current ? compare(parameter.shape, current.shape, argument) : [loss(argument, "is gone")];
  });
  // A function that a program gives may ignore new arguments, but one that it calls cannot ask for them.
  const needed = ({ parameters }) => parameters.filter(({ optional }) => !optional).length;
  if (place.flow === "received" && needed(now) > needed(was)) losses.push(loss(place, "needs more arguments"));
  if (was.result.name !== "void") losses.push(...compare(was.result, now.result, inside(place, "()")));
  return [...compareTypeParameters(before.node, after.node, place), ...losses];
}

function signatureOf({ node, scope: outerScope }, typeArguments) {
  const scope = bind(node, outerScope, typeArguments);
  const parameters = node.params.map((parameter) => ({
    optional: parameter.optional || parameter.type === "RestElement",
    shape: shapeOf({ node: parameter.typeAnnotation, scope }),
  }));
  return { parameters, result: shapeOf({ node: node.returnType, scope }) };
}
