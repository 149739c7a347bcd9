import * as z from 'zod';
import { choices, contentOn, entitledWriter, proxmoxReader, requireEntitled } from '../../lib/clients/proxmox/index.ts';
import { defineTask, IchorError, NotYet } from '../../lib/sdk/index.ts';
import type { StorageDefinition } from './storage/definitions.ts';
import {
  contentTypes,
  findDefinition,
  listDefinitions,
  refuseUnfitContent,
  storagePath,
  TO_DEFINE_STORAGE,
} from './storage/definitions.ts';
import { storageName } from './vm/params/devices.ts';
import { runState } from './vm/run-state.ts';

const params = z.strictObject({
  name: storageName.describe('A storage that exists.'),
  content: contentTypes.describe('What it must take, such as `import` or `snippets`. What else it takes stays.'),
});

export default defineTask<z.output<typeof params>, StorageDefinition>({
  name: 'ensure-storage-content',
  summary: "A storage of Proxmox that takes these kinds of content, whoever's it is.",
  description:
    'It only adds, so it needs no adoption, and `destroy` leaves the storage as it is. Changing it takes ' +
    'Datastore.Allocate on `/storage`, or an admin login.',
  example: '- ensure-storage-content: { name: local, content: [import, snippets] }',
  returns: { name: 'The name of the storage.' },
  params,
  id: ({ name }) => `content of storage ${name}`,

  async observe({ name, content }, ctx) {
    const pve = await proxmoxReader(ctx);
    const found = await findDefinition(pve, name);
    if (!found) {
      const hint = choices(
        name,
        (await listDefinitions(pve)).map((one) => one.name),
      );
      throw new (ctx.planned.has(`storage ${name}`) ? NotYet : IchorError)(`storage ${name} does not exist`, { hint });
    }
    if (content.every((kind) => found.content.includes(kind))) return found;
    refuseUnfitContent(name, found.type, content);
    await requireEntitled(ctx, TO_DEFINE_STORAGE, 'change a storage');
    return found;
  },
  plan({ name, content }, found) {
    const [from, to] = [found.content.toSorted(), [...new Set([...found.content, ...content])].sort()];
    return to.length === from.length
      ? []
      : [{ action: 'update', resource: `storage ${name}`, field: 'content', from, to, risk: 'safe' }];
  },
  plannedAs: ({ name, content }) => content.map((kind) => contentOn(name, kind)),
  async apply({ name, content }, _work, ctx) {
    const pve = await entitledWriter(ctx, TO_DEFINE_STORAGE);
    // One digest covers all storages, so two tasks of this run must not read it together.
    await (await runState(pve)).inTurn('storage definitions', 1, async () => {
      const { content: present = [], digest } = (await findDefinition(pve, name)) ?? {};
      await pve.write('PUT', storagePath(name), { content: [...new Set([...present, ...content])].join(), digest });
    });
  },
  result: ({ name }) => ({ name }),
});
