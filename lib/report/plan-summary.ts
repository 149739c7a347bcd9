import { inStepOrder } from '../common/step-order.ts';
import type { TaskEvent } from '../engine/events.ts';
import { type ShownChange, signed } from './changes.ts';
import type { Paint } from './style.ts';

type Action = ShownChange['action'];

const MOST_LINES = 12;
const GRAVITY = ['safe', 'restart', 'adopt', 'destroy'] as const;

function gravityOf(changes: readonly ShownChange[]): number {
  return Math.max(...changes.map(({ risk }) => GRAVITY.indexOf(risk)));
}

/** What happens to the resource as a whole. One that is replaced is deleted and then created. */
function actionsOf(changes: readonly ShownChange[]): Action[] {
  const whole = changes.flatMap(({ field, action }) => (field === undefined && action !== 'update' ? action : []));
  return whole.length > 0 ? [...new Set(whole)] : ['update'];
}

function linesOf(resource: string, changes: readonly ShownChange[], paint: Paint): string[] {
  return actionsOf(changes).map((action, index) => {
    const fields = action === 'update' ? [...new Set(changes.flatMap(({ field }) => field ?? []))] : [];
    const risks = GRAVITY.filter((risk) => risk !== 'safe' && changes.some((change) => change.risk === risk));
    const remark = index === 0 && risks.length > 0 ? paint.magenta(` (${risks.join(', ')})`) : '';
    return `  ${signed(action, `${resource}${fields.length > 0 ? `: ${fields.join(', ')}` : ''}`, paint)}${remark}`;
  });
}

/** A dry run's changes once more, a line for each resource, since they have long scrolled away by its end. */
export class PlanSummary {
  readonly #found: { step: string; host: string; changes: readonly ShownChange[] }[] = [];

  add({ play, module, host, changes }: TaskEvent): void {
    // A task's name may differ from host to host, so its module stands for it.
    this.#found.push({ step: `${play}\n${module}`, host, changes });
  }

  /** The gravest come first. Only safe changes are ever left to a count. */
  lines(paint: Paint): string[] {
    const byResource = new Map<string, ShownChange[]>();
    for (const change of inStepOrder(this.#found).flatMap(({ changes }) => changes)) {
      byResource.set(change.resource, [...(byResource.get(change.resource) ?? []), change]);
    }
    if (byResource.size === 0) return [];
    const resources = [...byResource].sort(([, a], [, b]) => gravityOf(b) - gravityOf(a));
    const listed = resources.filter(([, changes], index) => index < MOST_LINES || gravityOf(changes) > 0);
    const count = (action: Action): number =>
      resources.filter(([, changes]) => actionsOf(changes).includes(action)).length;
    const rest = resources.length - listed.length;
    return [
      `A run would create ${count('create')}, change ${count('update')} and remove ${count('delete')}:`,
      ...listed.flatMap(([resource, changes]) => linesOf(resource, changes, paint)),
      ...(rest > 0 ? [`  and ${rest} more, all safe`] : []),
    ];
  }
}
