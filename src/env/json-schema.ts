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
  checkSubschemas(schema, subschemas);
  const draft = draftOf(schema);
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

/** A schema that no value can satisfy, such as one with the type "float", would have the model blamed for it. */
function checkSubschemas(root: Schema, subschemas: Subschemas): void {
  const pending: unknown[] = [root];
  for (const schema of pending) {
    if (!isSchema(schema)) continue;
    const { type = [], required = [], pattern, $ref, __absolute_ref__: target } = schema;
    const unknownType = [type].flat().find((one) => !TYPES.includes(one));
    if (unknownType !== undefined) {
      throw new Error(`${JSON.stringify(unknownType)} is not a type. The types are ${TYPES.join(", ")}.`);
    }
    if (!Array.isArray(required)) throw new Error('"required" must be a list of names.');
    if ($ref !== undefined && subschemas[target ?? $ref] === undefined) throw new Error(`"${$ref}" is not in it.`);
    if (pattern !== undefined) new RegExp(pattern, "u");
    const { properties, patternProperties, $defs, definitions } = schema;
    for (const named of [properties, patternProperties, $defs, definitions])
      pending.push(...Object.values(named ?? {}));
    const { items, prefixItems, additionalProperties, anyOf, oneOf, allOf } = schema;
    pending.push(...[items, prefixItems, additionalProperties, anyOf, oneOf, allOf].flat());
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
