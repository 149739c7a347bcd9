import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { isFactVariable, isLeftToAnsible } from '../../../lib/engine/model/fact-names.ts';
import { byAnsible, byIchor } from '../../support/ansible.ts';
import { bootDebian, NEEDS_ROOT } from '../../support/debian-root.ts';
import { scratch } from '../../support/ichor.ts';

/** A network like a Proxmox host's, inside the throwaway Debian alone. */
const PREPARE = `ip link add eno1 type veth peer name far-end; ip link add vmbr0 type bridge; ip link set eno1 master vmbr0
for link in far-end eno1 vmbr0; do ip link set $link up; done
ip address add 192.0.2.10/24 brd + dev vmbr0; ip address add 192.0.2.11/24 dev vmbr0; ip address add 2001:db8::10/64 dev vmbr0 nodad
ip route add default via 192.0.2.1; ip -6 route add default via 2001:db8::1
printf 'search example.com\\nnameserver 127.0.0.1\\noptions ndots:2 rotate\\n' > /etc/resolv.conf
mkdir -p /etc/ansible/facts.d; cd /etc/ansible/facts.d; printf '[site]\\nRack = 4\\n' > a.fact; printf '#!/bin/sh\\necho {\\\\"n\\\\": 1}' > b.fact; chmod +x b.fact
ln -sf /usr/share/zoneinfo/Asia/Kolkata /etc/localtime; sleep 2`;

const RELEASES = {
  ubuntu: {
    NAME: 'Ubuntu',
    VERSION_ID: '24.04',
    VERSION: '24.04.1 LTS (Noble Numbat)',
    VERSION_CODENAME: 'noble',
    ID_LIKE: 'debian',
  },
  raspbian: {
    NAME: 'Raspbian GNU/Linux',
    PRETTY_NAME: 'Raspbian GNU/Linux 12 (bookworm)',
    VERSION_ID: '12',
    VERSION_CODENAME: 'bookworm',
  },
  rocky: {
    NAME: 'Rocky Linux',
    VERSION_ID: '9.4',
    VERSION: '9.4 (Blue Onyx)',
    'redhat-release': 'Rocky Linux release 9.4 (Blue Onyx)',
  },
  almalinux: {
    NAME: 'AlmaLinux',
    VERSION_ID: '9.4',
    VERSION: '9.4 (Seafoam Ocelot)',
    'redhat-release': 'AlmaLinux release 9.4 (Seafoam Ocelot)',
  },
  rhel: {
    NAME: 'Red Hat Enterprise Linux',
    VERSION_ID: '9.4',
    VERSION: '9.4 (Plow)',
    'redhat-release': 'Red Hat Enterprise Linux release 9.4 (Plow)',
  },
  centos: {
    NAME: 'CentOS Stream',
    VERSION_ID: '9',
    VERSION: '9',
    'redhat-release': 'CentOS Stream release 9',
    'centos-release': 'CentOS Stream release 9',
  },
  fedora: {
    NAME: 'Fedora Linux',
    VERSION_ID: '41',
    VERSION: '41 (Server Edition)',
    VERSION_CODENAME: '',
    'redhat-release': 'Fedora release 41 (Forty One)',
  },
  alpine: { NAME: 'Alpine Linux', VERSION_ID: '3.20.3', 'alpine-release': '3.20.3' },
  'opensuse-leap': { NAME: 'openSUSE Leap', VERSION_ID: '15.6', VERSION: '15.6', ID_LIKE: 'suse opensuse' },
};

function disguise([id, fields]) {
  const [files, own] = [true, false].map((isFile) =>
    Object.entries(fields).filter(([name]) => name.endsWith('-release') === isFile),
  );
  const lines = [`ID=${id}`, ...own.map(([name, value]) => `${name}="${value}"`)];
  const others = files.map(([name, text]) => `echo '${text}' > ${name}`);
  return [
    `cd /etc; rm -f *-release debian_version /usr/lib/os-release`,
    `echo '${lines.join('\n')}' > os-release`,
    ...others,
  ].join('\n');
}

/** What differs from one moment or login to the next, and details of interfaces that only ethtool and sysfs tell. */
const PASSING = /^(memfree_mb|memory_mb|loadavg|uptime_seconds|env|date_time|_ansible\w+|distribution_file_\w+)$/;
const OF_LINKS = ['speed', 'id', 'stp', 'features', 'timestamping', 'hw_timestamp_filters', 'module', 'pciid'];

describe('in a throwaway Debian', { skip: NEEDS_ROOT }, () => {
  async function byBoth(t, tasks, first = []) {
    const { vars } = await bootDebian(t);
    const play = (more) =>
      scratch({
        'hosts.yaml': { all: { hosts: { box: vars } } },
        'playbook.yaml': [{ hosts: 'box', gather_facts: false, tasks: more }],
      });
    assert.equal((await byIchor(play(first), ['-i', 'hosts.yaml'])).exit, 0);
    const messages = [];
    for (const tool of [byAnsible, byIchor])
      messages.push((await tool(play(tasks), ['-i', 'hosts.yaml'])).messages.box);
    return messages;
  }

  test('each fact is what Ansible gathers, or is known to be left to it', async (t) => {
    const [[theirs], [ours]] = await byBoth(
      t,
      [{ setup: {} }, { debug: { msg: '{{ ansible_facts }}' } }],
      [{ shell: PREPARE }],
    );
    for (const name of theirs.interfaces) for (const field of OF_LINKS) delete theirs[name.replace('-', '_')][field];
    for (const facts of [theirs, ours])
      for (const list of ['interfaces', 'all_ipv4_addresses', 'all_ipv6_addresses']) facts[list].sort();
    const compared = Object.keys(theirs).filter(
      (name) => !PASSING.test(name) && (name in ours || !isLeftToAnsible(name)),
    );
    const of = (facts) => Object.fromEntries(compared.map((name) => [name, facts[name]]));
    assert.deepEqual(of(ours), of(theirs));
    assert.equal(ours.default_ipv4.address, '192.0.2.10');
    assert.deepEqual(compared.filter((name) => !isFactVariable(`ansible_${name.replace('ansible_', '')}`)).sort(), [
      'far_end',
      'gather_subset',
      'module_setup',
    ]);

    for (const name of ['HOME', 'USER', 'PATH']) assert.equal(ours.env[name], theirs.env[name]);
    assert.deepEqual(
      Object.keys(ours.date_time).sort(),
      Object.keys(theirs.date_time)
        .filter((name) => name !== 'tz_dst')
        .sort(),
    );
    for (const name of ['tz', 'tz_offset']) assert.equal(ours.date_time[name], theirs.date_time[name]);
    const shape = (time) =>
      Object.keys(ours.date_time).map((name) => (name === 'weekday' ? '' : time[name].replace(/\d/g, '0')));
    assert.deepEqual(shape(ours.date_time), shape(theirs.date_time));
  });

  test('other distributions are named as Ansible names them', async (t) => {
    const names = [
      'distribution',
      'os_family',
      'distribution_version',
      'distribution_major_version',
      'distribution_release',
    ];
    const show = { debug: { msg: names.map((name) => `{{ ansible_facts.${name} }}`) } };
    const tasks = Object.entries(RELEASES).flatMap((release) => [
      { raw: disguise(release) },
      { setup: { gather_subset: '!all' } },
      show,
    ]);
    const [theirs, ours] = await byBoth(t, tasks);
    assert.equal(ours.length, Object.keys(RELEASES).length);
    assert.deepEqual(ours, theirs);
  });
});
