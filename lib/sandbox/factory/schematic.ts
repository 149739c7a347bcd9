import { createHash } from 'node:crypto';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { isMapping } from '../../common/values.ts';

const texts = z.array(z.string()).nullish();

// Parsing puts the keys in the order written here, which is the order that the id depends on.
const schematicSchema = z.strictObject({
  owner: z.string().nullish(),
  overlay: z
    .strictObject({ image: z.string(), name: z.string(), options: z.record(z.string(), z.unknown()).nullish() })
    .nullish(),
  customization: z
    .strictObject({
      embeddedMachineConfiguration: z.string().nullish(),
      extraKernelArgs: texts,
      meta: z.array(z.strictObject({ key: z.int().min(0).max(255), value: z.string() })).nullish(),
      systemExtensions: z.strictObject({ officialExtensions: texts }).nullish(),
      bootloader: z.string().nullish(),
      secureboot: z.strictObject({ includeWellKnownCertificates: z.boolean().nullish() }).nullish(),
      diskImage: z.record(z.string(), z.unknown()).nullish(),
    })
    .nullish(),
});

export interface Schematic {
  text: string;
  extensions: string[];
}

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value : undefined;
  if (!isMapping(value)) return value || undefined;
  const kept = Object.entries(value).flatMap(([key, item]) => {
    const rest = withoutEmpty(item);
    return rest === undefined ? [] : [[key, rest]];
  });
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** Re-encodes a posted schematic as the Factory does. Throws on unknown fields. */
export function readSchematic(body: string): Schematic {
  const parsed = schematicSchema.safeParse(parse(body));
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { owner, overlay, customization } = parsed.data;
  const canonical = {
    owner: withoutEmpty(owner),
    overlay: withoutEmpty(overlay),
    customization: withoutEmpty(customization) ?? {},
  };
  return {
    text: stringify(canonical, { indent: 4, lineWidth: 0 }),
    extensions: customization?.systemExtensions?.officialExtensions ?? [],
  };
}

export const idOf = (schematic: Schematic): string => createHash('sha256').update(schematic.text).digest('hex');
