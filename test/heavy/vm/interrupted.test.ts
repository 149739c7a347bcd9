import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BOOTABLE, disk, KEY, startLab } from '../../vm/lab.ts';

/** Strikes the run's nth write, and gives false if it has none. `hold` kills the run there; `drop` loses the reply. */
async function strike(lab, vms, flags, { nth, when, action }) {
  const fault = await lab.sandbox.fault({ service: 'proxmox', write: true, nth, when, action });
  const { child, done } = lab.start(vms, flags);
  if (action === 'hold') {
    const hit = fault.hit().catch(() => {});
    await Promise.race([hit, done]);
    child.kill('SIGKILL');
  }
  await done;
  const struck = (await fault.struck()).length > 0;
  await fault.remove();
  return struck;
}

/** A kill before a write leaves what a kill after the write before it left, so those after cover both. */
const STRIKES = [
  { when: 'after', action: 'hold' },
  { when: 'after', action: 'drop' },
];

async function atEveryWrite(t, scenario) {
  for (const manner of STRIKES) {
    let nth = 1;
    while (await scenario({ ...manner, nth })) nth += 1;
    assert.ok(nth > 2, 'the scenario has too few writes to prove anything');
    t.diagnostic(`${manner.action}: ${nth - 1} writes`);
  }
}

async function clear(lab) {
  for (const vmid of (await lab.ids()).reverse()) {
    await lab.vm('POST', vmid, '/status/stop');
    await lab.vm('DELETE', vmid, '');
  }
}

test('a template and a clone without ids are finished after any write, once each and without adoption', async (t) => {
  const lab = await startLab(t);
  const image = await lab.cloudImage();
  lab.before = [{ 'ensure-template': { name: 'ubuntu', storage: 'local-lvm', ...image } }];
  const disks = { scsi0: { size: 20 }, scsi1: disk(1) };
  const vms = { one: { clone: 'ubuntu', memory: 1024, disks, cloud_init: { ssh_keys: KEY } } };
  const { macs } = (await lab.run(vms)).host.one.result;

  await atEveryWrite(t, async (fault) => {
    await clear(lab);
    const struck = await strike(lab, vms, [], fault);
    const { result } = (await lab.run(vms)).host.one;
    const config = await lab.config(result.vmid);
    const state = [
      (await lab.ids()).length,
      (await lab.volumes()).length,
      result.macs,
      result.status,
      config.description,
    ];
    assert.deepEqual(state, [2, 5, macs, 'running', undefined], JSON.stringify(fault));
    return struck;
  });
});

test('an update with a restart is finished after any write, with no second disk', async (t) => {
  const lab = await startLab(t);
  const scsi0 = await lab.bootDisk();
  const vms = { one: { vmid: 100, memory: 4096, disks: { scsi0: { size: 30, ssd: true }, scsi1: disk(1) } } };
  await atEveryWrite(t, async (fault) => {
    await clear(lab);
    await lab.run({ one: { ...BOOTABLE, vmid: 100, disks: { scsi0 } } });
    const struck = await strike(lab, vms, ['--allow', 'restart'], fault);
    await lab.run(vms, ['--allow', 'restart']);
    const { memory, scsi0: drive } = await lab.config(100);
    assert.deepEqual(
      [Number(memory), drive, (await lab.volumes()).length, await lab.status(100), await lab.pending(100)],
      [4096, 'local-lvm:vm-100-disk-0,size=30G,ssd=1', 2, 'running', []],
      JSON.stringify(fault),
    );
    return struck;
  });
});

test('a create or a clone that is still running is waited for, though it has no name yet', async (t) => {
  const lab = await startLab(t);
  await lab.byHand(9000, { name: 'golden', scsi0: 'local-lvm:1', protection: 1, tags: 'ichor-other' });
  await lab.vm('POST', 9000, '/template');
  await lab.sandbox.control('/timing', { vmCreate: 4000, diskCopy: 4000 });
  for (const [name, vm] of Object.entries({ made: { disks: { scsi0: disk(1) } }, cloned: { clone: 'golden' } })) {
    const before = await lab.ids();
    await strike(lab, { [name]: vm }, [], { nth: 1, when: 'after', action: 'hold' });
    assert.ok((await lab.guests()).some(({ lock }) => lock));
    const { vmid } = (await lab.run({ [name]: vm })).host[name].result;
    const { tags, protection } = await lab.config(vmid);
    assert.deepEqual([(await lab.ids()).length, tags, protection], [before.length + 1, 'ichor-lab', undefined]);
  }
});

test('a clone that ends between two reads of the next run is not made again', async (t) => {
  const lab = await startLab(t);
  await lab.byHand(9000, { name: 'golden', scsi0: 'local-lvm:1' });
  await lab.vm('POST', 9000, '/template');
  await lab.sandbox.control('/timing', { diskCopy: 10_000 });
  const vms = { one: { clone: 'golden' } };
  await strike(lab, vms, [], { nth: 1, when: 'after', action: 'hold' });

  const staleList = await lab.sandbox.fault({ method: 'GET', path: /\/qemu$/, nth: 2, when: 'after', action: 'hold' });
  const run = lab.run(vms);
  await staleList.hit();
  await lab.sandbox.control('/proxmox/settle', {});
  await staleList.remove({ proceed: true });
  await run;
  assert.deepEqual(await lab.ids(), [100, 9000]);
});

test('a token that sees only a pool waits for the VM that is yet to join it', async (t) => {
  const lab = await startLab(t);
  const grant = (path, more) => lab.api('PUT', '/access/acl', { path, users: 'guide@pve', roles: 'Guide', ...more });
  await lab.api('POST', '/pools', { poolid: 'k8s' });
  await grant('/', { delete: 1 });
  await grant('/pool/k8s');
  await lab.sandbox.control('/timing', { vmCreate: 8000 });
  const vms = { one: { pool: 'k8s', state: 'stopped' } };
  await strike(lab, vms, [], { nth: 1, when: 'after', action: 'hold' });
  await lab.run(vms);
  assert.deepEqual(await lab.ids(), [100]);
});

test('a half-made clone is destroyed, and a lock that nothing holds is explained', async (t) => {
  const lab = await startLab(t);
  await lab.byHand(9000, { name: 'golden', scsi0: 'local-lvm:1', protection: 1 });
  await lab.vm('POST', 9000, '/template');
  const vms = { one: { vmid: 100, clone: 'golden' } };
  await strike(lab, vms, [], { nth: 1, when: 'after', action: 'hold' });
  await lab.run(vms, ['--allow', 'destroy'], { command: 'destroy' });
  assert.deepEqual(await lab.ids(), [9000]);

  await lab.byHand(100, { name: 'one' });
  await lab.set(100, { lock: 'clone' });
  await lab.assertRefused({ one: [vms.one, /locked \(clone\), but no task.*qm unlock 100/] });
});

test("someone else's edit between our read and our write is kept", async (t) => {
  const lab = await startLab(t);
  const vm = (bridge) => ({ one: { vmid: 100, state: 'stopped', networks: { net0: { bridge } } } });
  const { macs } = (await lab.run(vm('vmbr0'))).host.one.result;
  const fault = await lab.sandbox.fault({ write: true, when: 'before', action: 'hold' });
  const run = lab.run(vm('vmbr1'));
  await fault.hit();
  await lab.set(100, { net0: `virtio=${macs.net0},bridge=vmbr0,tag=7` });
  await fault.remove({ proceed: true });
  await run;
  assert.equal((await lab.config(100)).net0, `virtio=${macs.net0},bridge=vmbr1,tag=7`);
});
