// What `apt` and `package` share: from the packages that are wanted to the work for apt-get.

import type { HostReader, RunResult } from '../../../lib/clients/host/index.ts';
import { readHost, writeHost } from '../../../lib/clients/host/index.ts';
import type { Change, ReadContext, TaskDefinition, WriteContext } from '../../../lib/sdk/index.ts';
import { NotYet, UNKNOWN } from '../../../lib/sdk/index.ts';
import { linesOf } from '../support/command.ts';
import { matchesGlob } from '../support/params.ts';
import {
  aptGet,
  type Installed,
  isAtLeast,
  type PackageState,
  readPackages,
  refreshIndex,
  type Step,
  stepsIn,
} from './apt-get.ts';
import { type AptParams, type PackageSpec, specOf } from './apt-params.ts';

interface Packages {
  host: string;
  refreshedAt: number;
  /** The index is to be refreshed, or the downloads deleted, and that has not been done. */
  chores: ('update' | 'clean')[];
  /** Those that are wanted, and that apt would remove once nothing else needs them. */
  unmarked: string[];
  /** For apt-get. Empty if there is nothing to ask it. */
  words: string[];
  steps: Step[];
  done: Done;
}

interface Done {
  chores?: Packages['chores'];
  output?: RunResult;
}

const isUpgrade = ({ upgrade, state, name }: AptParams): boolean =>
  upgrade !== 'no' || (state === 'latest' && name.join() === '*');

/** Whether there is more to do than chores, which then count as no change. */
const hasWork = (wanted: AptParams): boolean =>
  wanted.name.length > 0 ||
  wanted.deb !== undefined ||
  isUpgrade(wanted) ||
  wanted.autoremove ||
  wanted.autoclean ||
  wanted.state === 'fixed';

const hasWildcard = (name: string): boolean => /[*?]/.test(name);

function matching({ name, architecture }: PackageSpec, installed: readonly Installed[]): Installed[] {
  const isNamed = (each: Installed): boolean => (hasWildcard(name) ? matchesGlob(name, each.name) : each.name === name);
  return installed.filter((each) => isNamed(each) && [undefined, each.architecture].includes(architecture));
}

async function isMet(host: HostReader, spec: PackageSpec, { installed }: PackageState): Promise<boolean> {
  const whole = installed.filter(({ isWhole }) => isWhole);
  const [own] = matching(spec, whole);
  if (hasWildcard(spec.name)) return false;
  if (spec.atLeast !== undefined) return own !== undefined && isAtLeast(host, own.version, spec.atLeast);
  if (spec.version !== undefined) return own !== undefined && matchesGlob(spec.version, own.version);
  return own !== undefined || whole.some(({ provides }) => provides.includes(spec.name));
}

async function wordsFor(
  host: HostReader,
  wanted: AptParams,
  specs: PackageSpec[],
  state: PackageState,
): Promise<string[]> {
  const unless = (verb: string, names: string[]): string[] =>
    names.length > 0 ? [verb, ...names] : wanted.autoremove ? ['autoremove'] : [];
  const asked = ({ written, atLeast }: PackageSpec): string =>
    atLeast === undefined ? written : (written.split('>=')[0] ?? '');
  if (isUpgrade(wanted)) return /full|dist/.test(wanted.upgrade) ? ['dist-upgrade'] : ['upgrade', '--with-new-pkgs'];
  if (wanted.deb !== undefined) return ['install'];
  if (wanted.state === 'fixed') return ['install', '--fix-broken', ...specs.map(asked)];
  if (specs.length === 0 && wanted.autoclean && !wanted.autoremove) return ['autoclean'];
  if (wanted.state === 'absent') {
    const present = specs.flatMap((spec) =>
      matching(spec, state.installed).filter(
        ({ version }) => spec.version === undefined || matchesGlob(spec.version, version),
      ),
    );
    return unless(
      'remove',
      present
        .filter(({ isWhole }) => isWhole || wanted.purge)
        .map(({ name, architecture }) => `${name}:${architecture}`),
    );
  }
  const unmet: PackageSpec[] = [];
  for (const spec of specs) if (wanted.state !== 'present' || !(await isMet(host, spec, state))) unmet.push(spec);
  return unless(wanted.state === 'build-dep' ? 'build-dep' : 'install', unmet.map(asked));
}

/** apt-get knows no `>=`, and takes the newest that it has. */
async function refuseTooOld(host: HostReader, specs: PackageSpec[], words: string[], steps: Step[]): Promise<void> {
  for (const { name, atLeast, written } of specs.filter((spec) => words.includes(spec.name))) {
    const { to } = steps.find((step) => step.name === name) ?? {};
    if (atLeast !== undefined && !(to && (await isAtLeast(host, to, atLeast))))
      throw new NotYet(`No package matching '${written}' is available`);
  }
}

async function observe(
  wanted: AptParams,
  ctx: ReadContext,
  done: Done,
  otherwise: (host: HostReader) => Promise<Error>,
): Promise<Packages> {
  const host = await readHost(ctx);
  const state = await readPackages(host);
  if (!state) throw await otherwise(host);
  const specs = isUpgrade(wanted) ? [] : wanted.name.map(specOf);
  const { update_cache: refresh, cache_valid_time: fresh } = wanted;
  const isStale = (refresh || fresh > 0) && state.now - state.refreshedAt >= fresh;
  const chores = done.chores
    ? []
    : [...(wanted.clean ? ['clean' as const] : []), ...(isStale ? ['update' as const] : [])];
  const kept =
    wanted.state === 'present' || wanted.state === 'latest'
      ? specs.flatMap((spec) => matching(spec, state.installed))
      : [];
  const unmarked = kept.filter(({ isAutomatic }) => isAutomatic).map(({ name }) => name);
  const seen = { host: host.name, refreshedAt: state.refreshedAt, chores, unmarked, done };
  const words = chores.length > 0 && !ctx.check ? [] : await wordsFor(host, wanted, specs, state);
  if (words.length === 0) return { ...seen, words, steps: [] };
  const steps = stepsIn(await aptGet(host, wanted, words, chores.includes('update') ? 'refreshed' : 'as it is'));
  if (wanted.state === 'present') await refuseTooOld(host, specs, words, steps);
  return { ...seen, words, steps };
}

async function doChores(wanted: AptParams, { chores, unmarked }: Packages, ctx: WriteContext): Promise<Done> {
  const host = await writeHost(ctx);
  if (chores.includes('clean')) await host.output('delete the downloaded packages', 'apt-get clean');
  if (chores.includes('update')) await refreshIndex(host, wanted, ctx);
  // Someone who only checks that a package is there need not be root.
  if (unmarked.length > 0) await host.run(['apt-mark', 'manual', ...unmarked]);
  return { chores };
}

function plan(wanted: AptParams, { host, chores, steps }: Packages): Change[] {
  if (!hasWork(wanted)) {
    return chores.map((chore) => ({
      action: 'update',
      resource: `packages on ${host}`,
      field: chore === 'update' ? 'index' : 'downloads',
      to: chore === 'update' ? 'refreshed' : 'deleted',
      risk: 'safe',
    }));
  }
  return steps.map(({ name, from, to }): Change => {
    const resource = `package ${name} on ${host}`;
    if (to === undefined) return { action: 'delete', resource, from, risk: 'safe' };
    return from === undefined
      ? { action: 'create', resource, to: { version: to }, risk: 'safe' }
      : { action: 'update', resource, field: 'version', from, to, risk: 'safe' };
  });
}

/** The working part of a task for packages. `otherwise` gives what is thrown on a host without apt. */
export function packageTask<Params extends AptParams>(
  otherwise: (host: HostReader, wanted: Params) => Promise<Error>,
): Pick<
  TaskDefinition<Params, Packages, Done>,
  'id' | 'observe' | 'upkeep' | 'plan' | 'apply' | 'result' | 'returns' | 'accumulates'
> {
  return {
    returns: {
      stdout: 'What apt-get said, if it changed anything.',
      cache_updated: 'Whether the index was refreshed.',
      cache_update_time: 'When it last was.',
    },
    accumulates: true,
    id: (_params, ctx) => `packages on ${ctx.target.name}`,
    observe: (wanted, ctx, done = {}) => observe(wanted, ctx, done, (host) => otherwise(host, wanted)),
    upkeep: (wanted, seen) =>
      hasWork(wanted) && seen.chores.length + seen.unmarked.length > 0
        ? (ctx) => doChores(wanted, seen, ctx)
        : undefined,
    plan,
    async apply(wanted, { actual }, ctx) {
      if (!hasWork(wanted)) return doChores(wanted, actual, ctx);
      return { chores: actual.done.chores ?? [], output: await aptGet(await writeHost(ctx), wanted, actual.words) };
    },
    result(wanted, { refreshedAt, chores, done: { chores: made = [], output } }, unapplied) {
      const cache = {
        cache_updated: [...made, ...chores].includes('update'),
        cache_update_time: chores.includes('update') ? UNKNOWN : refreshedAt,
      };
      if (hasWork(wanted) && unapplied.length > 0)
        return { ...cache, stdout: UNKNOWN, stderr: UNKNOWN, stdout_lines: UNKNOWN, stderr_lines: UNKNOWN };
      const { stdout = '', stderr = '' } = output ?? {};
      return { ...cache, stdout, stderr, stdout_lines: linesOf(stdout), stderr_lines: linesOf(stderr) };
    },
  };
}
