import { type ShownChange, signed } from './changes.ts';
import type { Paint } from './style.ts';

const MOST_LINES = 12;
const GRAVITY = ['safe', 'restart', 'adopt', 'destroy'] as const;

const gravityOf = (changes: readonly ShownChange[]): number =>
  Math.max(...changes.map(({ risk }) => GRAVITY.indexOf(risk)));

/** The change that makes or removes the whole resource, if there is one. */
const wholeOf = (changes: readonly ShownChange[]): ShownChange | undefined =>
  changes.find(({ field }) => field === undefined);

/** A dry run's changes once more, a line for each resource, since they have long scrolled away by its end. */
export class PlanSummary {
  readonly #byResource = new Map<string, ShownChange[]>();

  add(changes: readonly ShownChange[]): void {
    for (const change of changes) {
      this.#byResource.set(change.resource, [...(this.#byResource.get(change.resource) ?? []), change]);
    }
  }

  /** The gravest come first. Only safe changes are ever left to a count. */
  lines(paint: Paint): string[] {
    if (this.#byResource.size === 0) return [];
    const resources = [...this.#byResource].sort(([, a], [, b]) => gravityOf(b) - gravityOf(a));
    const listed = resources.filter(([, changes], index) => index < MOST_LINES || gravityOf(changes) > 0);
    const lines = listed.map(([resource, changes]) => {
      const action = wholeOf(changes)?.action ?? 'update';
      const fields = action === 'update' ? [...new Set(changes.flatMap(({ field }) => field ?? []))] : [];
      const risks = GRAVITY.filter((risk) => risk !== 'safe' && changes.some((change) => change.risk === risk));
      const remark = risks.length > 0 ? paint.magenta(` (${risks.join(', ')})`) : '';
      return `  ${signed(action, `${resource}${fields.length > 0 ? `: ${fields.join(', ')}` : ''}`, paint)}${remark}`;
    });
    const count = (action: ShownChange['action']): number =>
      resources.filter(([, changes]) => (wholeOf(changes)?.action ?? 'update') === action).length;
    const rest = resources.length - listed.length;
    return [
      `A run would create ${count('create')}, change ${count('update')} and remove ${count('delete')}:`,
      ...lines,
      ...(rest > 0 ? [`  and ${rest} more, all safe`] : []),
    ];
  }
}
