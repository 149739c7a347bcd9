import { z } from 'zod';
import { defineTask, IchorError } from '../../lib/sdk/index.ts';
import type { AptParams } from './system/apt-params.ts';
import { APT_ALIASES, aptShape, isPackage } from './system/apt-params.ts';
import { packageTask } from './system/packages.ts';

const params = z
  .strictObject(aptShape)
  .superRefine(({ name }, check) => {
    for (const written of name.filter((each) => !isPackage(each))) {
      check.addIssue({
        code: 'custom',
        path: ['name'],
        message: `"${written}" is not a package: write NAME, NAME=VERSION or NAME>=VERSION`,
      });
    }
  })
  .refine(
    ({ name, deb, upgrade }) => [name.length > 0, deb !== undefined, upgrade !== 'no'].filter(Boolean).length < 2,
    'give only one of name, deb and upgrade',
  )
  .refine(({ deb, state }) => deb === undefined || state === 'present', 'deb needs state: present');

export default defineTask({
  name: 'apt',
  summary: 'Packages on a Debian or Ubuntu host.',
  description:
    'The plan lists every package that apt would install, upgrade or remove. A dry run with `update_cache` plans on a ' +
    "fresh index of its own, and leaves the host's as it is.",
  example: '- apt:\n    name: [open-iscsi, nfs-common]\n    update_cache: true\n    cache_valid_time: 3600',
  params,
  aliases: APT_ALIASES,
  ...packageTask<AptParams>(
    async ({ name }) =>
      new IchorError(`${name} has no apt-get`, { hint: 'Use package, or a when on ansible_os_family.' }),
  ),
});
