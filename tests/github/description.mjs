// Holds requests and answers against GitHub's OpenAPI description.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Ajv } from "ajv";

/** @typedef {Record<string, any>} Json */
/** @typedef {{operation: Json, parameters: Record<string, string>}} Match */

const file = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
/** @type {Json} */
const description = JSON.parse(readFileSync(file, "utf8"));
const ajv = new Ajv({ strict: false, validateSchema: false, validateFormats: false, inlineRefs: false });
/** @type {Set<string>} */
const registered = new Set();
/** @type {Map<Json, import("ajv").ValidateFunction>} */
const validators = new Map();

/**
 * Of several paths that fit, the one with the fewest parameters is meant.
 * @param {string} method
 * @param {string} path
 * @returns {Match | undefined}
 */
export function findOperation(method, path) {
  const parts = path.split("/");
  /** @type {Match[]} */
  const matches = [];
  for (const [template, operations] of Object.entries(description.paths)) {
    const operation = operations[method.toLowerCase()];
    const parameters = operation && parametersIn(parts, template.split("/"));
    if (parameters) matches.push({ operation, parameters });
  }
  return matches.sort((a, b) => Object.keys(a.parameters).length - Object.keys(b.parameters).length)[0];
}

/**
 * GitHub ignores a parameter or a field that it does not know. Here that is a fault, since it is a misspelling.
 * @param {Match} match
 * @param {URLSearchParams} query
 * @param {Json | undefined} body
 * @returns {string[]}
 */
export function faultsOfRequest({ operation, parameters }, query, body) {
  /** @type {Json[]} */
  const declared = (operation.parameters ?? []).map(follow);
  const faults = [];
  for (const name of query.keys()) {
    if (!declared.some((known) => known.in === "query" && known.name === name)) faults.push(`unknown parameter ${name}`);
  }
  for (const { name, in: place, required, schema } of declared) {
    const text = place === "path" ? parameters[name] : query.get(name);
    if (text !== null) faults.push(...faultsOf(schema, typed(text, follow(schema).type), name));
    else if (required) faults.push(`missing parameter ${name}`);
  }
  const schema = operation.requestBody?.content["application/json"].schema;
  if (body === undefined) {
    if (operation.requestBody?.required) faults.push("missing body");
  } else if (schema === undefined) {
    faults.push("a body where none is taken");
  } else {
    faults.push(...faultsOf(schema, body, "body"), ...unknownFields(schema, body, "body"));
  }
  return faults;
}

/**
 * Adds the required fields that the stand-in has no opinion on, then checks the whole answer.
 * @param {Json} operation
 * @param {number} status
 * @param {unknown} partial
 * @returns {{body: unknown, faults: string[]}}
 */
export function completeAnswer(operation, status, partial) {
  const declared = operation.responses[status];
  if (declared === undefined) return { body: partial, faults: [`the answer's status ${status} is not described`] };
  const schema = follow(declared).content?.["application/json"].schema;
  if (schema === undefined) return { body: partial, faults: [] };
  const body = complete(schema, partial);
  return { body, faults: [...faultsOf(schema, body, "answer"), ...unknownFields(schema, partial, "answer")] };
}

/**
 * @param {string[]} parts
 * @param {string[]} template
 * @returns {Record<string, string> | undefined}
 */
function parametersIn(parts, template) {
  if (parts.length !== template.length) return undefined;
  /** @type {Record<string, string>} */
  const parameters = {};
  for (const [index, expected] of template.entries()) {
    if (expected.startsWith("{") && parts[index]) parameters[expected.slice(1, -1)] = decodeURIComponent(parts[index]);
    else if (expected !== parts[index]) return undefined;
  }
  return parameters;
}

/** @type {(text: string, type: string) => unknown} */
function typed(text, type) {
  const isLiteral = (type === "integer" && /^\d+$/.test(text)) || (type === "boolean" && /^(true|false)$/.test(text));
  return isLiteral ? JSON.parse(text) : text;
}

/** @type {(node: Json) => Json} */
function follow(node) {
  if (node.$ref === undefined) return node;
  const [, , section, name] = node.$ref.split("/");
  return follow(description.components[section][name]);
}

/** @type {(schema: Json, value: unknown, name: string) => string[]} */
function faultsOf(schema, value, name) {
  const validate = validators.get(schema) ?? ajv.compile(toJsonSchema(schema));
  validators.set(schema, validate);
  return validate(value) ? [] : [ajv.errorsText(validate.errors, { dataVar: name })];
}

/**
 * OpenAPI 3.0 has its own way to allow null. Only the schemas that are used are converted, which keeps the start quick.
 * @type {(schema: Json) => Json}
 */
function toJsonSchema(schema) {
  if (schema.$ref !== undefined) {
    const name = schema.$ref.split("/").pop();
    if (!registered.has(name)) {
      registered.add(name);
      ajv.addSchema(toJsonSchema(follow(schema)), name);
    }
    return { $ref: name };
  }
  const { nullable, ...converted } = schema;
  delete converted.example;
  for (const key of ["items", "additionalProperties"]) {
    if (typeof schema[key] === "object") converted[key] = toJsonSchema(schema[key]);
  }
  for (const key of ["allOf", "anyOf", "oneOf"]) {
    if (schema[key]) converted[key] = schema[key].map(toJsonSchema);
  }
  if (schema.properties) {
    const entries = Object.entries(schema.properties).map(([name, property]) => [name, toJsonSchema(property)]);
    converted.properties = Object.fromEntries(entries);
  }
  return nullable ? { anyOf: [{ type: "null" }, converted] } : converted;
}

/**
 * One plain schema for this value: the parts of `allOf` joined, and of several choices the first of its type.
 * @type {(schema: Json, value: unknown) => Json}
 */
function shapeFor(schema, value) {
  const shape = follow(schema);
  if (shape.allOf) {
    const parts = /** @type {Json[]} */ (shape.allOf).map((part) => shapeFor(part, value));
    const properties = Object.assign({}, ...parts.map((part) => part.properties));
    return { ...shape, type: "object", properties, required: parts.flatMap((part) => part.required ?? []) };
  }
  /** @type {Json[] | undefined} */
  const choices = shape.properties ? undefined : (shape.oneOf ?? shape.anyOf);
  if (choices === undefined) return shape;
  return shapeFor(choices.find((choice) => follow(choice).type === typeof value) ?? choices[0], value);
}

/** @type {(schema: Json, value: any) => unknown} */
function complete(schema, value) {
  const shape = shapeFor(schema, value);
  if (value === undefined) {
    if (shape.nullable) return null;
    /** @type {Json} */
    const empty = { object: {}, array: [], string: "", integer: 0, number: 0, boolean: false };
    return complete(schema, shape.enum?.[0] ?? empty[shape.type ?? "object"]);
  }
  if (Array.isArray(value)) return value.map((item) => complete(shape.items ?? {}, item));
  if (value === null || typeof value !== "object") return value;
  const given = Object.keys(value).filter((name) => value[name] !== undefined);
  const names = new Set([...given, ...(shape.required ?? [])]);
  return Object.fromEntries([...names].map((name) => [name, complete(shape.properties?.[name] ?? {}, value[name])]));
}

/** @type {(schema: Json, value: unknown, place: string) => string[]} */
function unknownFields(schema, value, place) {
  const shape = shapeFor(schema, value);
  if (Array.isArray(value)) return value.flatMap((item) => unknownFields(shape.items ?? {}, item, `${place}[]`));
  if (value === null || typeof value !== "object") return [];
  return Object.entries(value).flatMap(([name, field]) => {
    const property = shape.properties?.[name];
    return property ? unknownFields(property, field, `${place}.${name}`) : [`unknown field ${place}.${name}`];
  });
}
