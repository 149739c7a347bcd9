import type { KubernetesNode } from '../../../lib/clients/kubernetes/index.ts';
import { IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { refuseBadStep } from '../maintenance/version-step.ts';
import {
  findHolder,
  findKubeconfig,
  hostsInPlay,
  inspect,
  type NodeTask,
  nodeNamed,
  unlessNotYet,
  viewCluster,
} from './cluster.ts';
import { redactSecrets } from './config.ts';
import type { Distribution, Role } from './distribution.ts';
import type { Installation } from './host.ts';
import { KUBECONFIG_FILE, type Kubeconfigs, storedKubeconfig } from './kubeconfig.ts';
import { roleOf } from './params.ts';
import { architectureOf } from './release.ts';
import { checkSkew } from './versions.ts';

export interface Observed extends Kubeconfigs {
  mark: string;
  host: Installation;
  /** Whether the host has been a node of a cluster. Until then, no restart can harm anything. */
  joined: boolean;
  /** Whether the API answered. If not, nothing is known of the Node. */
  reachable: boolean;
  node: KubernetesNode | undefined;
  hasToken: boolean;
  /** Whether it falls to this host to keep the token and the kubeconfig, so that one host reports them. */
  keeper: boolean;
  kubeconfigPath: string;
}

export const tokenFile = ({ name }: Distribution): string => `${name}-token`;

/** A server writes `K10<CA hash>::server:<secret>`, where config.yaml may have only the secret. */
export const secretOf = (token: string): string => token.trim().replace(/^K10\w*::[^:]*:/, '');

export function isInstalled({ version, config, hasDatastore }: Installation): boolean {
  return version !== undefined || config !== undefined || hasDatastore;
}

/** The role in which the host has run, if it has. */
export function presentRole({ hasDatastore, units }: Installation): Role | undefined {
  if (hasDatastore || units.server.active === 'active') return 'server';
  return units.agent.enabled || units.agent.active === 'active' ? 'agent' : undefined;
}

function refuseStranger({ distribution, params }: NodeTask, host: Installation, mark: string): void {
  const theirs = host.config?.mark ?? mark;
  if (theirs === mark) return;
  throw new IchorError(
    `${distribution.title} on ${params.name} belongs to the cluster ${theirs.replace(/^ichor-/, '')}`,
    {
      hint: 'Check the address and cluster_name.',
    },
  );
}

/** Refuses what could only be changed by wiping the node, or would break it. */
function refuseMisfit({ distribution, params }: NodeTask, { host, joined, node }: Observed): void {
  const { name, version } = params;
  const [role, before] = [roleOf(params), presentRole(host)];
  const again = `Uninstall it with state: absent, or rebuild the machine with --replace ${name}.`;
  architectureOf(name, host.machine);
  if (before && before !== role) {
    throw new IchorError(`${name} is set up as ${before}, and cannot become ${role} in place`, { hint: again });
  }
  if (host.hasUnitSettings) {
    throw new IchorError(`the ${distribution.title} service on ${name} has flags or K3S_ variables of its own`, {
      hint: "Move them from its unit and its .env file into config.yaml, then into this task's config.",
    });
  }
  if (!joined) return;
  const known = host.config?.values['node-name'] ?? name;
  if (known !== name) throw new IchorError(`${name} is the Node ${known}, which cannot be renamed`, { hint: again });
  const running = node?.kubeletVersion ?? host.version;
  if (running) refuseBadStep(distribution.title, name, running, version);
}

async function refuseOtherSecrets(
  { ctx, distribution, params }: NodeTask,
  { host, stored, issued }: Observed,
): Promise<void> {
  const secrets = await ctx.secrets();
  const token = await secrets.read(tokenFile(distribution));
  const otherToken = token && host.token && secretOf(token) !== secretOf(host.token);
  if (!otherToken && (!stored || !issued || stored.ca === issued.ca)) return;
  const file = secrets.location(otherToken ? tokenFile(distribution) : KUBECONFIG_FILE);
  throw new IchorError(`${params.name} is a server of another cluster than the one that ${file} is for`, {
    hint: 'Check cluster_name and the secrets folder. If that file is out of date, move it away and run again.',
  });
}

/** A stored kubeconfig shows that there has been a cluster, which empty disks alone cannot tell from a new one. */
function lostCluster({ distribution, params }: NodeTask, path: string): IchorError {
  return new IchorError(`this cluster has been started before, but no server has its data, ${params.name} included`, {
    hint:
      `Restore a server from a backup. To start an empty ${distribution.title} cluster instead, ` +
      `run "ichor destroy" first, or move ${path} away.`,
  });
}

export async function observe(task: NodeTask): Promise<Observed> {
  const { ctx, distribution, params } = task;
  redactSecrets(ctx, params.config);
  const [{ mark }, secrets] = await Promise.all([ctx.cluster(), ctx.secrets()]);
  const host = await inspect(task);
  refuseStranger(task, host, mark);

  const isServer = roleOf(params) === 'server';
  const inPlay = await hostsInPlay(ctx);
  const kubeconfig = await findKubeconfig(task, host);
  const view = kubeconfig && (await viewCluster(task, kubeconfig).catch(unlessNotYet));
  const observed: Observed = {
    mark,
    host,
    joined: isServer ? host.hasDatastore : host.hasRegistered && isInstalled(host),
    reachable: view !== undefined,
    node: view && nodeNamed(view, params.name),
    hasToken: (await secrets.read(tokenFile(distribution))) !== undefined,
    keeper:
      isServer &&
      (params.servers.find(({ name, parked }) => !parked && inPlay.includes(name))?.name ?? params.name) ===
        params.name,
    kubeconfigPath: secrets.location(KUBECONFIG_FILE),
    stored: await storedKubeconfig(ctx),
    issued: host.kubeconfig === undefined ? undefined : kubeconfig,
    now: Date.now(),
  };
  if (host.hasDatastore) await refuseOtherSecrets(task, observed);
  if (ctx.removing) return observed;

  refuseMisfit(task, observed);
  if (observed.joined) return observed;
  if (view && !ctx.check) checkSkew(params, view.nodes);
  if (!view && isServer && observed.stored && !(await findHolder(task)))
    throw lostCluster(task, observed.kubeconfigPath);
  if (params.servers.some(({ name, address }) => name === params.name && !address)) {
    throw new NotYet(`servers gives no address for ${params.name}`);
  }
  return observed;
}
