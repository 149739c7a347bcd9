import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import * as z from 'zod';
import { type Core, fingerprintOf, makeCertificate } from '../core/index.ts';
import type { Guests } from '../types.ts';
import { ACCOUNT, PROJECTS } from './catalogue.ts';
import { addGroup, groupNamed } from './groups.ts';
import { expunge, guestId, update } from './machine.ts';
import { API_PATH, answer, type Keys } from './server.ts';
import { settingsSchema, World } from './world.ts';

function makeKeys(): Keys {
  return { apiKey: randomBytes(64).toString('base64url'), secretKey: randomBytes(64).toString('base64url') };
}

function prepare(world: World): void {
  for (const account of [ACCOUNT, ...PROJECTS.map(({ projectaccountname }) => projectaccountname)]) {
    if (!groupNamed(world, account, 'default')) addGroup(world, account, 'default', 'Default Security Group');
  }
  // Jobs do not outlive the server.
  for (const instance of world.instances.values().filter(({ state }) => /^(Starting|Stopping)$/.test(state))) {
    world.guests.powerOff(guestId(instance));
    update(world, instance, { state: 'Stopped' });
  }
  world.guests.onPowerOff((id) => {
    const instance = world.instances.values().find((each) => guestId(each) === id);
    if (instance?.state === 'Running') update(world, instance, { state: 'Stopped' });
  });
}

function serveControl({ control }: Core, world: World): void {
  control.post('/cloudstack/settings', settingsSchema, (settings) => {
    world.settings = settings;
  });
  control.post('/cloudstack/expunge', z.object({}), () => {
    for (const instance of world.instances.values()) if (instance.state === 'Destroyed') expunge(world, instance);
  });
  control.get('/cloudstack/instances', () => world.instances.values());
}

/** A CloudStack 4.18, as one user without admin rights sees it. */
export async function startCloudStack(core: Core, guests: Guests): Promise<void> {
  const slice = core.state.slice('cloudstack', 1);
  const keys = await slice.once('keys', makeKeys);
  const identity = await slice.once('identity', () =>
    makeCertificate({ subject: 'CN=CloudStack, O=ichor sandbox', authority: true, names: ['127.0.0.1', 'localhost'] }),
  );
  const world = new World(core, slice, guests);
  prepare(world);
  serveControl(core, world);

  const server = createServer(identity, (request, response) => {
    answer(world, keys, request, response).catch(() => response.destroy());
  });
  const url = `https://127.0.0.1:${await core.listen('cloudstack', server)}${API_PATH}`;
  const fingerprint = fingerprintOf(identity.cert);
  const caFile = join(core.directory, 'cloudstack-ca.pem');
  writeFileSync(caFile, identity.cert);
  core.announce({
    description: {
      cloudstack: { url, api_key: keys.apiKey, secret_key: keys.secretKey, fingerprint, ca_file: caFile },
    },
    overrides: {
      cloudstack_url: url,
      cloudstack_api_key: keys.apiKey,
      cloudstack_secret_key: keys.secretKey,
      cloudstack_fingerprint: fingerprint,
      cloudstack_profile: null,
      cloudstack_ca_file: null,
      cloudstack_insecure: null,
    },
  });
}
