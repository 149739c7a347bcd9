import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { expandHome } from '../../common/home.ts';
import { timerMs } from '../../common/timers.ts';
import { asList, containsUnknown, isMapping, isUnknown } from '../../common/values.ts';
import type { Step } from '../../playbook/types.ts';
import type { ReadContext, Target, WriteContext } from '../../sdk/context.ts';
import type { SecretsFolder } from '../../secrets/types.ts';
import { asText } from '../../template/index.ts';
import { searchPath, withParams } from '../model/frame.ts';
import { Deferral } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';
import { flagSetting, numberSetting, setting, withScope } from '../scope/evaluate.ts';
import { identityOf } from '../scope/names.ts';
import { variablesOf } from '../scope/task-variables.ts';
import { clusterName, holdSecrets } from './cluster.ts';
import { fellowsOf } from './fellows.ts';
import { waitFor } from './wait.ts';

const NOTHING: ReadonlySet<string> = new Set();

export interface Contexts {
  check: boolean;
  /** For observing, with reads shared between hosts. */
  read: ReadContext;
  /** For waiting, where every read must be fresh. */
  fresh(): ReadContext;
  /** Never in a dry run. */
  write(): Promise<WriteContext>;
}

async function targetOf(invocation: Invocation<Step>): Promise<Target> {
  const { keywords, environments } = invocation.frame;
  const text = async (name: string, written: unknown): Promise<string | undefined> =>
    (await setting(invocation, name, written))?.toString();
  const environment: Record<string, string> = {};
  for (const written of environments) {
    for (const values of asList(await setting(invocation, 'environment', written, true))) {
      if (containsUnknown(values)) throw new Deferral('environment is not known yet');
      if (!isMapping(values)) throw new IchorError('environment must be a mapping of names to values');
      for (const [name, value] of Object.entries(values)) environment[name] = asText(value);
    }
  }
  const name = (await text('delegate_to', keywords.delegateTo)) || invocation.host;
  return {
    name,
    vars: variablesOf(name === invocation.host ? invocation : { ...invocation, host: name }),
    connection: await text('connection', keywords.connection),
    remoteUser: await text('remote_user', keywords.remoteUser),
    become: await flagSetting(invocation, 'become', keywords.become),
    becomeUser: await text('become_user', keywords.becomeUser),
    environment,
  };
}

function findFile(invocation: Invocation<Step>, path: string, folder: string): string {
  const expanded = expandHome(path);
  const bases = searchPath(invocation.frame);
  const candidates = new Set(bases.flatMap((base) => [resolve(base, folder, expanded), resolve(base, expanded)]));
  for (const candidate of candidates) if (existsSync(candidate)) return candidate;
  throw new IchorError(`cannot find ${path}`, { hint: `Looked for ${[...candidates].join(', ')}.` });
}

interface ContextOptions {
  /** The resource's own id, which `ctx.planned` leaves out. */
  id?: string;
  removing?: boolean;
  leaving?: ReadonlySet<string>;
  /** The running invocation under whose name progress is shown. */
  onBehalfOf?: Invocation<Step>;
  /** For work that must go on after the run is interrupted. */
  signal?: AbortSignal;
}

export function ownCheckMode(invocation: Invocation<Step>): Promise<boolean | undefined> {
  return flagSetting(invocation, 'check_mode', invocation.frame.keywords.checkMode);
}

export async function contextsFor(invocation: Invocation<Step>, given: ContextOptions = {}): Promise<Contexts> {
  const { removing = false, leaving = NOTHING, onBehalfOf = invocation } = given;
  const { run, frame } = invocation;
  const { options, cache } = run;
  const observes = invocation.purpose === 'observe';
  const check = observes || run.rehearsal !== undefined || ((await ownCheckMode(invocation)) ?? options.check);
  const timeout = await numberSetting(invocation, 'timeout', frame.keywords.timeout);
  const { signal: stop = run.signal } = given;
  const signal = timeout ? AbortSignal.any([stop, AbortSignal.timeout(timerMs(timeout * 1000))]) : stop;
  const target = await targetOf(invocation);

  const cluster = async (): Promise<{ name: string; mark: string }> => {
    const name = await clusterName(invocation);
    if (name !== undefined) return { name, mark: `ichor-${name}` };
    throw new IchorError('the variable "cluster_name" is required', {
      hint: 'Set it in the inventory. It names the ownership mark and the secrets folder.',
    });
  };
  const secrets = async (): Promise<SecretsFolder> => run.secrets((await cluster()).name);
  const progress = (message: string): void => {
    if (!observes) options.emit({ event: 'progress', ...identityOf(onBehalfOf), message });
  };

  let waits = 0;
  const context = (shareReads: boolean): ReadContext => ({
    host: invocation.host,
    vars: variablesOf(invocation),
    target,
    check,
    removing,
    resultOnly: invocation.observing !== undefined,
    leaving,
    get planned() {
      return new Set([...run.planned].flatMap(([id, names]) => (id === given.id ? [] : names)));
    },
    env: options.env,
    get $() {
      return options.shell({ env: { ...options.env, ...target.environment }, signal });
    },
    signal,
    cluster,
    secrets,
    redact: (secret) => options.redactor.add(secret),
    tempFile: (content, name) => cache.tempFile(content, name),
    tempDirectory: () => cache.tempDirectory(),
    shared: (key, open, close) => cache.shared(key, open, close),
    derived: (key, make) => cache.derived(key, make),
    fellows: <Params>() => fellowsOf(invocation) as Promise<Params[]>,
    cached: (key, load) => (shareReads && waits === 0 ? cache.cached(key, load) : load()),
    async waitFor(what, attempt, waitOptions) {
      waits += 1;
      try {
        return await waitFor({ signal, progress }, what, attempt, waitOptions);
      } finally {
        waits -= 1;
      }
    },
    progress,
    warn: (message) => run.warn(message),
    closingNote(message): void {
      if (!observes) run.notes.add(message);
    },
    async trace(kind, detail, work) {
      const start = performance.now();
      try {
        return await work();
      } finally {
        options.emit({ event: 'call', kind, detail, ms: Math.round(performance.now() - start) });
      }
    },
    findFile: (path, folder = 'files') => findFile(invocation, path, folder),
    readText: (path) => options.files.readText(path),
    async renderFile(path, vars = {}) {
      const inner = { ...invocation, frame: withParams(frame, vars) };
      const text = await withScope(inner, (scope) => scope.renderText(options.files.readText(path, 'template'), path));
      if (isUnknown(text)) throw new Deferral(`${path} uses a value that is not known yet`);
      return text;
    },
  });

  return {
    check,
    read: context(true),
    fresh: () => context(false),
    async write(): Promise<WriteContext> {
      if (check) throw new Error('a dry run asked for a writing context');
      run.requireGoing();
      const lockedSecrets = async (): Promise<SecretsFolder> => {
        const { name } = await cluster();
        await holdSecrets(invocation, name);
        // A task that ignores check mode can write in a run that has taken no lock.
        await run.lock(name);
        return run.secrets(name);
      };
      const keepFacts = (): Promise<void> => run.variables.gathered.keep(target.name, 'its own change');
      return Object.assign(context(false), { writable: true as const, secrets: lockedSecrets, keepFacts });
    },
  };
}
