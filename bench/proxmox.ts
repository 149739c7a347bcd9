import { fleet, prepare } from './fleet.ts';
import { PEAK_MEMORY, race, row, seconds } from './measure.ts';

/** The fewest seconds that Ansible takes with any of these numbers of forks, and that number. */
async function bestForks(choices, run) {
  const times = await race(1, Object.fromEntries(choices.map((forks) => [forks, () => run(forks)])));
  return Object.entries(times).toSorted(([, a], [, b]) => a - b)[0];
}

export async function rerun(sandbox) {
  const [forks] = await bestForks([2, 4, 8], (await prepare(sandbox, fleet(sandbox, 12))).ansibleRerun);
  const sizes = [
    { count: 3, goal: 15, ansibleRounds: 5 },
    { count: 30, goal: 40, ansibleRounds: 3 },
    { count: 300, goal: 50, ansibleRounds: 1 },
  ];
  for (const { count, goal, ansibleRounds } of sizes) {
    const vms = await prepare(sandbox, fleet(sandbox, count));
    const { ichor, bare } = await race(9, { ichor: vms.rerun, bare: vms.bare });
    const { ansible } = await race(ansibleRounds, { ansible: () => vms.ansibleRerun(forks) });
    const work = `Re-run, ${count} VMs`;
    const ours = `ichor ${seconds(ichor)}`;
    row(`${work}, against Ansible`, `${ours}; ${forks} forks ${seconds(ansible)}`, ansible / ichor, { atLeast: goal });
    row(`${work}, against the bare script`, `${ours}; bare ${seconds(bare)}`, ichor / bare, { atMost: 2 });
    row(`${work}, requests`, '', (await vms.rerun()).requests, { atMost: 2 * count + 12, unit: '' });
  }
}

export async function create(sandbox) {
  await prepare(sandbox, fleet(sandbox, 3));
  let firstId = 5000;
  const fresh = () => {
    firstId += 100;
    return fleet(sandbox, 30, firstId);
  };
  const { ichor } = await race(3, { ichor: () => fresh().create() });
  const timeouts = (await sandbox.control('/proxmox/tasks')).filter(({ exitstatus }) => /got timeout/.test(exitstatus));
  const [forks, ansible] = await bestForks([5, 10, 30], (forks) => fresh().ansibleCreate(forks));
  const measured = `ichor ${seconds(ichor)}; ${forks} forks ${seconds(ansible)}`;
  row('Creating 30 VMs, against Ansible', measured, ansible / ichor, { atLeast: 5 });
  row('Creating 30 VMs, lock timeouts', '', timeouts.length, { atMost: 0, unit: '' });
}

export async function scale(sandbox) {
  const [few, many] = [await prepare(sandbox, fleet(sandbox, 50)), await prepare(sandbox, fleet(sandbox, 500))];
  const times = await race(5, { few: few.rerun, many: many.rerun });
  const measured = `${seconds(times.many)}; ${seconds(times.few)}`;
  row('Re-run, 500 hosts against 50', measured, times.many / times.few, { atMost: 12 });
  const { stderr } = await many.rerun(PEAK_MEMORY);
  row('Re-run, 500 hosts, peak memory', '', Math.ceil(Number(stderr) / 1e6), { atMost: 250, unit: ' MB' });
}
