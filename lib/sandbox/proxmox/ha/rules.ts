import { digestOver, requireSame } from '../api/digest.ts';
import { ApiError, fail } from '../api/errors.ts';
import type { Fields, Properties } from '../api/fields.ts';
import { flag, format, listOf, oneOf, required, splitList, text } from '../api/fields.ts';
import { configId, digest } from '../api/formats.ts';
import { route } from '../api/route.ts';
import { edited, typed, underLock } from '../api/sections.ts';
import type { World } from '../world.ts';
import { conflictsOf, membersOf, prioritiesOf } from './config.ts';
import { bringAllAbout } from './manager.ts';
import { haReading, haWriting } from './resources.ts';

const FIELDS: Fields = {
  type: required(oneOf('node-affinity resource-affinity')),
  resources: listOf(format(/^(vm|ct):\d+$/, 'value does not look like a valid ha resource id')),
  nodes: listOf(text),
  strict: flag,
  affinity: oneOf('positive negative'),
  disable: flag,
  comment: text,
};

function requireRules(world: World, method: string): void {
  if (world.major < 9) throw new ApiError(`Method '${method} /cluster/ha/rules' not implemented`, 501);
}

function shown(world: World): Record<string, unknown>[] {
  const all = world.haRules.values();
  return all.map((rule) => {
    const resources = conflictsOf(world, rule);
    const errors = resources.length > 0 ? { resources } : undefined;
    return { ...typed(rule, FIELDS), order: Number(rule.order), digest: digestOver(all), errors };
  });
}

function save(world: World, base: Properties, given: Record<string, string | undefined>): void {
  // A 0 is the same as leaving it out.
  const { disable, ...rest } = given;
  const rule = edited(base, FIELDS, disable === '1' ? given : rest);
  const strangers = [...prioritiesOf(rule).keys()].filter((node) => !world.nodes.has(node));
  if (strangers.length > 0) fail(`cannot use non-existent node(s) ${strangers.join(', ')}.`);
  const unmanaged = membersOf(rule).filter((sid) => !world.haResources.has(sid));
  if (unmanaged.length > 0) fail(`cannot use unmanaged resource(s) ${unmanaged.join(', ')}.`);
  const conflicts = conflictsOf(world, rule);
  if (conflicts.length > 0)
    throw new ApiError(`Rule '${rule.rule}' is invalid.`, 400, { resources: conflicts.join(', ') });
  world.haRules.set(rule.rule ?? '', { ...rule, resources: membersOf(rule).sort().join(',') });
  bringAllAbout(world);
}

export const haRuleRoutes = [
  route('GET /cluster/ha/rules', { ...haReading, params: { resource: text } }, ({ world, params }) => {
    requireRules(world, 'GET');
    return shown(world).filter(
      ({ resources }) => !params.resource || splitList(String(resources)).includes(params.resource),
    );
  }),
  route(
    'GET /cluster/ha/rules/{rule}',
    haReading,
    ({ world, params }) =>
      shown(world).find(({ rule }) => rule === params.rule) ?? fail(`no such ha rule '${params.rule}'`),
  ),
  route(
    'POST /cluster/ha/rules',
    { ...haWriting, params: { ...FIELDS, rule: required(configId) } },
    ({ world, params }) => {
      requireRules(world, 'POST');
      underLock('create ha rule failed: ', () => {
        if (world.haRules.has(params.rule)) fail(`HA rule '${params.rule}' already defined`);
        const order = Math.max(0, ...world.haRules.values().map((rule) => Number(rule.order))) + 1;
        save(world, { rule: params.rule, order: String(order) }, params);
      });
    },
  ),
  route(
    'PUT /cluster/ha/rules/{rule}',
    { ...haWriting, params: { ...FIELDS, delete: listOf(text), digest } },
    ({ world, params }) =>
      underLock('update HA rules failed: ', () => {
        requireSame(world.haRules.values(), params.digest);
        save(world, world.haRules.get(params.rule) ?? fail(`HA rule '${params.rule}' does not exist`), params);
      }),
  ),
  route('DELETE /cluster/ha/rules/{rule}', haWriting, ({ world, params }) => void world.haRules.delete(params.rule)),
];
