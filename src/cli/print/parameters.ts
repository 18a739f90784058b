import { oneLine, table } from "../../analysis/report/text.js";
import { isObject, type Json } from "../../core/json.js";

/** An argument of an environment or of a tool. */
export interface Parameter {
  name: string;
  type: string;
  required: boolean;
  default: Json;
  description: string | null;
}

/** The properties of an object's JSON Schema. */
export function parametersOf(schema: Json | undefined): Parameter[] {
  if (!isObject(schema) || !isObject(schema.properties)) return [];
  const required = Array.isArray(schema.required) ? schema.required : [];
  return Object.entries(schema.properties).map(([name, given]) => {
    const property = isObject(given) ? given : {};
    return {
      name,
      type: typeOf(property),
      required: required.includes(name),
      default: property.default ?? null,
      description: typeof property.description === "string" ? property.description : null,
    };
  });
}

function typeOf(schema: Json): string {
  if (!isObject(schema)) return "any";
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) return values.map((value) => JSON.stringify(value)).join(" | ");
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return [...new Set(choices.map(typeOf))].join(" | ");
  return [schema.type ?? "any"].flat().join(" | ");
}

export function renderParameters(parameters: readonly Parameter[]): string[] {
  return table(
    parameters.map(({ name, type, required, default: preset, description }) => [
      oneLine(name),
      oneLine(type, 200),
      required ? "required" : preset === null ? "optional" : `default ${oneLine(JSON.stringify(preset))}`,
      oneLine(description ?? "", 400),
    ]),
  );
}
