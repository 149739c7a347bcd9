import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { remember } from '../../common/values.ts';
import type { Play, Step } from '../../playbook/types.ts';
import type { FramedStep } from '../model/frame.ts';
import { framedSteps, moduleOf, playFrame } from '../model/frame.ts';
import type { Run } from '../model/run.ts';
import { identityOf } from '../scope/names.ts';
/** A batch's handlers, and which of them each host has notified. */
export class Handlers {
  /** In the order in which they run. */
  readonly all: FramedStep[] = [];
  readonly #notified = new Map<string, Map<string, Step>>();

  constructor(
    private readonly run: Run,
    private readonly play: Play,
  ) {
    this.add(play.handlers);
  }

  add(handlers: readonly Step[]): void {
    // Whether a handler runs can hang on a task that a dry run had to defer.
    const unforeseen = (this.run.options.plan?.deferred.length ?? 0) > 0;
    const fresh = framedSteps(handlers, { ...playFrame(this.play), unforeseen });
    this.all.push(...fresh.filter(({ step }) => !this.all.some((known) => known.step === step)));
  }

  notify(host: string, name: string): void {
    const namesOf = (framed: FramedStep): string[] => {
      const { task } = identityOf({ run: this.run, host, ...framed, purpose: 'apply' });
      return framed.step.name === undefined ? [] : [task, task.replace(/^.*? : /, '')];
    };
    const named = this.all.findLast((framed) => namesOf(framed).includes(name));
    const matching = this.all.filter((framed) => framed === named || framed.step.listen?.includes(name));
    if (matching.length === 0) {
      const hint = didYouMean(
        name,
        this.all.flatMap(({ step }) => [step.name ?? moduleOf(step), ...(step.listen ?? [])]),
      );
      throw new IchorError(`there is no handler "${name}"`, { hint });
    }
    // A role that is used twice brings its handlers twice, and each must still run once.
    const pending = remember(this.#notified, host, () => new Map());
    for (const framed of matching) pending.set(this.#handlerKey(host, framed), framed.step);
  }

  /** Equal for one handler that was loaded twice, unless the role's parameters give it two names. */
  #handlerKey(host: string, framed: FramedStep): string {
    return JSON.stringify([
      framed.step.position,
      identityOf({ run: this.run, host, ...framed, purpose: 'apply' }).task,
    ]);
  }

  /** Whether the host has notified it, which it then no longer has. */
  takeNotice(host: string, handler: Step): boolean {
    const pending = this.#notified.get(host) ?? new Map<string, Step>();
    const [key] = [...pending].find(([, step]) => step === handler) ?? [];
    return key !== undefined && pending.delete(key);
  }
}
