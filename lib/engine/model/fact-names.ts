// Which variables are facts, so that reading one can set off their gathering. The names lack their `ansible_`.
import { someLeaf } from '../../common/values.ts';

const anyOf = (words: string): RegExp => new RegExp(`^(?:${words.trim().split(/\s+/).join('|')})$`);

const GATHERED =
  anyOf(String.raw`all_ipv[46]_addresses apparmor architecture (bios|board|chassis|product)_\w+ (proc_)?cmdline
  date_time default_ipv[46] distribution_\w+ dns domain (effective|real)_(user|group)_id env fips fqdn hostname interfaces
  kernel(_version)? loadavg local lsb machine(_id)? (mem|swap)\w+_mb nodename processor_\w+ selinux
  service_mgr ssh_host_key_\w+_public(_keytype)? system(_vendor)? uptime_seconds user_(dir|gecos|gid|id|shell|uid)
  userspace_\w+`);

/** Where ours has not gathered one of these, Ansible's own `setup` is asked. */
const LEFT_TO_ANSIBLE =
  anyOf(String.raw`device_links devices distribution(_major_version|_release|_version)? os_family pkg_mgr
  fibre_channel_wwn flags form_factor hostnqn is_chroot iscsi_iqn
  locally_reachable_ips lvm mounts processor python python_version selinux_python_present system_capabilities\w* systemd
  virtualization_\w+`);

/** Each network interface is a fact of its own name. Only the usual ones can be told from a variable of the user's. */
const INTERFACE = anyOf(
  String.raw`lo (eth|en[opPsx]|end|em|nic|ib|wlan|wl[opx]|vmbr|virbr|br|bond|team|vlan|wg|tun|tap|tailscale|docker|cni|dummy)\d\w*`,
);

export const FACT_PREFIX = 'ansible_';

export const isLeftToAnsible = (name: string): boolean => LEFT_TO_ANSIBLE.test(name);

export function isFactVariable(variable: string): boolean {
  if (!variable.startsWith(FACT_PREFIX)) return false;
  const name = variable.slice(FACT_PREFIX.length);
  return GATHERED.test(name) || isLeftToAnsible(name) || INTERFACE.test(name);
}

export function mentionsFacts(value: unknown): boolean {
  const mentions = (text: string): boolean =>
    (text.match(/\bansible_\w+/g) ?? []).some((name) => name === 'ansible_facts' || isFactVariable(name));
  return someLeaf(value, (leaf) => typeof leaf === 'string' && mentions(leaf));
}
