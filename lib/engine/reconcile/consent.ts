import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { type Change, changeKey, deletesMachine } from '../../sdk/change.ts';
import { writtenIdentity } from '../model/invocation.ts';
import type { Allowance, Terminal } from '../model/options.ts';
import type { Resource, Run } from '../model/run.ts';
import { isRemoval } from './observe.ts';
import { planCovers, planDeferred } from './saved-plan.ts';

const QUESTION = 'Go ahead? [y/N] ';
const RISKS = ['restart', 'adopt', 'destroy'] as const;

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

type NeedsName = (change: Change) => boolean;

const namesMachine: NeedsName = (change) => deletesMachine(change) || change.byName === true;

function isAllowed({ answers, options }: Run, change: Change, needsName: NeedsName): boolean {
  if (change.risk === 'safe' || answers.get(changeKey(change))) return true;
  return options.allow.some(
    ({ risk, machine }) =>
      risk === change.risk && (machine === undefined ? !needsName(change) : machine === change.machine),
  );
}

/** Asks at the terminal, if there is one, about the changes that nothing allows yet. Gives false for a no. */
async function ask(
  run: Run,
  open: readonly Change[],
  put: (terminal: Terminal, unasked: Change[]) => Promise<string>,
): Promise<boolean> {
  const { terminal } = run.options;
  // In turn, since one answer may settle another host's question.
  return run.queue('terminal')(async () => {
    const unasked = open.filter((change) => !run.answers.has(changeKey(change)));
    if (unasked.length === 0 || !terminal) return true;
    const yes = /^y(es)?$/i.test((await put(terminal, unasked)).trim());
    for (const change of unasked) run.answers.set(changeKey(change), yes);
    return yes;
  });
}

/** Shows all that the run would do, if any of it lacks consent, and asks once. Gives false for a no. */
export function consentToPlan(run: Run, changes: readonly Change[]): Promise<boolean> {
  const open = run.options.plan ? [] : changes.filter((change) => !isAllowed(run, change, namesMachine));
  return ask(run, open, (terminal) => terminal.askAbout(changes, QUESTION));
}

/** What would let these changes through. */
export function reasonHeld(run: Run, held: readonly Change[], needsName: NeedsName = namesMachine): string {
  if (run.options.plan) return 'the saved plan does not cover it';
  const words = held
    .filter((change) => !isAllowed(run, change, needsName))
    .map((change) => (needsName(change) ? `${change.risk}=${change.machine}` : change.risk));
  return `needs --allow ${[...new Set(words)].join(',')}`;
}

/**
 * Gets consent for all of a list that has been shown, so that its machines need not be named. Gives why it is held, or
 * undefined if it may go ahead.
 */
export async function consentToList(
  run: Run,
  changes: readonly Change[],
  question: string,
): Promise<string | undefined> {
  const never: NeedsName = () => false;
  const open = (): Change[] => changes.filter((change) => !isAllowed(run, change, never));
  await ask(run, open(), (terminal) => terminal.ask(question));
  if (open().length > 0) return reasonHeld(run, changes, never);
  for (const change of changes) run.answers.set(changeKey(change), true);
  return undefined;
}

/** Decides which of one resource's changes may be made. */
export async function decide(resource: Resource, changes: readonly Change[]): Promise<Verdict> {
  const { invocation, id } = resource;
  const { run } = invocation;
  const { plan, redactor } = run.options;
  const reason = changes.find(({ obstacle }) => obstacle)?.obstacle;
  if (reason !== undefined) return { approved: [], held: [...changes], reason };
  const deferred = plan && (invocation.frame.unforeseen || planDeferred(plan, writtenIdentity(invocation)));
  const lacksConsent = (change: Change): boolean =>
    plan
      ? !planCovers(plan, id, change, redactor) && !(deferred && change.risk === 'safe')
      : !isAllowed(run, change, namesMachine);
  if (!plan) await ask(run, changes.filter(lacksConsent), (terminal, open) => terminal.askAbout(open, QUESTION));

  const refused = changes.filter(lacksConsent);
  if (refused.length === 0) return { approved: [...changes], held: [] };
  const allOrNothing =
    // Consent to one part of a removal, such as an adoption, is not consent to lose anything.
    isRemoval(resource) ||
    // What is not ours yet is not touched at all, however safe the change.
    refused.some(({ risk }) => risk === 'adopt') ||
    // A task may only be able to apply its changes together, as with a whole config.
    (plan !== undefined && !deferred);
  const isHeld = (change: Change): boolean =>
    refused.some((other) => other === change || resource.definition.hangsOn?.(change, other));
  const held = allOrNothing ? [...changes] : changes.filter(isHeld);
  return { approved: changes.filter((change) => !held.includes(change)), held, reason: reasonHeld(run, held) };
}
