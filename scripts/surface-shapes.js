// Reads the declarations of a surface snapshot, and reduces a type to its shape: what is left once aliases,
// inheritance and zod schemas are seen through. A program can rely on a shape, but not on an unexported name.
//
// A type is `{ node, scope }`: a syntax node, and what its names mean. A shape is one of these:
//   { kind: "object", members }            a map from each name to { type, optional, readonly }
//   { kind: "union", options }             a list of shapes
//   { kind: "function", signatures }       one type for each overload
//   { kind: "other", name, parts }         anything else, such as `string` or `Promise<T>`, with the types inside it
import { parseSync } from "oxc-parser";

const VALUE_DECLARATIONS = ["ClassDeclaration", "TSDeclareFunction", "VariableDeclarator", "TSEnumDeclaration"];
const ZOD_PRIMITIVES = { ZodString: "string", ZodNumber: "number", ZodInt: "number", ZodBoolean: "boolean" };

/** Returns the scope of a section's declarations, and a map from each exported name to its declarations. */
export function readDeclarations(text) {
  const { program, errors } = parseSync("surface.d.ts", text);
  if (errors.length > 0) throw new Error(`The types of a surface cannot be read: ${errors[0].message}`);
  const declarations = new Map();
  const localNames = new Map();
  for (const statement of program.body) {
    const isExport = statement.type === "ExportNamedDeclaration";
    const declared = statement.declaration ?? statement;
    for (const node of (declared.declarations ?? [declared]).filter(({ id }) => id)) {
      const { name } = node.id;
      declarations.set(name, [...(declarations.get(name) ?? []), node]);
      if (isExport) localNames.set(name, name);
    }
    for (const { exported, local } of isExport ? statement.specifiers : []) localNames.set(exported.name, local.name);
  }
  const exports = new Map([...localNames].map(([name, local]) => [name, declarations.get(local) ?? []]));
  return { scope: { text, declarations, bound: new Map() }, exports };
}

export const isValue = (node) => VALUE_DECLARATIONS.includes(node.type);
export const typeParametersOf = (node) => node.typeParameters?.params ?? [];
export const other = (name, parts = []) => ({ kind: "other", name, parts });

/** A type whose shape is already known. */
export const known = (shape) => ({ shape });

/** Gives the type parameters of `node` these types, and their defaults where there are too few. */
export function bind(node, scope, types) {
  const inner = { ...scope, bound: new Map(scope.bound) };
  for (const [index, parameter] of typeParametersOf(node).entries())
    inner.bound.set(parameter.name.name, types[index] ?? { node: parameter.default, scope: inner });
  return inner;
}

export function shapeOf({ shape, node, scope }) {
  if (shape) return shape;
  if (!node) return other("unknown");
  const typeOf = (child) => ({ node: child, scope });
  switch (node.type) {
    case "TSTypeAnnotation":
    case "TSParenthesizedType":
      return shapeOf(typeOf(node.typeAnnotation));
    case "TSTypeLiteral":
      return { kind: "object", node, members: membersOf(node.members, scope) };
    case "TSUnionType":
      return unionOf(node.types.map(typeOf), node);
    case "TSIntersectionType":
      return intersectionOf(node, node.types.map(typeOf));
    case "TSFunctionType":
      return { kind: "function", node, signatures: [typeOf(node)] };
    case "TSArrayType":
      return other("Array", [typeOf(node.elementType)]);
    case "TSLiteralType":
      return literal(node.literal.value ?? textOf(node, scope));
    case "TSTypeReference":
      return referenceTo(node.typeName, node.typeArguments, scope);
    case "TSTypeQuery":
      return referenceTo(node.exprName, node.typeArguments, scope);
    case "TSMappedType": {
      const bound = new Map(scope.bound).set(node.key.name, known(other("a key")));
      return other("a mapped type", typesInside(node, { ...scope, bound }));
    }
    default: {
      const parts = typesInside(node, scope);
      if (node.operator === "readonly" && node.typeAnnotation.type === "TSArrayType")
        return other("ReadonlyArray", [typeOf(node.typeAnnotation.elementType)]);
      return parts.length > 0 ? other(node.operator ?? node.type, parts) : other(textOf(node, scope));
    }
  }
}

/** `nodes` are all the declarations of one name, such as the overloads of a function. */
export function shapeOfDeclaration(nodes, outerScope, typeArguments) {
  const [node] = nodes;
  const topScope = { ...outerScope, bound: new Map() };
  if (node.type === "TSDeclareFunction")
    return { kind: "function", node, signatures: nodes.map((overload) => ({ node: overload, scope: topScope })) };
  const scope = bind(node, topScope, typeArguments);
  if (node.type === "VariableDeclarator") return shapeOf({ node: node.id.typeAnnotation ?? node.init, scope });
  if (node.type === "TSTypeAliasDeclaration") return shapeOf({ node: node.typeAnnotation, scope });

  const bases = (node.extends ?? []).map((base) => referenceTo(base.expression, base.typeArguments, scope));
  if (node.superClass) bases.push(referenceTo(node.superClass, node.superTypeArguments, scope));
  const inherited = bases.flatMap((base) =>
    base.kind === "object" ? [...base.members] : [[`(extends ${base.name})`, { type: known(base) }]],
  );
  const own = membersOf(node.body.body ?? [], scope);
  return { kind: "object", node, members: new Map([...inherited, ...own]) };
}

const textOf = (node, scope) => scope.text.slice(node.start, node.end);
const literal = (value) => ({ ...other(JSON.stringify(value)), value });
export const optionsOf = (shape) => (shape.kind === "union" ? shape.options : [shape]);

function typesInside(node, scope) {
  const children = Object.values(node).flat();
  return children.filter((child) => child?.type?.startsWith("TS")).map((child) => ({ node: child, scope }));
}

function unionOf(types, node) {
  return { kind: "union", node, options: types.map(shapeOf).flatMap(optionsOf) };
}

function intersectionOf(node, types) {
  const shapes = types.map(shapeOf);
  if (shapes.some(({ kind }) => kind !== "object")) return other("an intersection", types);
  return { kind: "object", node, members: new Map(shapes.flatMap(({ members }) => [...members])) };
}

function membersOf(nodes, scope) {
  const members = new Map();
  for (const node of nodes) {
    if (["private", "protected"].includes(node.accessibility) || node.kind === "set") continue;
    const name = memberName(node, scope);
    const signature = node.value?.params ? node.value : node;
    const member = { optional: node.optional, readonly: node.readonly };
    if (node.kind === "get") {
      member.type = { node: signature.returnType, scope };
    } else if (signature.params) {
      const overloads = members.get(name)?.type.shape.signatures ?? [];
      member.type = known({ kind: "function", node, signatures: [...overloads, { node: signature, scope }] });
    } else {
      member.type = node.value ? known(literal(node.value.value)) : { node: node.typeAnnotation, scope };
    }
    members.set(name, member);
  }
  return members;
}

function memberName(node, scope) {
  if (!node.key) return node.type === "TSIndexSignature" ? "[key]" : "(call)";
  const name = node.computed ? `[${textOf(node.key, scope)}]` : (node.key.name ?? node.key.value);
  return node.static ? `(static) ${name}` : name;
}

function referenceTo(nameNode, typeArguments, scope) {
  const name = textOf(nameNode, scope);
  const types = (typeArguments?.params ?? []).map((node) => ({ node, scope }));
  if (scope.bound.has(name)) return shapeOf(scope.bound.get(name));
  if (scope.declarations.has(name)) return shapeOfDeclaration(scope.declarations.get(name), scope, types);
  const shape = name.startsWith("z.") ? outputOfZod(name.slice(2), types) : utilityType(name, types);
  return shape ?? other(name, types);
}

function utilityType(name, [subject, keys]) {
  if (name === "NoInfer") return shapeOf(subject);
  if (!["Pick", "Omit", "Partial", "Readonly"].includes(name)) return undefined;
  const objects = optionsOf(shapeOf(subject));
  const listed = keys ? optionsOf(shapeOf(keys)).map(({ value }) => value) : [];
  if (objects.some(({ kind }) => kind !== "object") || listed.includes(undefined)) return undefined;
  const change = { Partial: { optional: true }, Readonly: { readonly: true } }[name];
  const options = objects.map((object) => {
    const kept = [...object.members].filter(([key]) => listed.includes(key) === (name === "Pick"));
    return { ...object, members: new Map(kept.map(([key, member]) => [key, { ...member, ...change }])) };
  });
  return options.length === 1 ? options[0] : { kind: "union", options };
}

/** The shape of what a schema parses to, so that a schema and an interface with the same keys are alike. */
function outputOfZod(name, types) {
  const [first, second] = types;
  switch (name) {
    case "infer":
    case "output":
    case "ZodCatch":
    case "ZodCustom":
    case "ZodDefault":
    case "ZodLiteral":
    case "ZodPrefault":
    case "ZodTransform":
      return shapeOf(first);
    case "ZodPipe":
      return shapeOf(second);
    case "ZodOptional":
      return { ...shapeOf(first), optional: true };
    case "ZodNullable":
      return { ...unionOf([first, known(other("null"))]), optional: shapeOf(first).optional };
    case "ZodArray":
      return other("Array", types);
    case "ZodRecord":
      return other("Record", types);
    case "ZodEnum":
      return unionOf([...shapeOf(first).members.values()].map(({ type }) => type));
    case "ZodUnion":
    case "ZodDiscriminatedUnion":
      return unionOf(typesInside(first.node.typeAnnotation ?? first.node, first.scope));
    case "ZodObject": {
      const object = shapeOf(first);
      for (const member of object.members.values()) member.optional = shapeOf(member.type).optional;
      return object;
    }
    default:
      return name in ZOD_PRIMITIVES ? other(ZOD_PRIMITIVES[name]) : undefined;
  }
}
