import { z } from 'zod';
import { flag, IchorError, numeric, seconds } from '../../../lib/sdk/index.ts';
import { commaList, path, text } from '../support/params.ts';

export interface PackageSpec {
  written: string;
  /** It may hold wildcards. */
  name: string;
  architecture?: string;
  /** It may hold wildcards too. */
  version?: string;
  atLeast?: string;
}

/** apt-get would take a final `-` for "remove", and a first one for an option. */
const SPEC = /^([a-z\d*?](?:[\w+.*?-]*[\w+.*?])?)(?::([\w-]+))?(?:(>?=)([\w.+:~*?-]+))?$/i;

export function specOf(written: string): PackageSpec {
  const [, name, architecture, relation, version] = SPEC.exec(written) ?? [];
  if (name === undefined)
    throw new IchorError(`"${written}" is not a package`, { hint: 'Write NAME, NAME=VERSION or NAME>=VERSION.' });
  return { written, name, architecture, ...(relation === '=' ? { version } : { atLeast: version }) };
}

const on = (description: string): z.ZodDefault<z.ZodType<boolean>> => flag.default(false).describe(description);
const upgrades = z.enum(['no', 'yes', 'safe', 'full', 'dist']);

export const aptShape = {
  name: commaList.default([]).describe('The packages: `NAME`, `NAME=VERSION` or `NAME>=VERSION`, with wildcards.'),
  state: z
    .enum(['present', 'absent', 'latest', 'build-dep', 'fixed'])
    .default('present')
    .describe('What they should be.'),
  deb: path.optional().describe('A .deb file on the host, or its URL.'),
  upgrade: z
    .preprocess((value) => (typeof value === 'boolean' ? (value ? 'yes' : 'no') : value), upgrades)
    .default('no')
    .describe('Upgrade all. `full` and `dist` may remove packages.'),
  update_cache: flag.optional().describe('Refresh the index first. Beside other work that counts as no change.'),
  cache_valid_time: seconds.default(0).describe('Refresh it only if it is older than so many seconds.'),
  update_cache_retries: numeric(z.int().min(1)).default(5).describe('How often a refresh is tried.'),
  update_cache_retry_max_delay: seconds.default(12).describe('The most seconds between tries.'),
  purge: on('Remove configuration files too.'),
  autoremove: on('Remove what nothing needs any longer.'),
  autoclean: on('Delete downloaded packages that are obsolete.'),
  clean: on('Delete all downloaded packages.'),
  install_recommends: flag.optional().describe("Default: the host's own setting, and for `deb` false."),
  default_release: text.optional().describe('The release to take packages from.'),
  only_upgrade: on('Install nothing that is not there.'),
  allow_downgrade: on('Let a version be replaced by an older one.'),
  allow_unauthenticated: on('Take packages that are not signed.'),
  allow_change_held_packages: on('Change packages that are on hold.'),
  force: on('All of those three.'),
  fail_on_autoremove: on('Fail sooner than remove any package.'),
  dpkg_options: commaList
    .default(['force-confdef', 'force-confold'])
    .describe('Options for dpkg. Default: keep changed configuration files.'),
  lock_timeout: seconds.default(60).describe("The most seconds to wait for another program's lock."),
  force_apt_get: on('Accepted for Ansible playbooks: apt-get is always used.'),
  auto_install_module_deps: flag.default(true).describe('Accepted for Ansible playbooks: no Python is needed.'),
};

export type AptParams = z.output<z.ZodObject<typeof aptShape>>;

export const APT_ALIASES = {
  package: 'name',
  pkg: 'name',
  'update-cache': 'update_cache',
  'default-release': 'default_release',
  'install-recommends': 'install_recommends',
  'allow-unauthenticated': 'allow_unauthenticated',
  ...{
    'allow-downgrade': 'allow_downgrade',
    allow_downgrades: 'allow_downgrade',
    'allow-downgrades': 'allow_downgrade',
  },
};

export const isPackage = (written: string): boolean => SPEC.test(written);
