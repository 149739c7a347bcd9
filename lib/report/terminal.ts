import { stringify } from 'yaml';
import type { Position } from '../common/errors.ts';
import { isMapping } from '../common/values.ts';
import { type Counts, type RunEvent, STATUSES, type Status, type TaskEvent } from '../engine/index.ts';
import { formatChanges, unlike } from './changes.ts';
import { PlanSummary } from './plan-summary.ts';
import { formatProblem, place } from './problems.ts';
import { Screen } from './screen.ts';
import { indent, type Paint, paintFor, withoutControls } from './style.ts';
import type { Reporter, ReportOptions } from './types.ts';

const COLOURS = {
  ok: 'green',
  changed: 'yellow',
  held: 'magenta',
  deferred: 'blue',
  skipped: 'cyan',
  failed: 'red',
} as const;
/** With more hosts than this, those with nothing to say are counted instead of listed. */
const MANY_HOSTS = 12;

function shown(value: unknown): string {
  return withoutControls(typeof value === 'string' ? value : stringify(value, { lineWidth: 0 })).trimEnd();
}

/** Ansible's PLAY, TASK and RECAP, with a line for each change. */
export class TerminalReporter implements Reporter {
  readonly #paint: Paint = paintFor(process.stdout);
  readonly #screen = new Screen(process.stdout, this.#paint, () => this.#heading(this.#startedTask));
  /** Failures of the current task, each with the first host to have it. */
  readonly #errors = new Map<string, string>();
  readonly #quiet = new Map<string, { status: Status; reason?: string; count: number }>();
  readonly #summary = new PlanSummary();
  /** The current task's first event with changes, which those of a crowd are told from. */
  #model: TaskEvent | undefined;
  #task: string | undefined;
  #startedTask: string | undefined;
  #startedAt: Position | undefined;
  #crowded = false;
  #printed = false;

  constructor(private readonly options: ReportOptions) {}

  report(event: RunEvent): void {
    const paint = this.#paint;
    switch (event.event) {
      case 'play':
        this.#banner(`PLAY [${event.play}]`);
        this.#crowded = event.hosts.length > MANY_HOSTS && this.options.verbosity === 0;
        if (event.hosts.length === 0) this.#screen.print(paint.cyan('skipped: no hosts'));
        break;
      case 'start':
        // Two tasks in a row may bear one name.
        if (event.position !== this.#startedAt && event.task === this.#startedTask) this.#task = undefined;
        this.#startedTask = event.task;
        this.#startedAt = event.position;
        this.#screen.begin(event.host);
        break;
      case 'progress':
        this.#screen.update(event.host, event.message);
        break;
      case 'task':
        this.#screen.end(event.host);
        this.#heading(event.task);
        this.#outcome(event);
        this.#summary.add(event);
        break;
      case 'warning':
        this.#screen.print(`${paint.magenta('warning:')} ${withoutControls(event.message)}`);
        break;
      case 'error':
        this.#screen.print(formatProblem(event, paint));
        break;
      case 'call':
        if (this.options.verbosity >= 2)
          this.#screen.print(paint.dim(`  ${event.kind} ${event.detail} (${event.ms} ms)`));
        break;
      case 'removals':
        this.#banner('TO REMOVE');
        this.#screen.print(formatChanges(event.changes, paint, false).join('\n') || 'Nothing.');
        break;
      case 'interrupt': {
        const inFlight = event.inFlight.map(({ task, host }) => `\n  ${task} on ${host}`).join('');
        this.#screen.print(paint.red(`\nInterrupted: no new work starts.${inFlight && ` In flight:${inFlight}`}`));
        break;
      }
      case 'recap':
        this.#recap(event);
    }
  }

  still<T>(work: () => Promise<T>): Promise<T> {
    return this.#screen.still(work);
  }

  close(): void {
    this.#screen.close();
  }

  #banner(title: string): void {
    for (const { status, reason, count } of this.#quiet.values()) {
      this.#screen.print(this.#paint[COLOURS[status]](`${status}: ${count}${reason ? ` (${reason})` : ''}`));
    }
    this.#quiet.clear();
    this.#errors.clear();
    this.#model = undefined;
    this.#task = undefined;
    const text = `${withoutControls(title)} `;
    const width = Math.min(process.stdout.columns || 80, 100) - 1;
    this.#screen.print(
      `${this.#printed ? '\n' : ''}${this.#paint.bold(text)}${this.#paint.dim('*'.repeat(Math.max(0, width - text.length)))}`,
    );
    this.#printed = true;
  }

  #heading(task: string | undefined): void {
    if (task === undefined || task === this.#task) return;
    this.#banner(`TASK [${task}]`);
    this.#task = task;
  }

  #outcome(event: TaskEvent): void {
    const { status, host, item, reason, id } = event;
    const { diff, verbosity } = this.options;
    // Changes to the fields of the task's own resource need no heading.
    const obvious = event.changes.every(({ field, resource }) => field && resource === id)
      ? event.changes[0]?.resource
      : undefined;
    const own = this.#crowded && this.#model ? unlike(event.changes, this.#model.changes) : undefined;
    const likeness = own ? `otherwise as ${this.#model?.host}` : undefined;
    if (event.changes.length > 0) this.#model ??= event;
    const details = [
      ...formatChanges(own ?? event.changes, this.#paint, event.diff ?? diff, obvious),
      ...this.#failure(event),
      ...this.#output(event),
    ];
    const why = status === 'skipped' && verbosity === 0 && !event.unchecked ? undefined : (reason ?? likeness);
    if (this.#crowded && details.length === 0 && status !== 'changed' && status !== 'failed') {
      const key = `${status} ${why}`;
      this.#quiet.set(key, { status, reason: why, count: (this.#quiet.get(key)?.count ?? 0) + 1 });
      return;
    }
    const label =
      item === undefined ? '' : ` (item=${(typeof item === 'string' ? item : JSON.stringify(item)).slice(0, 80)})`;
    const subject = obvious === undefined || obvious.endsWith(` ${host}`) ? '' : ` ${obvious}`;
    const remark = event.ignored ? ' (ignored)' : why ? ` (${why})` : event.unverified ? ' (not verified)' : '';
    const head = this.#paint[COLOURS[status]](`${status}: [${host}]`) + withoutControls(`${label}${subject}${remark}`);
    this.#screen.print([head, ...details.map((line) => indent(line, 2))].join('\n'));
  }

  #failure({ error, hint, position, host }: TaskEvent): string[] {
    if (error === undefined) return [];
    const first = this.#errors.get(error);
    if (first !== undefined && first !== host) return [this.#paint.dim(`as for ${first}`)];
    this.#errors.set(error, host);
    return [
      this.#paint.red(withoutControls(error)),
      ...(hint ? [withoutControls(hint)] : []),
      ...(position ? [this.#paint.dim(`at ${place(position)}`)] : []),
    ];
  }

  #output({ module, status, result, error }: TaskEvent): string[] {
    if (!isMapping(result) || status === 'skipped') return [];
    const { changed, failed, item, ansible_loop_var, ansible_index_var, ansible_loop, ...own } = result;
    for (const name of [ansible_loop_var, ansible_index_var]) delete own[String(name)];
    if (Object.keys(own).length === 0) return [];
    if (module === 'debug' && status !== 'failed') return [shown('msg' in own ? own.msg : own)];
    if (this.options.verbosity > 0) return [this.#paint.dim(shown(own))];
    if (status !== 'failed') return [];
    return ['stdout', 'stderr'].flatMap((name) => {
      const text = typeof own[name] === 'string' ? own[name].trim() : '';
      return text && !error?.includes(text) ? [`${name}: ${shown(text.split('\n').slice(-20).join('\n'))}`] : [];
    });
  }

  #recap(event: Extract<RunEvent, { event: 'recap' }>): void {
    this.#banner(event.check ? 'RECAP (dry run: nothing was changed)' : 'RECAP');
    const hosts = Object.entries(event.hosts).sort(([a], [b]) => (a < b ? -1 : 1));
    const eventful = hosts.filter(([, counts]) => counts.held + counts.failed > 0);
    const rows: [string, Counts][] =
      hosts.length > MANY_HOSTS ? [...eventful, [`all ${hosts.length} hosts`, event]] : hosts;
    const width = Math.max(...rows.map(([name]) => name.length));
    for (const [name, counts] of rows) {
      const cells = STATUSES.map((status) => {
        const cell = `${status}=${counts[status]}`.padEnd(status === 'failed' ? 0 : status.length + 3);
        return counts[status] > 0 ? this.#paint[COLOURS[status]](cell) : this.#paint.dim(cell);
      });
      this.#screen.print(`${name.padEnd(width)} : ${cells.join(' ')}`);
    }
    const summary = event.check ? this.#summary.planned(this.#paint) : this.#summary.held(this.#paint);
    if (summary.length > 0) this.#screen.print(['', ...summary].join('\n'));
    if (event.notes.length > 0) this.#screen.printAsIs(`\n${withoutControls(event.notes.join('\n'))}`);
  }
}
