import { stat } from 'node:fs/promises';
import { checkImage, describeImage, type ImageDescription, publishSchematic } from '../../lib/clients/factory/index.ts';
import { shownUrl } from '../../lib/clients/http/index.ts';
import {
  checkDestination,
  chooseNode,
  listVolumes,
  type ProxmoxReader,
  proxmoxReader,
  proxmoxWriter,
  putOnStorage,
  requireStorage,
} from '../../lib/clients/proxmox/index.ts';
import { type Change, defineTask, IchorError, NotYet, type ReadContext } from '../../lib/sdk/index.ts';
import { contentOf, formatOf, type IsoParams, isoParams, storedName, volumeId } from './iso/params.ts';
import { isRemovable, removeFile } from './iso/removal.ts';
import { inTurn, isAnothers, type Turn, turnFor } from './iso/turn.ts';

interface Actual {
  node: string;
  /** In bytes. Unset if the ISO is not there. */
  size?: number;
  /** Whether this task is to leave the storage as it is, whatever it holds. */
  leftAlone?: boolean;
  turn: Turn;
  image?: ImageDescription;
  file?: { path: string; size: number };
}

const SHARED_WAIT_MS = 4 * 3_600_000;

const resourceOf = (iso: IsoParams): string => `iso ${volumeId(iso)}${iso.node ? ` on ${iso.node}` : ''}`;

async function storedSize(pve: ProxmoxReader, iso: IsoParams, node: string): Promise<number | undefined> {
  const volid = volumeId(iso);
  return (await listVolumes(pve, node, iso.storage, contentOf(iso))).find((volume) => volume.volid === volid)?.size;
}

async function localFile(ctx: ReadContext, name: string): Promise<Actual['file']> {
  const path = ctx.findFile(name);
  const found = await stat(path);
  if (found.isFile() && found.size > 0) return { path, size: found.size };
  throw new IchorError(`${path} is ${found.isFile() ? 'empty' : 'not a file'}`, { hint: 'Give the path of an ISO.' });
}

function isCurrent({ size, file }: Actual): boolean {
  return size !== undefined && (file === undefined || file.size === size);
}

async function observe(iso: IsoParams, turn: Turn, ctx: ReadContext): Promise<Actual> {
  const { storage, url } = iso;
  // Judged before looking, since the other node may finish meanwhile.
  const anotherActs = isAnothers(turn, iso.node);
  if (url !== undefined) for (const part of [new URL(url).password, new URL(url).search]) ctx.redact(part);
  const image = iso.talos && (await describeImage(ctx, iso.talos));
  const file = iso.file === undefined || ctx.removing ? undefined : await localFile(ctx, iso.file);
  const pve = await proxmoxReader(ctx);
  const node = await chooseNode(pve, iso.node);
  const actual: Actual = { node, size: await storedSize(pve, iso, node), turn, image, file };

  if (ctx.removing) {
    if (actual.size === undefined) return actual;
    const { shared } = await requireStorage(pve, node, storage, contentOf(iso));
    if (shared && anotherActs) return { ...actual, leftAlone: true };
    return { ...actual, leftAlone: !(await isRemovable(pve, iso, (guest) => shared || guest.node === node)) };
  }
  if (isCurrent(actual)) return actual;
  const { shared } = await checkDestination(pve, { node, storage, content: contentOf(iso) });
  if (iso.talos) await checkImage(ctx, iso.talos);
  return { ...actual, leftAlone: shared && anotherActs };
}

function plan(iso: IsoParams, actual: Actual): Change[] {
  if (actual.leftAlone || isCurrent(actual)) return [];
  const { size, image, file } = actual;
  const resource = resourceOf(iso);
  if (size === undefined) {
    const source = file?.path ?? shownUrl(image?.url(formatOf(iso)) ?? iso.url ?? '');
    return [{ action: 'create', resource, to: { source }, risk: 'safe' }];
  }
  const note = 'the stored file differs, and would be overwritten';
  return [{ action: 'update', resource, field: 'size', from: size, to: file?.size, risk: 'destroy', note }];
}

export default defineTask<IsoParams, Actual>({
  name: 'ensure-iso',
  summary: 'An ISO on a Proxmox storage, from the Talos Image Factory, a URL or a local file.',
  description:
    'Proxmox keeps no checksums, so a stored ISO is known by its name, and for a local file also by its size. It is ' +
    'stored on each node that asks for it, or once if the storage is shared, and is removed only when no VM has it.',
  example: `- ensure-iso:
    storage: local
    talos:
      version: v1.12.11
      extensions: [siderolabs/qemu-guest-agent]
  register: iso`,
  returns: {
    volid: 'The volume, for the `iso` or `import_from` of a drive.',
    name: 'The name of the stored file.',
    node: 'The Proxmox node.',
    installer: 'For Talos, the installer image that matches the ISO. Otherwise null, like the next three.',
    schematic: 'The id of the schematic.',
    version: 'The Talos version.',
    platform: 'The Talos platform.',
  },
  params: isoParams,
  defaultsFrom: { node: 'proxmox_node' },
  id: resourceOf,

  async observe(iso, ctx) {
    const turn = await turnFor(ctx, volumeId(iso), iso.node);
    return inTurn(turn, iso.node, () => observe(iso, turn, ctx));
  },

  plan,
  plannedAs: (iso) => [`file ${volumeId(iso)}`],

  async apply(iso, { actual: { node, image, file, turn } }, ctx) {
    await inTurn(turn, iso.node, async () => {
      if (iso.talos) await publishSchematic(ctx, iso.talos);
      const from = file ? { path: file.path } : { url: image?.url(formatOf(iso)) ?? iso.url ?? '' };
      const source = { ...from, checksum: iso.checksum };
      const { storage } = iso;
      await putOnStorage(await proxmoxWriter(ctx), {
        node,
        storage,
        content: contentOf(iso),
        filename: storedName(iso),
        source,
      });
    });
    if (turn.node === iso.node) turn.outcome = 'done';
  },

  async ready(iso, { node, size, leftAlone, turn }, ctx) {
    if (!leftAlone || size !== undefined) return undefined;
    const pve = await proxmoxReader(ctx);
    const isThere = async (): Promise<undefined> => {
      if (turn.outcome === 'failed') throw new IchorError(`${volumeId(iso)} could not be stored by node ${turn.node}`);
      if ((await storedSize(pve, iso, node)) === undefined) throw new NotYet(`node ${turn.node} is fetching it`);
    };
    return ctx.waitFor(volumeId(iso), isThere, { timeoutMs: SHARED_WAIT_MS });
  },

  planRemoval: (iso, { size, leftAlone }) =>
    size === undefined || leftAlone ? [] : [{ action: 'delete', resource: resourceOf(iso), risk: 'destroy' }],

  async remove(iso, { actual: { node, turn } }, ctx) {
    await removeFile(ctx, node, volumeId(iso));
    if (turn.node === iso.node) turn.outcome = 'done';
  },

  result: (iso, { node, image }) => ({
    volid: volumeId(iso),
    name: storedName(iso),
    node,
    installer: image?.installer ?? null,
    schematic: image?.schematic ?? null,
    version: image?.version ?? null,
    platform: image?.platform ?? null,
  }),
});
