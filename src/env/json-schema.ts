// Checks a tool's arguments against a JSON Schema. The validator generates no code, so a schema for each row is cheap.
import { createRequire } from "node:module";
import type { OutputUnit, Schema, SchemaDraft } from "@cfworker/json-schema";
import { cloneJson, formatPath, type Json, type JsonObject } from "../core/json.js";

type Library = typeof import("@cfworker/json-schema");
type Subschemas = Record<string, Schema | boolean>;

const TYPES: readonly unknown[] = ["object", "array", "string", "number", "integer", "boolean", "null"];
/** The errors of these keywords only say that a part of the value has an error of its own. */
const SUMMARIES = ["$ref", "$recursiveRef", "properties", "items", "prefixItems", "allOf", "additionalProperties"];

/** Returns a function that lists what is wrong with a value. Throws if the schema itself is wrong. */
export function compileJsonSchema(given: JsonObject): (value: Json) => string[] {
  // It is loaded on first use, but not with `import()`, since a constructor must be able to refuse a schema.
  const { dereference, validate }: Library = createRequire(import.meta.url)("@cfworker/json-schema");
  // The library marks the schema that it is given.
  const schema: Schema = cloneJson(given);
  const subschemas = dereference(schema);
  const draft = draftOf(schema);
  for (const part of partsOf(schema)) {
    checkPart(part, subschemas);
    translateOpenApi(part, draft);
  }
  return (value) => {
    try {
      const { errors } = validate(value, schema, draft, subschemas);
      return errors.filter(({ keyword }) => !SUMMARIES.includes(keyword)).map(describe);
    } catch (thrown) {
      // The library makes a URI of each key, which fails for half of a surrogate pair.
      if (thrown instanceof URIError) return ["A key is not valid Unicode."];
      throw thrown;
    }
  };
}

function draftOf({ $schema = "" }: Schema): SchemaDraft {
  if ($schema.includes("draft-04")) return "4";
  if (/draft-0[67]/.test($schema)) return "7";
  return $schema.includes("2019-09") ? "2019-09" : "2020-12";
}

/** The schema and those within it. Throws if something else stands where a schema should. */
function partsOf(root: Schema): Schema[] {
  const parts = [root];
  for (const { properties, patternProperties, $defs, definitions, ...part } of parts) {
    const named = [properties, patternProperties, $defs, definitions].flatMap((group) => Object.values(group ?? {}));
    const unnamed = [part.items, part.prefixItems, part.additionalProperties, part.anyOf, part.oneOf, part.allOf];
    for (const inner of [...named, ...unnamed.flat()]) {
      if (isSchema(inner)) parts.push(inner);
      else if (inner !== undefined && typeof inner !== "boolean") {
        throw new Error(`${JSON.stringify(inner)} stands where a schema should, such as { "type": "string" }.`);
      }
    }
  }
  return parts;
}

/** A schema that no value can satisfy, such as one with the type "float", would have the model blamed for it. */
function checkPart(schema: Schema, subschemas: Subschemas): void {
  const { type = [], required = [], enum: values = [], pattern, $ref, __absolute_ref__: target } = schema;
  const unknownType = [type].flat().find((one) => !TYPES.includes(one));
  if (unknownType !== undefined) {
    throw new Error(`${JSON.stringify(unknownType)} is not a type. The types are ${TYPES.join(", ")}.`);
  }
  if (!Array.isArray(required)) throw new Error('"required" must be a list of names.');
  if (!Array.isArray(values)) throw new Error('"enum" must be a list of values.');
  if ($ref !== undefined && subschemas[target ?? $ref] === undefined) throw new Error(`"${$ref}" is not in it.`);
  if (pattern !== undefined) new RegExp(pattern, "u");
}

const BOUNDS = [
  ["exclusiveMinimum", "minimum"],
  ["exclusiveMaximum", "maximum"],
] as const;

/** Many tools' schemas come from OpenAPI 3.0. A model that follows its keywords must not be refused. */
function translateOpenApi(schema: Schema, draft: SchemaDraft): void {
  if (schema.nullable === true) {
    if (schema.type !== undefined) schema.type = [schema.type, "null" as const].flat();
    schema.enum?.push(null);
  }
  if (draft === "4") return;
  for (const [exclusive, bound] of BOUNDS) {
    if (typeof schema[exclusive] === "boolean") schema[exclusive] = schema[exclusive] ? schema[bound] : undefined;
  }
}

function isSchema(value: unknown): value is Schema {
  return typeof value === "object" && value !== null;
}

function describe({ instanceLocation, keyword, error }: OutputUnit): string {
  const keys = instanceLocation.split("/").slice(1);
  const where = formatPath(keys.map((key) => (/^\d+$/.test(key) ? Number(key) : decodeURI(key))));
  const message = keyword === "false" ? "It is not allowed." : error.replace(/^Instance/, "The value");
  return where === "" ? message : `${where}: ${message}`;
}
