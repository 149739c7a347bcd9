import {
  adminReader,
  adminWriter,
  noteChangedAccess,
  noteUnappliedAccess,
  type ProxmoxWriter,
} from '../../../lib/clients/proxmox/index.ts';
import {
  type Change,
  type Definition,
  defineTask,
  type ReadContext,
  type Work,
  type WriteContext,
} from '../../../lib/sdk/index.ts';
import { adminNeeded, type Needs, runToken, shortfall } from './logins.ts';

type TaskSpec<Params, Actual> = Parameters<typeof defineTask<Params, Actual>>[0];
type Step<Params, Actual> = (params: Params, work: Work<Actual>, admin: ProxmoxWriter) => Promise<void>;

interface AccessSpec<Params, Actual>
  extends Omit<TaskSpec<Params, Actual>, 'upkeep' | 'apply' | 'remove' | 'undo' | 'ready' | 'lifetime' | 'plannedAs'> {
  /** What the admin must hold to make these changes. */
  needs(params: Params, changes: readonly Change[]): Needs;
  planRemoval(params: Params, actual: Actual): Change[];
  apply: Step<Params, Actual>;
  remove: Step<Params, Actual>;
}

interface Seen<Actual> {
  actual: Actual;
  changes: Change[];
}

/** Notes a dry run's changes, and leaves out the creations that another task has listed. */
async function listOnce(ctx: ReadContext, id: string, changes: Change[]): Promise<Change[]> {
  await noteUnappliedAccess(ctx);
  if (ctx.resultOnly) return changes;
  // Hosts plan at the same time, so `ctx.planned` would tell them too late.
  const makers = await ctx.shared('proxmox access makers', () => new Map<string, string>());
  for (const { action, resource } of changes)
    if (action === 'create' && !makers.has(resource)) makers.set(resource, id);
  return changes.filter(({ action, resource }) => action !== 'create' || makers.get(resource) === id);
}

/** Why the admin login cannot do the work, if it cannot. */
async function obstacle(ctx: ReadContext, needs: Needs): Promise<string | undefined> {
  const admin = await adminReader(ctx);
  return admin ? shortfall(admin, needs) : 'none is set';
}

/** Declares a task that observes with whichever login can, and changes things only as the admin. */
export function defineAccessTask<Params, Actual>(spec: AccessSpec<Params, Actual>): Definition {
  const { needs, ...task } = spec;
  const asAdmin =
    (step: Step<Params, Actual>) =>
    async (params: Params, { actual: seen, changes }: Work<Seen<Actual>>, ctx: WriteContext): Promise<void> => {
      const why = await obstacle(ctx, needs(params, changes));
      const admin = await adminWriter(ctx);
      if (why !== undefined || !admin) throw adminNeeded(`changing ${spec.id(params, ctx)}`, why ?? 'none is set');
      await step(params, { actual: seen.actual, changes }, admin).finally(() => noteChangedAccess(ctx));
    };

  return defineTask<Params, Seen<Actual>>({
    ...task,
    lifetime: 'credential',
    async observe(params, ctx) {
      const actual = await spec.observe(params, ctx);
      const changes = ctx.removing ? spec.planRemoval(params, actual) : spec.plan(params, actual);
      if (changes.length === 0) return { actual, changes };
      const id = spec.id(params, ctx);
      const why = await obstacle(ctx, needs(params, changes));
      if (why !== undefined) {
        const error = adminNeeded(`changing ${id}`, why);
        // With the stored token alone, a dry run can still show drift, and destroy can still remove the machines.
        if (!(ctx.check || ctx.removing) || !(await runToken(ctx))) throw error;
        if (ctx.removing) {
          const reason = `it takes an admin login, but ${why}; run this again with one`;
          return { actual, changes: changes.map((change) => ({ ...change, obstacle: reason })) };
        }
        ctx.warn(error.message);
      }
      return { actual, changes: ctx.check && !ctx.removing ? await listOnce(ctx, id, changes) : changes };
    },
    plan: (_params, { changes }) => changes,
    planRemoval: (_params, { changes }) => changes,
    apply: asAdmin(spec.apply),
    remove: asAdmin(spec.remove),
    result: (params, { actual }, unapplied) => spec.result?.(params, actual, unapplied) ?? {},
  });
}
