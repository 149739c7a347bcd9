import type { Major } from '../api/fields.ts';
import type { World } from '../world.ts';

const named = (prefix: string, names: string): string[] => names.split(' ').map((name) => `${prefix}.${name}`);

const COMMON = [
  ...named('Datastore', 'Allocate AllocateSpace AllocateTemplate Audit'),
  ...named('Mapping', 'Audit Modify Use'),
  ...named('Pool', 'Allocate Audit'),
  ...named('Realm', 'Allocate AllocateUser'),
  ...named('SDN', 'Allocate Audit Use'),
  ...named('Sys', 'AccessNetwork Audit Console Incoming Modify PowerMgmt Syslog'),
  ...named('VM', 'Allocate Audit Backup Clone Console Migrate PowerMgmt Snapshot Snapshot.Rollback'),
  ...named('VM.Config', 'CDROM CPU Cloudinit Disk HWType Memory Network Options'),
  'Group.Allocate',
  'Permissions.Modify',
  'User.Modify',
];

export const PRIVILEGES: Record<Major, string[]> = {
  8: [...COMMON, 'VM.Monitor'].sort(),
  9: [
    ...COMMON,
    ...named('VM.GuestAgent', 'Audit FileRead FileSystemMgmt FileWrite Unrestricted'),
    'VM.Replicate',
  ].sort(),
};

/** Which privileges each built-in role has. */
const BUILT_IN: Record<string, RegExp> = {
  Administrator: /./,
  NoAccess: /^$/,
  PVEAdmin: /^(?!Sys\.(Modify|AccessNetwork|PowerMgmt|Incoming)|Realm\.Allocate$|Permissions|Mapping\.Modify)/,
  PVEAuditor: /\.Audit$/,
  PVEDatastoreAdmin: /^Datastore/,
  PVEDatastoreUser: /^Datastore\.(AllocateSpace|Audit)/,
  PVEMappingAdmin: /^Mapping/,
  PVEMappingUser: /^Mapping\.(Audit|Use)/,
  PVEPoolAdmin: /^Pool/,
  PVEPoolUser: /^Pool\.Audit/,
  PVESDNAdmin: /^SDN/,
  PVESDNUser: /^SDN\.(Audit|Use)/,
  PVESysAdmin: /^Sys\.(Audit|Console|Syslog)/,
  PVETemplateUser: /^VM\.(Audit|Clone)/,
  PVEUserAdmin: /^(Group|Realm\.AllocateUser|User)/,
  PVEVMAdmin: /^VM/,
  PVEVMUser: /^VM\.(Audit|Backup|Config\.(CDROM|Cloudinit)|Console|PowerMgmt|GuestAgent\.(Audit|File))/,
};

export const BUILT_IN_ROLES = Object.keys(BUILT_IN);

/** Undefined if there is no such role. A privilege that this version does not know drops out, as after an upgrade. */
export function privilegesOfRole(world: World, roleid: string): string[] | undefined {
  const known = PRIVILEGES[world.major];
  if (BUILT_IN_ROLES.includes(roleid)) return known.filter((privilege) => BUILT_IN[roleid]?.test(privilege));
  const stored = world.roles.get(roleid);
  return stored && known.filter((privilege) => stored.includes(privilege));
}
