import type { Vars } from '../common/values.ts';

export interface ReleasedPlaybook {
  name: string;
  /** The first half of the SHA-256 of its text. */
  digest: string;
  /** The digests of the files that it reads, by their paths from it. */
  reads?: Record<string, string>;
  /** What it took for variables that were unset, where the shipped roles now have another default. */
  unset?: Vars;
}

const RANCHER = 'f673c45fd487bb48b7ca786e4612d95d';
const NETWORK = { 'openstack/network.yaml': '53116d39685884a5f4ffba09e2aca61f' };

/** The playbooks that `ichor init` copied into projects in release 0.1.0. */
export const RELEASED_PLAYBOOKS: readonly ReleasedPlaybook[] = [
  {
    name: 'site',
    digest: '6d230106702f2d78d3364e8b97413778',
    unset: { vm_data_disk: null, talos_extensions: [], proxmox_node: null },
  },
  { name: 'restore', digest: 'ef10aac4a5c8dc21f2bcdce9a8d4e0f4' },
  { name: 'k3s', digest: '7f82b5f40a59691ac5d0245d1124e282' },
  { name: 'rancher', digest: RANCHER },
  { name: 'cloudstack-rancher', digest: '65f44d53f0e2e40d29cdb794067bccce', reads: { 'rancher.yaml': RANCHER } },
  { name: 'openstack-k3s', digest: '040a498f0bcbe0cfca5c85b062df1036', reads: NETWORK },
  {
    name: 'openstack-talos',
    digest: '4b89194f9b70d1adc1c826fb95b4a86d',
    reads: { ...NETWORK, 'openstack/bastion-user-data.j2': '924a27ebbca4df8e8008f6a7f125d5a5' },
  },
];
