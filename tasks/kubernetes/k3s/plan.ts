import type { Change, Vars } from '../../../lib/sdk/index.ts';
import { nodeChanges } from '../support/node-labels.ts';
import { configChanges, keptJoiningKeys, ownSettings } from './config.ts';
import type { Distribution } from './distribution.ts';
import { kubeconfigChanges } from './kubeconfig.ts';
import { isInstalled, type Observed, tokenFile } from './observe.ts';
import { type Params, roleOf } from './params.ts';

export const idOf = ({ name }: Distribution, params: Params): string => `${name} ${params.name}`;

/** config.yaml for a node that has joined. Its token is never changed. */
export function wantedConfig(distribution: Distribution, params: Params, { host, stored, issued }: Observed): Vars {
  const present = host.config?.values ?? {};
  const joining = keptJoiningKeys(distribution, params, present, (issued ?? stored)?.port ?? 6443);
  const tokens = Object.entries(present).filter(([key]) => key === 'token' || key === 'token-file');
  return { ...ownSettings(params), ...joining, ...Object.fromEntries(tokens) };
}

function creation(resource: string, params: Params, { node }: Observed): Change[] {
  const settings = Object.entries(ownSettings(params)).filter(([key]) => key !== 'node-name');
  const details = configChanges({ resource, risk: 'safe' }, {}, Object.fromEntries(settings));
  const fields = [
    { field: 'role', to: roleOf(params) },
    { field: 'version', to: params.version },
    ...[...details, ...nodeChanges(resource, params, undefined)].map(({ field, to }) => ({ field, to })),
  ];
  return [
    { action: 'create', resource, risk: 'safe', ...(node && { note: 'in place of the old Node of this name' }) },
    ...fields.map((field): Change => ({ action: 'create', resource, risk: 'safe', ...field })),
  ];
}

function updates(distribution: Distribution, params: Params, observed: Observed): Change[] {
  const { host, node, reachable } = observed;
  const resource = idOf(distribution, params);
  const { active, enabled } = host.units[roleOf(params)];
  const safe = { action: 'update', resource, risk: 'safe' } as const;
  const restart = { ...safe, risk: 'restart', machine: params.name } as const;
  // A service that is not up has nothing to lose, but an upgrade cannot be undone and always takes its turn.
  const cost = active === 'active' ? restart : safe;

  const changes = configChanges(cost, host.config?.values ?? {}, wantedConfig(distribution, params, observed));
  const running = active === 'active' ? node?.kubeletVersion : undefined;
  const from = [running, host.version].find((version) => version !== undefined && version !== params.version);
  if (from) changes.unshift({ ...restart, field: 'version', from, to: params.version });
  else if (!host.version) changes.unshift({ ...cost, field: 'version', to: params.version });
  if (params.images && !host.hasImages) changes.push({ ...cost, field: 'images', from: false, to: true });

  const service = (state: string): Change => ({ ...cost, field: 'service', from: state, to: 'running' });
  if (active !== 'active') changes.push(service(active));
  else if (host.restartPending && !from) changes.push(service('an unfinished restart'));
  else if (reachable && !node) changes.push(service('without a Node'));
  if (!enabled) changes.push({ ...safe, field: 'enabled', from: false, to: true });
  if (node?.cordonNote) changes.push({ ...safe, field: 'cordoned', from: true, to: false });
  return node ? [...changes, ...nodeChanges(resource, params, node)] : changes;
}

export function plan(distribution: Distribution, params: Params, observed: Observed): Change[] {
  const { host, mark, joined, keeper, hasToken } = observed;
  const resource = idOf(distribution, params);
  const changes = joined ? updates(distribution, params, observed) : creation(resource, params, observed);
  if (isInstalled(host) && host.config?.mark === undefined) {
    changes.unshift({ action: 'update', resource, field: 'owner', to: mark, risk: 'adopt' });
  }
  if (keeper && !hasToken) changes.push({ action: 'create', resource: tokenFile(distribution), risk: 'safe' });
  return keeper ? [...changes, ...kubeconfigChanges(params, observed)] : changes;
}

export function planRemoval(distribution: Distribution, params: Params, { host }: Observed): Change[] {
  // What ichor did not install or adopt is not its to erase.
  if (host.config?.mark === undefined) return [];
  const note = host.hasDatastore ? 'with its copy of the datastore and its local volumes' : 'with its local volumes';
  return [{ action: 'delete', resource: idOf(distribution, params), risk: 'destroy', note }];
}
