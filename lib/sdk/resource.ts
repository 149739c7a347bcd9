import { IchorError } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';
import type { Change, Risk } from './change.ts';
import type { ReadContext, WriteContext } from './context.ts';
import { compare, type Difference } from './diff.ts';
import type { LockStore } from './lock-store.ts';
import { mustStay, planAdoption } from './ownership.ts';
import { type Described, defineTask, type TaskDefinition } from './task.ts';

interface Named {
  name: string;
  state?: string;
}

/** A field as it is and as it is wanted. It counts only if `to` is given and differs. */
interface Comparison {
  field: string;
  from: unknown;
  to: unknown;
  /** Default: safe. */
  risk?: Difference['risk'];
}

interface Write<Related> {
  /** The cluster's ownership mark. */
  mark: string;
  related: Related;
  /** Only those with consent. */
  changes: readonly Change[];
}

interface Found<Item, Related> {
  mark: string;
  /** Unset if there is none, or none to remove. */
  item?: Item;
  /** Whether it bears this cluster's mark. */
  isOurs: boolean;
  /** Unset when it is observed for removal. */
  related?: Related;
}

/** `Item` is the thing as its system gives it. `Related` is whatever else must be read in order to plan. */
export interface ResourceSpec<Params, Item, Related = undefined> extends Described<Params> {
  /** How plans and errors name it, such as `pool lab`. */
  label(params: Params): string;
  /** Tasks with one id take turns. Default: the label. */
  id?(params: Params): string;
  /** For a resource that is a machine: its name. */
  machine?(params: Params): string;

  /** The one that the parameters name, whoever owns it. */
  find(params: Params, ctx: ReadContext): Promise<Item | undefined>;
  /** All of this kind, whoever owns them. Without it, `prune` leaves the kind alone. */
  all?(ctx: ReadContext): Promise<Item[]>;
  /** For `prune`: the parameters that name one. Default: its `name`. */
  paramsOf?(item: Item): Vars;
  /** Reads what the parameters refer to, and refuses what could not be applied. Not called for a removal. */
  related?(params: Params, item: Item | undefined, ctx: ReadContext): Promise<Related>;
  mark: {
    /** The mark that it bears, if any. Of several, `ours` if that is among them. */
    read(item: Item, ours: string): string | undefined;
    write(params: Params, work: { item: Item; mark: string }, ctx: WriteContext): Promise<unknown>;
  };

  /** Pure. */
  differences(params: Params, item: Item, related: Related): (Comparison | Difference)[];
  /** Pure. Default: one creation, which shows the parameters. */
  planCreation?(params: Params, related: Related): Difference[];
  /** Makes it with the mark on it. */
  create(params: Params, work: Write<Related>, ctx: WriteContext): Promise<unknown>;
  update(params: Params, work: Write<Related> & { item: Item }, ctx: WriteContext): Promise<unknown>;

  /** The names of what still needs it, leaving out what is in `ctx.leaving`. */
  usedBy?(params: Params, item: Item, ctx: ReadContext): Promise<string[]>;
  /** Default: destroy. */
  removalRisk?: Risk;
  delete(params: Params, work: { item: Item }, ctx: WriteContext): Promise<unknown>;

  /** What `register` gets besides `name`. */
  result?(params: Params, found: Found<Item, Related>, unapplied: readonly Change[]): Vars;
  /** @internal See TaskSpec. */
  plannedAs?(params: Params, found: Found<Item, Related>): string[];
  /** @internal Refuses a change or a removal that the login may not make. It is not called when nothing differs. */
  permit?(params: Params, ctx: ReadContext): Promise<unknown>;
  /** @internal Puts back the `item` as it was before an update, or with none takes back the creation. */
  undo?(params: Params, item: Item | undefined, ctx: WriteContext): Promise<void>;
  /** @internal `update` makes all the changes or none, so one that is held holds the rest. */
  hangsTogether?: true;
  /** @internal See TaskSpec. */
  partOf?(params: Params): string;
  /** @internal See TaskSpec. */
  lockStore?(ctx: WriteContext): Promise<LockStore>;
}

/** Nothing has checked the types of a user's file. */
function requireParts<Params, Item, Related>(spec: ResourceSpec<Params, Item, Related>): void {
  const { label, find, differences, create, update, mark } = spec;
  const parts = { label, find, differences, create, update, delete: spec.delete };
  const missing = Object.entries({ ...parts, 'mark.read': mark?.read, 'mark.write': mark?.write })
    .filter(([, part]) => typeof part !== 'function')
    .map(([name]) => `"${name}"`);
  if (missing.length > 0) throw new IchorError(`defineResource needs the function ${missing.join(', ')}`);
}

function creationOf({ name: _name, state: _state, ...rest }: Named): Difference[] {
  const declared = Object.entries(rest).filter(([, value]) => value !== undefined);
  return [{ action: 'create', risk: 'safe', ...(declared.length > 0 && { to: Object.fromEntries(declared) }) }];
}

function differing(found: readonly (Comparison | Difference)[]): Difference[] {
  return found.flatMap((one) => ('action' in one ? one : compare(one.field, one.from, one.to, one.risk)));
}

function changesOf(resource: string, found: readonly (Comparison | Difference)[]): Change[] {
  return differing(found).flatMap(({ risk, ...change }) => (risk === 'fixed' ? [] : { ...change, resource, risk }));
}

function refuseFixed(resource: string, found: readonly (Comparison | Difference)[]): void {
  const fixed = differing(found).filter(({ risk }) => risk === 'fixed');
  if (fixed.length === 0) return;
  const what = fixed.map(({ field, from, to }) => `${field} from ${String(from)} to ${String(to)}`).join(' or ');
  throw new IchorError(`${resource} cannot change its ${what}`, {
    hint: 'That is fixed at creation, and ichor replaces nothing. Undo the edit, or choose a new name.',
  });
}

/**
 * Declares a task for something that has a name and bears the cluster's mark. It supplies adoption, the refusal of
 * another cluster's resource, "still in use", removal and the listing for prune.
 */
export function defineResource<Params extends Named, Item extends { name: string }, Related = undefined>(
  spec: ResourceSpec<Params, Item, Related>,
): TaskDefinition<Params, Found<Item, Related>> {
  requireParts(spec);
  const { name, summary, description, example, returns, params, defaultsFrom, aliases } = spec;
  const { secretParams, unrenderedParams, all, label, machine, plannedAs, partOf, lockStore, undo } = spec;
  const adoption = (wanted: Params, item: Item, mark: string): Change[] =>
    planAdoption(label(wanted), { mark: spec.mark.read(item, mark) }, mark);

  async function mayRemove(wanted: Params, item: Item, isOurs: boolean, ctx: ReadContext): Promise<boolean> {
    const { state = 'present' } = wanted;
    // Prune and destroy pass over what is not ours. Only `state: absent` names it on purpose.
    if (!isOurs && state !== 'absent') return false;
    if (mustStay(ctx, label(wanted), state, (await spec.usedBy?.(wanted, item, ctx)) ?? [])) return false;
    await spec.permit?.(wanted, ctx);
    return true;
  }

  function plan(wanted: Params, { mark, item, related }: Found<Item, Related>): Change[] {
    const resource = label(wanted);
    if (!item) return changesOf(resource, (spec.planCreation ?? creationOf)(wanted, related as Related));
    return [
      ...adoption(wanted, item, mark),
      ...changesOf(resource, spec.differences(wanted, item, related as Related)),
    ];
  }

  return defineTask<Params, Found<Item, Related>>({
    ...{ name, summary, description, example, returns, params, defaultsFrom, aliases },
    ...{ secretParams, unrenderedParams, machine, plannedAs, partOf, lockStore },
    hangsOn: () => spec.hangsTogether === true,
    undo: undo && ((wanted, { actual }, ctx) => undo(wanted, actual.item, ctx)),
    id: spec.id ?? label,

    async observe(wanted, ctx) {
      const { mark } = await ctx.cluster();
      const isReplaced = !ctx.removing && ctx.leaving.has((spec.id ?? label)(wanted));
      const item = isReplaced ? undefined : await spec.find(wanted, ctx);
      const isOurs = item !== undefined && spec.mark.read(item, mark) === mark;
      if (ctx.removing) {
        return item && (await mayRemove(wanted, item, isOurs, ctx)) ? { mark, item, isOurs } : { mark, isOurs: false };
      }
      // That it is another cluster's says more than anything else that is wrong.
      if (item) adoption(wanted, item, mark);
      const related = (await spec.related?.(wanted, item, ctx)) as Related;
      if (item && !ctx.resultOnly) refuseFixed(label(wanted), spec.differences(wanted, item, related));
      const found = { mark, item, isOurs, related };
      if (spec.permit && !ctx.resultOnly && plan(wanted, found).length > 0) await spec.permit(wanted, ctx);
      return found;
    },

    plan,

    async apply(wanted, { actual: { mark, item, isOurs, related }, changes: approved }, ctx) {
      const changes = approved.filter(({ risk }) => risk !== 'adopt');
      const work = { mark, related: related as Related, changes };
      if (!item) return void (await spec.create(wanted, work, ctx));
      if (!isOurs) await spec.mark.write(wanted, { item, mark }, ctx);
      if (changes.length === 0) return;
      // The mark may share a field with what is updated next.
      const marked = isOurs ? item : ((await spec.find(wanted, ctx)) ?? item);
      await spec.update(wanted, { ...work, item: marked }, ctx);
    },

    result: (wanted, found, unapplied) => ({ name: wanted.name, ...spec.result?.(wanted, found, unapplied) }),

    planRemoval(wanted, { mark, item }) {
      if (!item) return [];
      const deletion: Change = { action: 'delete', resource: label(wanted), risk: spec.removalRisk ?? 'destroy' };
      return [...adoption(wanted, item, mark), machine ? { ...deletion, machine: machine(wanted) } : deletion];
    },

    async remove(wanted, { actual: { item } }, ctx) {
      if (item) await spec.delete(wanted, { item }, ctx);
    },

    list:
      all &&
      (async (ctx) => {
        const { mark } = await ctx.cluster();
        const ours = (await all(ctx)).filter((item) => spec.mark.read(item, mark) === mark);
        return ours.map((item) => spec.paramsOf?.(item) ?? { name: item.name });
      }),
  });
}
