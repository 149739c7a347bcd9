import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { type Change, changeKey, deletesMachine, type Risk } from '../../sdk/change.ts';
import type { RunOptions } from '../model/options.ts';
import { type Resolved, writtenIdentity } from '../scope/evaluate.ts';
import { planCovers, planDeferred } from './saved-plan.ts';

const RISKS = ['restart', 'adopt', 'destroy'] as const;

/** One word of `--allow`: a risk, perhaps for one machine alone. */
export interface Allowance {
  risk: Risk;
  machine?: string;
}

/** Reads `restart,destroy=a,b`, where names that follow a named risk belong to it. */
export function parseAllowances(text: string): Allowance[] {
  const allowances: Allowance[] = [];
  for (const word of text.split(',').map((part) => part.trim())) {
    const [name = '', machine] = word.split('=');
    const risk = RISKS.find((known) => known === name);
    const last = allowances.at(-1);
    if (risk && machine !== '') allowances.push({ risk, machine });
    else if (name && machine === undefined && last?.machine) allowances.push({ risk: last.risk, machine: name });
    else {
      throw new IchorError(`--allow does not take "${word}"`, {
        hint: didYouMean(name, RISKS) ?? 'Give restart, adopt, destroy or destroy=MACHINE.',
      });
    }
  }
  return allowances;
}

export interface Verdict {
  approved: Change[];
  held: Change[];
  /** What would let the held changes through. */
  reason?: string;
}

/** Decides which changes may be made. */
export class Consent {
  readonly #answers = new Map<string, boolean>();

  constructor(private readonly options: RunOptions) {}

  #needsName(change: Change): boolean {
    return (deletesMachine(change) || change.byName === true) && !this.options.destroy;
  }

  allows(change: Change): boolean {
    if (change.risk === 'safe' || this.#answers.get(changeKey(change))) return true;
    const needsName = this.#needsName(change);
    return this.options.allow.some(
      ({ risk, machine }) => risk === change.risk && (machine === undefined ? !needsName : machine === change.machine),
    );
  }

  /** Asks at the terminal, if there is one, about the changes that nothing allows yet. */
  async ask(changes: readonly Change[], question: (open: Change[]) => string): Promise<void> {
    const open = changes.filter((change) => !this.allows(change) && !this.#answers.has(changeKey(change)));
    if (open.length === 0 || !this.options.terminal) return;
    const yes = /^y(es)?$/i.test((await this.options.terminal.ask(question(open))).trim());
    for (const change of open) this.#answers.set(changeKey(change), yes);
  }

  flagFor(changes: readonly Change[]): string {
    const word = (change: Change): string =>
      this.#needsName(change) ? `${change.risk}=${change.machine}` : change.risk;
    return `--allow ${[...new Set(changes.filter((change) => !this.allows(change)).map(word))].join(',')}`;
  }

  async decide({ call, id }: Resolved, changes: readonly Change[], removing: boolean): Promise<Verdict> {
    const { plan } = this.options;
    const reason = changes.find(({ obstacle }) => obstacle)?.obstacle;
    if (reason !== undefined) return { approved: [], held: [...changes], reason };
    if (!plan) await this.ask(changes, (open) => `${open.map(describe).join('\n')}\nGo ahead? [y/N] `);
    const deferred = plan && (call.frame.unforeseen || planDeferred(plan, writtenIdentity(call)));
    const permits = (change: Change): boolean =>
      plan
        ? planCovers(plan, id, change, this.options.redactor) || (deferred === true && change.risk === 'safe')
        : this.allows(change);

    // What is not ours yet is not touched at all, however safe the change.
    const foreign = changes.some((change) => change.risk === 'adopt' && !permits(change));
    // A task may only be able to apply its changes together, as with a whole config.
    const strayed = plan !== undefined && !deferred && !changes.every(permits);
    const approved = foreign || strayed || (removing && !changes.every(permits)) ? [] : changes.filter(permits);
    const held = changes.filter((change) => !approved.includes(change));
    if (held.length === 0) return { approved, held };
    return { approved, held, reason: plan ? 'the saved plan does not cover it' : `needs ${this.flagFor(held)}` };
  }
}

function describe(change: Change): string {
  const consequence = { safe: '', restart: 'needs a restart', adopt: 'takes it over', destroy: 'cannot be undone' };
  const shown = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? 'unset'));
  const field = change.field === undefined ? '' : ` ${change.field}: ${shown(change.from)} -> ${shown(change.to)}`;
  return `${change.action} ${change.resource}${field} (${consequence[change.risk]})`;
}
