import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { timerMs } from '../../common/timers.ts';
import { asList, containsUnknown, isMapping, isUnknown } from '../../common/values.ts';
import type { Step } from '../../playbook/types.ts';
import type { ReadContext, Target, WriteContext } from '../../sdk/context.ts';
import type { SecretsFolder } from '../../secrets/types.ts';
import { searchPath, withParams } from '../model/frame.ts';
import { type Call, Deferral, flagSetting, identityOf, numberSetting, setting, withScope } from '../scope/evaluate.ts';
import { clusterName, variablesOf } from '../scope/task-variables.ts';
import { holdSecrets } from './cluster.ts';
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

async function targetOf(call: Call<Step>): Promise<Target> {
  const { keywords, environments } = call.frame;
  const text = async (name: string, written: unknown): Promise<string | undefined> =>
    (await setting(call, name, written))?.toString();
  const environment: Record<string, string> = {};
  for (const written of environments) {
    for (const values of asList(await setting(call, 'environment', written))) {
      if (containsUnknown(values)) throw new Deferral('environment is not known yet');
      if (!isMapping(values)) throw new IchorError('environment must be a mapping of names to values');
      for (const [name, value] of Object.entries(values)) {
        environment[name] = typeof value === 'boolean' ? (value ? 'True' : 'False') : String(value ?? '');
      }
    }
  }
  const name = (await text('delegate_to', keywords.delegateTo)) || call.host;
  return {
    name,
    vars: variablesOf(name === call.host ? call : { ...call, host: name }),
    connection: await text('connection', keywords.connection),
    remoteUser: await text('remote_user', keywords.remoteUser),
    become: await flagSetting(call, 'become', keywords.become),
    becomeUser: await text('become_user', keywords.becomeUser),
    environment,
  };
}

function findFile(call: Call<Step>, path: string, folder: string): string {
  const expanded = path.replace(/^~(?=\/|$)/, homedir());
  const bases = searchPath(call.frame);
  const candidates = new Set(bases.flatMap((base) => [resolve(base, folder, expanded), resolve(base, expanded)]));
  for (const candidate of candidates) if (existsSync(candidate)) return candidate;
  throw new IchorError(`cannot find ${path}`, { hint: `Looked for ${[...candidates].join(', ')}.` });
}

interface Purpose {
  id?: string;
  removing?: boolean;
  leaving?: ReadonlySet<string>;
  /** The running call under whose name progress is shown. */
  onBehalfOf?: Call<Step>;
}

export async function contextsFor(call: Call<Step>, purpose: Purpose = {}): Promise<Contexts> {
  const { removing = false, leaving = NOTHING, onBehalfOf = call } = purpose;
  const { run, frame } = call;
  const { options, resources } = run;
  const check = call.silent || ((await flagSetting(call, 'check_mode', frame.keywords.checkMode)) ?? options.check);
  const timeout = await numberSetting(call, 'timeout', frame.keywords.timeout);
  const signal = timeout
    ? AbortSignal.any([options.signal, AbortSignal.timeout(timerMs(timeout * 1000))])
    : options.signal;
  const target = await targetOf(call);

  const cluster = async (): Promise<{ name: string; mark: string }> => {
    const name = await clusterName(call);
    if (name !== undefined) return { name, mark: `ichor-${name}` };
    throw new IchorError('the variable "cluster_name" is required', {
      hint: 'Set it in the inventory. It names the ownership mark and the secrets folder.',
    });
  };
  const secrets = async (): Promise<SecretsFolder> => run.secrets((await cluster()).name);
  const progress = (message: string): void => {
    if (!call.silent) options.emit({ event: 'progress', ...identityOf(onBehalfOf), message });
  };

  let waits = 0;
  const context = (shareReads: boolean): ReadContext => ({
    host: call.host,
    vars: variablesOf(call),
    target,
    check,
    removing,
    resultOnly: call.observing !== undefined,
    leaving,
    get planned() {
      return new Set([...run.planned].flatMap(([id, names]) => (id === purpose.id ? [] : names)));
    },
    env: options.env,
    get $() {
      return options.shell({ env: { ...options.env, ...target.environment }, signal });
    },
    signal,
    cluster,
    secrets,
    redact: (secret) => options.redactor.add(secret),
    tempFile: (content, name) => resources.tempFile(content, name),
    tempDirectory: () => resources.tempDirectory(),
    shared: (key, open, close) => resources.shared(key, open, close),
    cached: (key, load) => (shareReads && waits === 0 ? resources.cached(key, load) : load()),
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
      if (!call.silent) run.notes.add(message);
    },
    async trace(kind, detail, work) {
      const start = performance.now();
      try {
        return await work();
      } finally {
        options.emit({ event: 'call', kind, detail, ms: Math.round(performance.now() - start) });
      }
    },
    findFile: (path, folder = 'files') => findFile(call, path, folder),
    readText: (path) => options.files.readText(path),
    async renderFile(path, vars = {}) {
      const inner = { ...call, frame: withParams(frame, vars) };
      const text = await withScope(inner, (scope) => scope.renderText(options.files.readText(path), path));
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
      const lockedSecrets = async (): Promise<SecretsFolder> => {
        const folder = await secrets();
        await holdSecrets(call, (await cluster()).name);
        // A task that ignores check mode can write in a run that has taken no lock.
        await folder.lock();
        return folder;
      };
      return Object.assign(context(false), { writable: true as const, secrets: lockedSecrets });
    },
  };
}
