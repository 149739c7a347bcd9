import * as z from 'zod';
import { UNKNOWN_BRANCH } from '../sdk/schemas.ts';
import type { Definition } from '../sdk/task.ts';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export const isSchema = (node: unknown): node is JsonSchema =>
  typeof node === 'object' && node !== null && !Array.isArray(node);

/** Rebuilds a schema from its leaves up. */
export function mapSchema(node: JsonSchema, change: (node: JsonSchema) => JsonSchema): JsonSchema {
  const inner = (child: unknown): JsonSchema => (isSchema(child) ? mapSchema(child, change) : {});
  const copy = { ...node };
  if (node.properties)
    copy.properties = Object.fromEntries(Object.entries(node.properties).map(([key, child]) => [key, inner(child)]));
  if (isSchema(node.items)) copy.items = inner(node.items);
  if (isSchema(node.additionalProperties)) copy.additionalProperties = inner(node.additionalProperties);
  if (node.anyOf) copy.anyOf = node.anyOf.map(inner);
  if (node.oneOf) copy.oneOf = node.oneOf.map(inner);
  return change(copy);
}

function tidy(node: JsonSchema): JsonSchema {
  const { anyOf, $schema, ...rest } = node;
  if (rest.minimum === Number.MIN_SAFE_INTEGER) delete rest.minimum;
  if (rest.maximum === Number.MAX_SAFE_INTEGER) delete rest.maximum;
  const branches = anyOf?.filter((branch) => !(UNKNOWN_BRANCH in branch));
  return branches?.length === 1 ? { ...branches[0], ...rest } : { ...rest, ...(branches && { anyOf: branches }) };
}

/** A task's parameters as a playbook writes them. */
export function paramsSchema({ params, defaultsFrom = {} }: Definition): JsonSchema {
  const raw = z.toJSONSchema(params, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }): void {
      // zod leaves out the default of a parameter whose value is converted.
      const { def } = zodSchema._zod;
      if (def.type === 'default' && typeof def.defaultValue !== 'object') jsonSchema.default ??= def.defaultValue;
    },
  });
  const schema = mapSchema(raw, tidy);
  return { ...schema, required: schema.required?.filter((name) => !(name in defaultsFrom)) };
}
