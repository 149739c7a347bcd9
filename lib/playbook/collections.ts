import { join } from 'node:path';
import type { Loading } from './loading.ts';

/** Where a role or a playbook of this name may be among the installed collections. */
export function inCollections(
  written: string,
  kind: 'roles' | 'playbooks',
  { directory, settings, sources }: Loading,
): { collection: string; folder: string; name: string }[] {
  const [, named, name = written] = /^(\w+\.\w+)\.(\w+)$/.exec(written) ?? [];
  const collections = named === undefined ? [...sources.collections] : [named];
  return collections.flatMap((collection) =>
    [join(directory, 'collections'), ...settings.collectionsPath].map((root) => ({
      collection,
      name,
      folder: join(root.replace(/\/ansible_collections$/, ''), 'ansible_collections', ...collection.split('.'), kind),
    })),
  );
}
