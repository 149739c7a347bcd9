// What each phase of a rotation makes of a node's config.
import * as z from 'zod';
import { MAIN, MachineConfig, type Rotation } from '../../../lib/clients/talos/index.ts';
import type { ReadContext } from '../../../lib/sdk/index.ts';
import { type Edit, withEdits } from '../config/compare.ts';

const SECTIONS = { talos: 'machine', kubernetes: 'cluster' } as const;
const accepted = z.array(z.object({ crt: z.string() })).catch([]);

export function authorityFields({ authority }: Rotation): string[] {
  return ['ca', 'acceptedCAs'].map((key) => `${SECTIONS[authority]}.${key}`);
}

/** Authorities that the user's own patches accept stay as they are. A worker gets no key. */
export function inPhase(ctx: ReadContext, config: MachineConfig, rotation: Rotation): MachineConfig {
  const { phase, former, next } = rotation;
  const section = SECTIONS[rotation.authority];
  const edit = (key: string, to: unknown): Edit => ({
    document: MAIN,
    path: [section, key],
    field: key,
    from: undefined,
    to,
  });
  const others = accepted
    .parse(config.at(`${section}.acceptedCAs`))
    .filter(({ crt }) => ![former, next.crt].includes(crt));
  const list = [...others, ...{ accept: [{ crt: next.crt }], issue: [{ crt: former }], drop: [] }[phase]];
  const edits = [edit('acceptedCAs', list.length > 0 ? list : undefined)];
  if (phase !== 'accept') edits.push(edit('ca', { crt: next.crt, key: config.isControlPlane ? next.key : '' }));
  return new MachineConfig(ctx, withEdits(config, edits));
}
