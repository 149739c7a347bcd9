import { Chalk } from 'chalk';
import type { Problem } from '../common/errors.ts';
import { inStepOrder } from '../common/step-order.ts';
import { remember } from '../common/values.ts';
import type { RunEvent, TaskEvent } from '../engine/index.ts';
import { type ChangeGroup, groupsOf } from './change-groups.ts';
import { formatChanges, inline, type ShownChange } from './changes.ts';
import { block, code, fitting, folded, MAX_BYTES, sizeOf } from './markdown-text.ts';
import { actionsOf, changedResources, GRAVITY, gravityOf, wouldDo } from './plan-summary.ts';
import { place } from './problems.ts';
import type { Reporter, ReportOptions } from './types.ts';

type Recap = Extract<RunEvent, { event: 'recap' }>;

const HEADINGS = {
  destroy: 'Cannot be undone',
  adopt: 'Takes over what ichor did not make',
  restart: 'Restarts, or may cut a node off',
  safe: 'Safe',
};
const VERBS = { create: 'Create', update: 'Change', delete: 'Remove' };
const MOST_NAMES = 8;
const MOST_FIELDS = 8;
/** For each of failures, warnings and the tasks that were not planned. */
const SIDE_BYTES = 6000;

function someOf(items: readonly string[], most: number): string[] {
  return items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : [...items];
}

function fieldLine({ action, field = '', from, to, note }: ShownChange, varies: boolean): string {
  if (varies) return `${code(field)}, which differs from one to the next`;
  const sides = { create: [to], update: [from, to], delete: [from] }[action];
  const values = sides.some((side) => side !== undefined)
    ? `: ${sides.map((side) => code(inline(side))).join(' → ')}`
    : '';
  return `${action === 'update' ? '' : `${VERBS[action]} `}${code(field)}${values}${note ? ` (${code(note, 400)})` : ''}`;
}

function groupText({ resources, changes, varying }: ChangeGroup): string {
  const verb = actionsOf(changes).length > 1 ? 'Replace' : VERBS[actionsOf(changes)[0] ?? 'update'];
  const note = varying.has(undefined) ? undefined : changes.find((one) => one.field === undefined && one.note)?.note;
  const names = someOf(
    resources.map((name) => code(name)),
    MOST_NAMES,
  ).join(', ');
  const held = changes.some((change) => change.held) ? ' **(held)**' : '';
  const fields = changes
    .filter(({ field }) => field !== undefined)
    .map((one) => fieldLine(one, varying.has(one.field)));
  const head = `- ${verb} ${names}${note ? ` (${code(note, 400)})` : ''}${held}`;
  return [head, ...someOf(fields, MOST_FIELDS).map((line) => `  - ${line}`)].join('\n');
}

/** The riskiest come first, so what does not fit is the least risky. */
function groupLines(groups: readonly ChangeGroup[], bytes: number): string[] {
  const riskOf = (group: ChangeGroup): keyof typeof HEADINGS => GRAVITY[gravityOf(group.changes)] ?? 'safe';
  const texts = groups.map((group, index) => {
    const before = groups[index - 1];
    return `${before && riskOf(before) === riskOf(group) ? '' : `\n#### ${HEADINGS[riskOf(group)]}\n\n`}${groupText(group)}`;
  });
  const kept = fitting(texts, bytes);
  const rest = groups.slice(kept.length);
  const counts = GRAVITY.toReversed().flatMap((risk) => {
    const count = rest.filter((group) => riskOf(group) === risk).flatMap(({ resources }) => resources).length;
    return count > 0 ? `${count} with the risk ${risk}` : [];
  });
  return rest.length > 0
    ? [...kept, '', `**More does not fit here: ${counts.join(', ')}.** The saved plan has all.`]
    : kept;
}

const problemLines = ({ message, hint, position }: Problem): string[] => [
  `${position ? `${place(position)}: ` : ''}${message}`,
  ...(hint ? [`  ${hint}`] : []),
];

/** One problem for what many hosts say alike. */
function byHosts(events: readonly TaskEvent[], say: (event: TaskEvent) => string | undefined): Problem[] {
  const alike = new Map<string, { first: TaskEvent; hosts: Set<string> }>();
  for (const event of events) {
    remember(alike, `${event.task}\n${say(event)}`, () => ({ first: event, hosts: new Set() })).hosts.add(event.host);
  }
  return [...alike.values()].map(({ first, hosts }) => ({
    message: `${first.task} on ${first.host}${hosts.size > 1 ? ` and ${hosts.size - 1} more` : ''}: ${say(first)}`,
    hint: first.hint,
    position: first.position,
  }));
}

/** For a command that could not start. */
export function markdownProblems(problems: readonly Problem[]): string {
  return [
    '### ichor could not start',
    '',
    'Nothing was changed.',
    '',
    ...block(problems.flatMap(problemLines), MAX_BYTES - 100),
    '',
  ].join('\n');
}

/** A whole run as one comment for a pull request, written when the run ends. */
export class MarkdownReporter implements Reporter {
  readonly #tasks: (TaskEvent & { step: string })[] = [];
  readonly #errors: Problem[] = [];
  readonly #warnings: string[] = [];

  constructor(
    private readonly options: ReportOptions,
    private readonly subject: string,
  ) {}

  report(event: RunEvent): void {
    if (event.event === 'task') this.#tasks.push({ ...event, step: `${event.play}\n${event.module}` });
    if (event.event === 'error') this.#errors.push(event);
    if (event.event === 'warning') this.#warnings.push(event.message);
    if (event.event === 'recap') process.stdout.write(`${this.#lines(event).join('\n')}\n`);
  }

  still<T>(work: () => Promise<T>): Promise<T> {
    return work();
  }

  close(): void {}

  #lines({ check, notes }: Recap): string[] {
    const tasks = inStepOrder(this.#tasks);
    const resources = changedResources(tasks);
    const failed = byHosts(
      tasks.filter(({ status, ignored }) => status === 'failed' && !ignored),
      ({ error }) => error,
    );
    const failures = [...this.#errors, ...failed];
    const isOpen = ({ status, unchecked, unverified, changes }: TaskEvent): boolean =>
      status === 'deferred' ||
      (unverified === true && status !== 'failed') ||
      (changes.length === 0 && (unchecked === true || status === 'held' || status === 'changed'));
    const open = byHosts(
      tasks.filter(isOpen),
      ({ reason, status, unverified }) => `${reason ?? status}${unverified ? ', not verified' : ''}`,
    ).map(({ message }) => message);
    const reasons = [...new Set(tasks.flatMap(({ status, reason }) => (status === 'held' && reason) || []))];

    const verdict = [
      failures.length > 0 && `**The run ${check ? 'would fail' : 'failed'}.**`,
      resources.length > 0 && (check ? `${wouldDo(resources)}.` : 'These are its changes.'),
      resources.length + failures.length === 0 && `No changes${open.length > 0 ? ', as far as can be told' : ''}.`,
      reasons.length > 0 &&
        `Some were held: ${someOf(
          reasons.map((reason) => code(reason)),
          MOST_NAMES,
        ).join(', ')}.`,
    ];
    const head = [`### ichor ${check ? 'plan' : 'run'}: ${code(this.subject)}`, '', verdict.filter(Boolean).join(' ')];
    if (failures.length > 0) head.push('', ...block(failures.flatMap(problemLines), SIDE_BYTES));
    const foot = [
      ...folded(`${check ? 'Tasks that cannot be planned yet' : 'Further tasks'}: ${open.length}`, open, SIDE_BYTES),
      ...folded(`Warnings: ${this.#warnings.length}`, this.#warnings, SIDE_BYTES),
      ...(notes.length > 0 ? ['', ...block(notes, SIDE_BYTES)] : []),
    ];
    const body = groupLines(groupsOf(resources), MAX_BYTES - sizeOf([...head, ...foot]) - 1000);
    const details = resources.flatMap(({ changes }) =>
      formatChanges(changes, new Chalk({ level: 0 }), this.options.diff),
    );
    return [
      ...head,
      ...body,
      ...folded('Every change', details, MAX_BYTES - sizeOf([...head, ...body, ...foot])),
      ...foot,
    ];
  }
}
