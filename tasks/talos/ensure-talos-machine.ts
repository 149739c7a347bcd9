import * as z from 'zod';
import {
  checkImage,
  describeImage,
  type ImageDescription,
  isPublished,
  publishSchematic,
  talosImage,
} from '../../lib/clients/factory/index.ts';
import { fileLocator } from '../../lib/clients/locator.ts';
import type { TalosApi, TalosClient } from '../../lib/clients/talos/index.ts';
import { type Change, defineTask, NotYet, type ReadContext } from '../../lib/sdk/index.ts';
import { withoutPrefix } from '../shared/inventory.ts';
import { forgetNode, nodeNamed } from './cluster/kubernetes.ts';
import { host, sameName, timeout } from './cluster/members.ts';
import { connect, eventually, unlessSilent } from './cluster/reach.ts';
import { unlistedNodes } from './cluster/unlisted.ts';
import { configParams } from './config/params.ts';
import { isMetal, MARK_PATCH } from './metal/mark.ts';
import { warnOfUnmarked, workloadsIfUp } from './metal/nodes.ts';

const params = z
  .strictObject({
    name: host.describe("The node's host name."),
    address: host.nullish().describe('Where it waits in maintenance mode. Default: at `ip`.'),
    ip: configParams.ip.describe('The static address that its config gives it, if any.'),
    talos: talosImage.optional().describe('The Talos that it is to run, from the Image Factory.'),
    timeout,
  })
  .refine(({ address, ip }) => Boolean(address ?? ip), 'give address or ip');
type Params = z.output<typeof params>;

interface Actual {
  address: string;
  /** Set if it runs as this node of this cluster. */
  node: TalosApi | undefined;
  image?: ImageDescription;
  isUnpublished?: boolean;
  /** Only looked up for a removal. */
  hasNode?: boolean;
}

const resourceOf = ({ name }: Params): string => `machine ${name}`;

/** Seeks it at its static address, and then where it is without a config. */
async function find(talos: TalosClient, { name, address, ip }: Params): Promise<Actual & { answers: boolean }> {
  const places = [...new Set([ip ? withoutPrefix(ip) : undefined, address].flatMap((place) => place ?? []))];
  for (const place of places) {
    const found = await talos.probe({ address: place });
    if (found.state === 'unreachable') continue;
    const config = found.state === 'ours' ? await found.node.config().catch(unlessSilent) : undefined;
    const isIt = found.state === 'ours' && sameName(config?.hostname, name);
    return { address: place, node: isIt ? found.node : undefined, answers: true };
  }
  return { address: places[0] ?? '', node: undefined, answers: false };
}

async function observe(given: Params, ctx: ReadContext): Promise<Actual> {
  const talos = await connect(ctx);
  const found = await find(talos, given);
  if (ctx.removing) {
    const nodes = (await workloadsIfUp(talos))?.nodes ?? [];
    return { ...found, hasNode: nodeNamed(nodes, given.name) !== undefined };
  }
  await fileLocator(ctx, [found.address], async (later) => {
    const now = await find(await connect(later), given);
    return now.answers ? now.address : undefined;
  });
  if (!given.talos) return found;
  const image = await describeImage(ctx, given.talos);
  const running = found.node && (await Promise.all([found.node.schematic(), found.node.version()]).catch(unlessSilent));
  if (`${running}` === `${[image.schematic, image.version]}`) return { ...found, image };
  await checkImage(ctx, given.talos);
  return { ...found, image, isUnpublished: !(await isPublished(ctx, given.talos)) };
}

function planRemoval(given: Params, { node, hasNode }: Actual): Change[] {
  if (!node && !hasNode) return [];
  const note = node
    ? 'wipes its config and /var, and leaves it in maintenance mode; other disks stay'
    : "it does not answer as this node, and is not wiped: if it still has the cluster's keys, wipe it yourself";
  return [{ action: 'delete', resource: resourceOf(given), risk: 'destroy', machine: given.name, note }];
}

export default defineTask<Params, Actual>({
  name: 'ensure-talos-machine',
  summary: 'A Talos machine that no platform makes, such as a physical one. Removing it resets it.',
  description:
    'Boot the machine from `iso_url` yourself. The task finds it, and gives `apply-talos-config` its address and ' +
    'installer. With `patch` in its config, `prune` finds it by its Node once it has left the inventory.',
  example: `- ensure-talos-machine:
    address: 192.0.2.50
    talos: { version: v1.12.11 }
  register: machine`,
  returns: {
    name: "The node's host name.",
    exists: 'Always true.',
    address: 'Where its Talos API answers, or is expected to.',
    patch: 'A patch for its config, which marks its Node.',
    installer: 'The installer image. Null without `talos`, like the next.',
    iso_url: 'The ISO that goes with it.',
  },
  params,
  defaultsFrom: { name: 'inventory_hostname', timeout: 'talos_timeout' },
  machine: ({ name }) => name,
  id: resourceOf,
  observe,

  plan: (given, { image, isUnpublished }) =>
    isUnpublished
      ? [{ action: 'create', resource: resourceOf(given), field: 'image', to: image?.url('iso'), risk: 'safe' }]
      : [],

  async apply({ talos }, _work, ctx) {
    if (talos) await publishSchematic(ctx, talos);
  },

  planRemoval,

  async remove(given, { actual: { node } }, ctx) {
    const talos = await connect(ctx);
    if (node) await talos.writer(ctx, node).wipe('data and config');
    await eventually(ctx, `${given.name} to be reset`, given.timeout, async () => {
      if ((await find(talos, given)).node) throw new NotYet('it still has its config');
    });
    // Last, since an interrupted removal is found again by the Node.
    const workloads = await workloadsIfUp(talos);
    if (workloads) await forgetNode(ctx, workloads.access, given.name);
  },

  async list(ctx) {
    const unlisted = await unlistedNodes(ctx, (await workloadsIfUp(await connect(ctx)))?.nodes ?? [], []);
    await warnOfUnmarked(
      ctx,
      unlisted.filter((node) => !isMetal(node)),
    );
    return unlisted.filter(isMetal).map(({ name, addresses }) => ({ name, address: addresses[0] ?? name }));
  },

  result: ({ name }, { address, image }) => ({
    ...{ name, exists: true, address, patch: MARK_PATCH },
    installer: image?.installer ?? null,
    iso_url: image?.url('iso') ?? null,
  }),
});
