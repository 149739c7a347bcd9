import { NETWORKS, OFFERINGS, PROJECTS, TEMPLATES, ZONES } from './catalogue.ts';
import { badParameter, type Request } from './request.ts';
import type { Commands } from './world.ts';

const TEMPLATE_FILTERS = ['featured', 'self', 'selfexecutable', 'sharedexecutable', 'executable', 'community'];

/** `name` must be equal here, and `keyword` may be any part. */
function filtered<Item extends { name: string }>(request: Request, items: readonly Item[]): Item[] {
  const [name, keyword = ''] = [request.text('name')?.toLowerCase(), request.text('keyword')?.toLowerCase()];
  return items.filter((item) => {
    const own = item.name.toLowerCase();
    return own === (name ?? own) && own.includes(keyword);
  });
}

export const catalogueCommands: Commands = {
  listCapabilities: ({ settings }) => ({
    capability: {
      cloudstackversion: '4.18.2.0',
      securitygroupsenabled: settings.securityGroups,
      allowuserexpungerecovervm: settings.mayExpunge,
      allowuserviewdestroyedvm: settings.seesDestroyed,
    },
  }),
  listProjects: (world, request) => world.page(request, 'project', filtered(request, PROJECTS)),
  listZones: (world, request) => world.page(request, 'zone', filtered(request, ZONES)),
  listServiceOfferings: (world, request) => world.page(request, 'serviceoffering', filtered(request, OFFERINGS)),

  listTemplates(world, request) {
    const filter = request.required('templatefilter');
    if (!TEMPLATE_FILTERS.includes(filter)) throw badParameter(`The filter ${filter} is unknown, or only for admins`);
    return world.page(request, 'template', filtered(request, /^(featured|executable)$/.test(filter) ? TEMPLATES : []));
  },

  listNetworks(world, request) {
    const inZone = NETWORKS.filter(({ zoneid }) => zoneid === (request.text('zoneid') ?? zoneid));
    return world.page(request, 'network', inZone);
  },
};
