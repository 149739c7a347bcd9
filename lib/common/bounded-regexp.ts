import { type Context, createContext, Script } from 'node:vm';
import { errorCode, IchorError } from './errors.ts';

const LIMIT_MS = 1000;
/** What a long text adds to the limit. */
const CHARACTERS_PER_MS = 1000;
/** A pattern that has run out of time is likely to do so again for every host. */
const REPEAT_LIMIT_MS = 100;
/** A match that cannot take more steps than this needs no watchdog, which costs a thread. */
const FEW_STEPS = 20_000_000;
/** V8 compiles a pattern by recursion, and ends the process if its stack runs out. */
const MAX_NESTING = 200;

const tooSlow = new Set<string>();
let watchdog: { script: Script; context: Context } | undefined;

/** Only a script's timeout can interrupt a match. Gives undefined if the time ran out. */
function within<T>(ms: number, work: () => T): { value: T } | undefined {
  watchdog ??= { script: new Script('work()'), context: createContext() };
  const { script, context } = watchdog;
  context.work = work;
  for (;;) {
    const before = process.cpuUsage();
    try {
      return { value: script.runInContext(context, { timeout: Math.ceil(ms) }) };
    } catch (error) {
      if (errorCode(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      // A process that was suspended meanwhile has not had its time.
      const { user, system } = process.cpuUsage(before);
      if ((user + system) / 1000 > ms / 50) return undefined;
    }
  }
}

/** A pattern's operators, with each escape and class as one letter and each back-reference as a repeated group. */
function skeletonOf(source: string): string {
  return source
    .replace(/\\[pPu]\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]/gs, (atom) => (/^\\[1-9k]/.test(atom) ? '()*' : 'x'))
    .replaceAll('(?', '(');
}

function nestingOf(skeleton: string): number {
  let [depth, deepest] = [0, 0];
  for (const character of skeleton) {
    if (character === '(') deepest = Math.max(deepest, ++depth);
    else if (character === ')') depth -= 1;
  }
  return deepest;
}

/** An upper bound for backtracking: every start, times every length of each repeat, times every choice. */
function mostSteps(skeleton: string, length: number): number {
  if (/\)[*+{]/.test(skeleton)) return Number.POSITIVE_INFINITY;
  const count = (operators: RegExp): number => skeleton.match(operators)?.length ?? 0;
  return skeleton.length * (length + 1) ** (1 + count(/[*+{]/g)) * 2 ** count(/[?|]/g);
}

/** A regular expression that a user wrote. A match that would hold up the run throws an IchorError instead. */
export class BoundedRegExp extends RegExp {
  readonly #plain: RegExp;
  readonly #skeleton: string;

  /** `written` is the pattern as the user knows it. */
  constructor(
    source: string,
    flags = '',
    readonly written = source,
  ) {
    super(source, flags);
    this.#plain = new RegExp(source, flags);
    this.#skeleton = skeletonOf(this.source);
    if (nestingOf(this.#skeleton) > MAX_NESTING) throw new SyntaxError('its groups are nested too deeply');
  }

  override exec(text: string): RegExpExecArray | null {
    return this.bounded(text, () => {
      this.#plain.lastIndex = this.lastIndex;
      const match = this.#plain.exec(text);
      this.lastIndex = this.#plain.lastIndex;
      return match;
    });
  }

  /** Every match, under one limit. The pattern must be global. */
  execAll(text: string): RegExpExecArray[] {
    this.#plain.lastIndex = 0;
    return this.bounded(text, () => [...text.matchAll(this.#plain)]);
  }

  protected bounded<T>(text: string, work: () => T): T {
    if (mostSteps(this.#skeleton, text.length) <= FEW_STEPS) return work();
    const limit = tooSlow.has(this.source) ? REPEAT_LIMIT_MS : LIMIT_MS;
    const outcome = within(limit + text.length / CHARACTERS_PER_MS, work);
    if (outcome) return outcome.value;
    tooSlow.add(this.source);
    throw new IchorError(`the pattern ${this.written} takes too long on a text of ${text.length} characters`, {
      hint: 'Rewrite it so that a text can match in only one way. A repeat inside a repeat, as in (a+)+, is the usual cause.',
    });
  }
}
