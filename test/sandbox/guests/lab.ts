// The guests and the Factory without a hypervisor, driven through the control API.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { Core } from '../../../lib/sandbox/core/index.ts';
import { startFactory } from '../../../lib/sandbox/factory/index.ts';
import { startGuests } from '../../../lib/sandbox/guests/index.ts';
import { scratch } from '../../support/ichor.ts';

export const PLAIN = '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba';
export const WITH_AGENT = '88d1f7a5c4f1d3aba7df787c448c1d3d008ed29cfb34af53fa0df4336a56040b';
export const EXTENSIONS = ['iscsi-tools', 'qemu-guest-agent', 'util-linux-tools'];

export const medium = (more = {}) => ({ os: 'talos', form: 'iso', version: 'v1.12.1', schematic: WITH_AGENT, ...more });

/** A VM as site.yaml makes it: an OS disk, a data disk and the ISO. */
export const vm = (name, more = {}) => ({
  name,
  agentPort: true,
  drives: [
    { slot: 'scsi0' },
    { slot: 'scsi1', sizeBytes: 64 * 2 ** 30 },
    { slot: 'ide2', cdrom: true, medium: medium() },
  ],
  bootOrder: ['scsi0', 'ide2'],
  ...more,
});

export async function until(what, look) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(25)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

export async function startLab(directory = scratch()) {
  const core = new Core(directory, 'instant');
  const factory = await startFactory(core);
  const guests = await startGuests(core);
  const url = await core.serveControl();
  writeFileSync(join(directory, 'sandbox.json'), JSON.stringify({ control: url }));
  const schematic = {
    customization: { systemExtensions: { officialExtensions: EXTENSIONS.map((name) => `siderolabs/${name}`) } },
  };
  await request(`${factory}/schematics`, { method: 'POST', body: JSON.stringify(schematic), reset: true });

  async function control(path, body) {
    // No connection is kept, since a restarted lab takes the same port.
    const response = await request(url + path, {
      method: body ? 'POST' : 'GET',
      body: JSON.stringify(body),
      reset: true,
    });
    const reply = await response.body.json();
    assert.equal(response.statusCode, 200, reply?.error);
    return reply;
  }
  const guest = async (name) => (await control('/guests')).find((each) => each.name === name);
  /** Waits until the guest has these fields, and gives it. */
  const reaches = (name, fields) =>
    until(`${name} to reach ${JSON.stringify(fields)}`, async () => {
      const found = await guest(name);
      return found && Object.entries(fields).every(([key, value]) => found[key] === value) && found;
    });
  return {
    ...{ directory, factory, guests, control, guest, reaches },
    proxy: core.announced.description.guest_proxy,
    env: core.announced.env,
    history: () => control('/guests/history'),
    requests: () =>
      readFileSync(join(directory, 'requests.jsonl'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    /** Powers a machine on, and gives its address once it is in the given phase. */
    async boot(hardware, phase = 'maintenance') {
      await control('/guests/power-on', hardware);
      return (await reaches(hardware.name, { phase })).addresses[0];
    },
    close: () => core.close(),
  };
}
