import { scratch } from '../test/support/ichor.ts';
import { ichor, race, row, seconds, timed } from './measure.ts';

const READS = {
  count: "{{ groups['all'] | length }}",
  first: "{{ hostvars[groups['nodes'][0]].rack }}",
  peers: '{{ ansible_play_hosts | length }}',
};

function runOf(count) {
  const hosts = Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`node-${index}`, { rack: index % 10 }]),
  );
  const play = { hosts: 'nodes', gather_facts: false, tasks: [{ set_fact: READS }, { debug: { msg: READS } }] };
  const cwd = scratch({ 'hosts.yaml': { nodes: { hosts } }, 'play.yaml': [play] });
  return () => timed(ichor('run', 'play.yaml', '-i', 'hosts.yaml'), { cwd });
}

export async function hosts() {
  const { few, many } = await race(5, { few: runOf(500), many: runOf(5000) });
  row('Every host reads the inventory, 5,000 hosts against 500', `${seconds(many)}; ${seconds(few)}`, many / few, {
    atMost: 12,
  });
}
