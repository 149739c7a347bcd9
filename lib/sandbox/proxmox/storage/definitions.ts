import { digestOver, requireSame } from '../api/digest.ts';
import { fail } from '../api/errors.ts';
import type { Fields, Properties } from '../api/fields.ts';
import { flag, format, listOf, oneOf, required, splitList, text } from '../api/fields.ts';
import { digest, nodeName, storageId } from '../api/formats.ts';
import { needs, route } from '../api/route.ts';
import { edited, typed, underLock } from '../api/sections.ts';
import { retention } from '../cluster/backup-jobs.ts';
import type { World } from '../world.ts';
import { visibleStorages } from './routes.ts';
import type { Storage } from './storages.ts';
import { contentList, KINDS, kindOf, storageNamed } from './storages.ts';

const allow = needs('/storage', 'Datastore.Allocate');

const OWN = { content: contentList, nodes: listOf(nodeName), shared: flag, disable: flag };
const CHANGEABLE: Fields = {
  'prune-backups': retention,
  preallocation: text,
  options: text,
  is_mountpoint: text,
  sparse: flag,
};
const path = format(/^\//, 'value does not look like a valid absolute path');
const FIXED: Fields = { path, server: text, export: text, vgname: text, thinpool: text, pool: text };
const TYPES = 'btrfs cephfs cifs dir esxi iscsi iscsidirect lvm lvmthin nfs pbs rbd zfs zfspool';
const DEFAULT_CONTENT = 'images,rootdir';

function sectionOf({ storage, type, content, nodes, shared, disabled, settings }: Storage): Properties {
  const switches = { ...(shared && { shared: '1' }), ...(disabled && { disable: '1' }) };
  return {
    storage,
    type,
    content: content.join(),
    ...(nodes.length > 0 && { nodes: nodes.join() }),
    ...switches,
    ...settings,
  };
}

const sectionsOf = (world: World): Properties[] => world.storages.values().map(sectionOf);

function shown(world: World, storage: Storage): object {
  return { ...typed(sectionOf(storage), { ...OWN, ...CHANGEABLE }), digest: digestOver(sectionsOf(world)) };
}

function save(world: World, section: Properties): object {
  const { storage = '', type: given = '', content = DEFAULT_CONTENT, nodes, shared, disable, ...settings } = section;
  const type = given in KINDS ? (given as Storage['type']) : fail(`the sandbox has no storage of the type '${given}'`);
  const defined: Storage = {
    ...{ ...world.storages.get(storage), storage, type, settings },
    ...{ content: splitList(content), nodes: splitList(nodes), disabled: disable === '1', shared: shared === '1' },
  };
  const { location, options = [], files, alwaysShared } = kindOf(defined);
  const unexpected = Object.keys(settings).find((key) => ![location, ...options, 'prune-backups'].includes(key));
  if (unexpected) fail(`unexpected property '${unexpected}'`);
  if (!settings[location]) fail(`missing value for required option '${location}'`);
  if (!files && defined.content.some((kind) => !DEFAULT_CONTENT.includes(kind))) {
    fail("storage does not support content type 'none'");
  }
  if (files) settings.path = settings.path?.replace(/(.)\/+$/, '$1') ?? `/mnt/pve/${storage}`;
  if (settings.is_mountpoint === 'yes') {
    const why = `directory is expected to be a mount point but is not mounted: '${settings.path}'`;
    fail(`create storage failed: unable to activate storage '${storage}' - ${why}`);
  }
  world.storages.set(storage, { ...defined, shared: defined.shared || alwaysShared === true });
  return { storage, type };
}

/** Proxmox cannot do without it. */
const DEFAULT_LOCAL = {
  ...{ storage: 'local', type: 'dir', path: '/var/lib/vz', 'prune-backups': 'keep-all=1' },
  content: 'rootdir,iso,images,backup,snippets,vztmpl',
};

export const storageDefinitionRoutes = [
  route('GET /storage', { params: { type: text } }, ({ world, caller, params }) =>
    visibleStorages(world, caller)
      .filter(({ type }) => (params.type ?? type) === type)
      .map((storage) => shown(world, storage)),
  ),
  route('GET /storage/{storage}', { allow: needs('/storage/{storage}', 'Datastore.Allocate') }, ({ world, params }) =>
    shown(world, storageNamed(world, params.storage)),
  ),
  route(
    'POST /storage',
    { allow, params: { storage: required(storageId), type: required(oneOf(TYPES)), ...OWN, ...CHANGEABLE, ...FIXED } },
    ({ world, params }) => {
      if (world.storages.has(params.storage))
        fail(`create storage failed: storage ID '${params.storage}' already defined`);
      return save(world, params as Properties);
    },
  ),
  route(
    'PUT /storage/{storage}',
    { allow, params: { ...OWN, ...CHANGEABLE, delete: listOf(text), digest } },
    ({ world, params }) =>
      underLock('update storage failed: ', () => {
        requireSame(sectionsOf(world), params.digest);
        return save(world, edited(sectionOf(storageNamed(world, params.storage)), { ...OWN, ...CHANGEABLE }, params));
      }),
  ),
  route('DELETE /storage/{storage}', { allow }, ({ world, params }) => {
    world.storages.delete(underLock('delete storage failed: ', () => storageNamed(world, params.storage)).storage);
    if (params.storage === 'local') save(world, DEFAULT_LOCAL);
  }),
];
