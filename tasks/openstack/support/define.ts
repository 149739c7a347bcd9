// What all tasks share whose resource has a name and bears the cluster's mark.
import type * as z from 'zod';
import {
  type Demand,
  type OpenStackReader,
  type OpenStackWriter,
  openstackReader,
  openstackWriter,
  type Resource,
  releaseQuota,
  reserveQuota,
} from '../../../lib/clients/openstack/index.ts';
import {
  type Change,
  type Definition,
  defineTask,
  IchorError,
  mustStay,
  type ReadContext,
  type Risk,
  type Vars,
} from '../../../lib/sdk/index.ts';
import type { Difference } from './fields.ts';
import {
  addTag,
  ambiguity,
  bestOf,
  type Kind,
  labelOf,
  markChanges,
  markedFields,
  markOn,
  nameOf,
  taskIdOf,
  writeMark,
} from './ownership.ts';
import { listOwn, noteAwaited } from './references.ts';

interface Named {
  name: string;
  state: string;
}

/** Whether the change to this field has consent. */
export type IsDue = (field: string, action?: Change['action']) => boolean;

/** `Setting` is whatever else the task must read: the resources that its parameters name, and its own parts. */
export interface ResourceSpec<Params extends Named, Item extends Resource, Setting> {
  name: string;
  summary: string;
  description: string;
  example: string;
  returns: Record<string, string>;
  params: z.ZodType<Params>;
  defaultsFrom?: Record<string, string>;
  secretParams?: string[];
  kind: Kind<Item>;
  isMachine?: boolean;

  /** Those that may be the one, where the name does not tell. */
  matches?(params: Params, all: Item[], mark: string): Item[];
  /** Waits for work that is under way. Gives undefined if that was its deletion. Never in a dry run. */
  settle?(os: OpenStackReader, params: Params, item: Item): Promise<Item | undefined>;
  read(os: OpenStackReader, params: Params, item: Item | undefined): Promise<Setting>;
  /** What the plan shows of a new one. */
  outline(params: Params, setting: Setting): Vars;
  differences(params: Params, setting: Setting, item: Item): Difference[];
  demand(params: Params, setting: Setting, item: Item | undefined): Demand['amounts'] | undefined;

  /** The request for a new one, less its name and mark. */
  request(params: Params, setting: Setting): Vars;
  /** Does what the request could not. */
  finish?(os: OpenStackWriter, params: Params, setting: Setting, id: string): Promise<void>;
  update(os: OpenStackWriter, params: Params, setting: Setting, item: Item, isDue: IsDue): Promise<void>;
  /** `item` is undefined until it is made or adopted. */
  result(params: Params, setting: Setting | undefined, item: Item | undefined, unapplied: readonly Change[]): Vars;

  usedBy(os: OpenStackReader, params: Params, item: Item): Promise<string[]>;
  /** Default: destroy. */
  removalRisk?: Risk;
  remove?(os: OpenStackWriter, params: Params, item: Item): Promise<void>;
  /** Its required parameters besides the name, for `prune`. */
  listed?(item: Item): Vars;
}

interface Actual<Item, Setting> {
  mark: string;
  item?: Item;
  /** Unset when it is observed for removal. */
  found?: { setting: Setting };
}

export function defineResource<Params extends Named, Item extends Resource, Setting>(
  spec: ResourceSpec<Params, Item, Setting>,
): Definition {
  const { name, summary, description, example, returns, params, defaultsFrom, secretParams, kind } = spec;
  const isOurs = (item: Item | undefined, mark: string): item is Item => !!item && markOn(kind, item, mark) === mark;

  async function find(os: OpenStackReader, wanted: Params, mark: string): Promise<Item | undefined> {
    const { removing, resultOnly, check } = os.ctx;
    const all = await listOwn(os, kind);
    const matches = spec.matches?.(wanted, all, mark) ?? all.filter((item) => nameOf(kind, item) === wanted.name);
    // Destroy passes over what is not ours, and so must the results that it reads on its way.
    const onlyOurs = removing ? wanted.state !== 'absent' : resultOnly;
    const [item, ...twins] = bestOf(kind, matches, mark).filter((one) => !onlyOurs || isOurs(one, mark));
    if (item && twins.length > 0) {
      throw ambiguity(kind, wanted.name, [item, ...twins], 'Rename or delete all but one, or choose another name.');
    }
    return spec.settle && !check && isOurs(item, mark) ? spec.settle(os, wanted, item) : item;
  }

  function refuseFixed(wanted: Params, differences: readonly Difference[]): void {
    const fixed = differences.filter(({ risk }) => risk === 'fixed');
    if (fixed.length === 0) return;
    const what = fixed.map(({ field, from, to }) => `${field} from ${String(from)} to ${String(to)}`).join(' or ');
    throw new IchorError(`${labelOf(kind, wanted.name)} cannot change its ${what}`, {
      hint: 'OpenStack fixes that at creation, and ichor replaces nothing. Undo the edit, or choose a new name.',
    });
  }

  async function observe(wanted: Params, ctx: ReadContext): Promise<Actual<Item, Setting>> {
    const [os, { mark }] = await Promise.all([openstackReader(ctx), ctx.cluster()]);
    const resource = labelOf(kind, wanted.name);
    const item = await find(os, wanted, mark);
    if (ctx.removing) {
      const stays = item && mustStay(ctx, resource, wanted.state, await spec.usedBy(os, wanted, item));
      return { mark, item: stays ? undefined : item };
    }
    await noteAwaited(os, resource, !isOurs(item, mark));
    // That it is another cluster's says more than anything else that differs.
    if (item) markChanges(kind, wanted.name, item, mark);
    const setting = await spec.read(os, wanted, item);
    if (!ctx.resultOnly) {
      if (item) refuseFixed(wanted, spec.differences(wanted, setting, item));
      const amounts = spec.demand(wanted, setting, item);
      if (amounts) await reserveQuota(os, resource, { service: kind.service, amounts });
    }
    return { mark, item, found: { setting } };
  }

  return defineTask<Params, Actual<Item, Setting>>({
    ...{ name, summary, description, example, returns, params, defaultsFrom, secretParams },
    ...(spec.isMachine && { machine: (wanted) => wanted.name }),
    id: (wanted) => taskIdOf(kind, wanted.name),
    observe,

    plan(wanted, { mark, item, found }) {
      const resource = labelOf(kind, wanted.name);
      if (!found) return [];
      if (!item) return [{ action: 'create', resource, to: spec.outline(wanted, found.setting), risk: 'safe' }];
      const changes = spec
        .differences(wanted, found.setting, item)
        .flatMap(({ risk, ...change }): Change[] => (risk === 'fixed' ? [] : [{ ...change, resource, risk }]));
      return [...markChanges(kind, wanted.name, item, mark), ...changes];
    },

    async apply(wanted, { actual: { mark, item, found }, changes }, ctx) {
      if (!found) return;
      const os = await openstackWriter(ctx);
      await releaseQuota(os, labelOf(kind, wanted.name));
      if (!item) {
        const request = { ...spec.request(wanted, found.setting), ...markedFields(kind, wanted.name, mark) };
        const id = await os.create(kind, request);
        if (!('tags' in request)) await addTag(os, kind, id, mark);
        return spec.finish?.(os, wanted, found.setting, id);
      }
      const isDue: IsDue = (field, action) =>
        changes.some((change) => change.field === field && (action ?? change.action) === change.action);
      if (isDue('owner')) await writeMark(os, kind, wanted.name, item);
      await spec.update(os, wanted, found.setting, item, isDue);
    },

    result: (wanted, { mark, item, found }, unapplied) => ({
      name: wanted.name,
      ...spec.result(wanted, found?.setting, isOurs(item, mark) ? item : undefined, unapplied),
    }),

    planRemoval(wanted, { mark, item }) {
      if (!item) return [];
      const adoption = markChanges(kind, wanted.name, item, mark).filter(({ risk }) => risk === 'adopt');
      const resource = labelOf(kind, wanted.name);
      const machine = spec.isMachine ? { machine: wanted.name } : {};
      return [...adoption, { action: 'delete', resource, risk: spec.removalRisk ?? 'destroy', ...machine }];
    },

    async remove(wanted, { actual: { item }, changes }, ctx) {
      if (!item) return;
      const os = await openstackWriter(ctx);
      // Consent to adopt is not consent to delete.
      if (!changes.some(({ action }) => action === 'delete')) return writeMark(os, kind, wanted.name, item);
      await (spec.remove ? spec.remove(os, wanted, item) : os.delete(kind, item.id));
    },

    async list(ctx) {
      const [os, { mark }] = await Promise.all([openstackReader(ctx), ctx.cluster()]);
      const ours = (await listOwn(os, kind)).filter((item) => isOurs(item, mark) && nameOf(kind, item) !== '');
      return ours.map((item) => ({ name: nameOf(kind, item), ...spec.listed?.(item) }));
    },
  }) as Definition;
}
