import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { connect } from 'node:tls';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { medium, PLAIN, startLab, until, vm } from './lab.ts';

const lab = await startLab();
atEnd(thisFile, () => lab.close());

async function tunnel(target) {
  const [{ statusCode }, socket] = await once(request(lab.proxy, { method: 'CONNECT', path: target }).end(), 'connect');
  return { statusCode, socket };
}
async function statusOf(target) {
  const { statusCode, socket } = await tunnel(target);
  socket.destroy();
  return statusCode;
}

test('a guest boots only from what its hardware really has', async () => {
  const cases = [
    [{ cpuType: 'kvm64' }, /x86-64-v2/],
    [{ memoryMiB: 512 }, /out of memory/],
    [{ preEnrolledKeys: true }, /Secure Boot/],
    [{ bootOrder: ['scsi0', 'net0'] }, /no bootable device/],
    [{ drives: [{ slot: 'scsi0', medium: medium() }] }, /no bootable device/],
  ];
  for (const [index, [hardware, problem]] of cases.entries()) {
    const { id } = await lab.control('/guests/power-on', vm(`bad${index}`, hardware));
    assert.match((await lab.guest(`bad${index}`)).problem, problem);
    assert.equal(await lab.guests.shutDown(id), false);
  }
});

test('the agent needs its extension and its port, and lists more than the address', async () => {
  const address = await lab.boot(vm('agent', { nics: [{ mac: 'BC:24:11:00:00:01' }] }));
  const answer = lab.guests.agentInterfaces('control/agent');
  const own = answer.find((each) => each['hardware-address'] === 'bc:24:11:00:00:01');
  assert.deepEqual(
    own['ip-addresses'].map((each) => each['ip-address']),
    ['fe80::0001', address],
  );
  assert.ok(answer.indexOf(own) > 1);
  await lab.boot(vm('portless', { agentPort: false }));
  await lab.boot(vm('plain', { drives: [{ slot: 'ide2', cdrom: true, medium: medium({ schematic: PLAIN }) }] }));
  for (const name of ['portless', 'plain']) assert.equal(lab.guests.agentInterfaces(`control/${name}`), undefined);
});

test('a lease follows the MAC until it is changed, and needs a link', async () => {
  const nics = [{ mac: 'bc:24:11:00:00:02' }];
  const address = await lab.boot(vm('first', { nics }));
  assert.equal(await lab.guests.shutDown('control/first'), true);
  assert.equal(await lab.boot(vm('second', { nics })), address);
  const changed = await lab.control('/guests/lease', { guest: 'second' });
  assert.deepEqual([await statusOf(`${address}:50000`), await statusOf(`${changed.address}:50000`)], [502, 200]);
  await lab.control('/guests/power-on', vm('second', { nics: [{ ...nics[0], connected: false }] }));
  assert.equal(await statusOf(`${changed.address}:50000`), 502);
});

test('the proxy leads to open ports of guests and to loopback, and a power cut ends a connection', async () => {
  const address = await lab.boot(vm('proxied'));
  for (const closed of [`${address}:22`, '192.0.2.99:50000', 'nonsense', '127.0.0.1:99999']) {
    assert.equal(await statusOf(closed), 502, closed);
  }
  const local = await tunnel(new URL(lab.factory).host);
  local.socket.write('GET /versions HTTP/1.0\r\n\r\n');
  assert.match(await text(local.socket), /"v1.12.1"/);

  const secure = connect({
    socket: (await tunnel(`${address}:50000`)).socket,
    ALPNProtocols: ['h2'],
    rejectUnauthorized: false,
  });
  await once(secure, 'secureConnect');
  assert.equal(secure.getPeerCertificate().subject.CN, 'maintenance-service.talos.dev');
  secure.resume().on('error', () => {});
  lab.guests.powerOff('control/proxied');
  await until('the connection to end', () => secure.destroyed);
});

test('a hung guest comes back with a power cycle, and a dead one does not', async () => {
  const address = await lab.boot(vm('sick'));
  for (const [condition, status, afterwards] of [
    ['hung', 200, 'well'],
    ['dead', 502, 'dead'],
  ]) {
    await lab.control('/guests/condition', { guest: 'sick', condition });
    assert.equal(await statusOf(`${address}:50000`), status);
    assert.equal(await lab.guests.shutDown('control/sick'), false);
    assert.equal((await lab.guest('sick')).agent, false);
    lab.guests.powerOff('control/sick');
    await lab.control('/guests/power-on', vm('sick'));
    assert.equal((await lab.guest('sick')).condition, afterwards);
  }
});

test('500 idle guests have an address each and open no port', async (t) => {
  const crowd = await startLab();
  atEnd(t, () => crowd.close());
  const servers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'TCPServerWrap').length;
  const before = servers();
  const model = await crowd.control('/guests/power-on', vm('model'));
  for (let index = 1; index < 500; index++) {
    const mac = `02:00:00:00${index.toString(16).padStart(4, '0').replace(/../g, ':$&')}`;
    crowd.guests.powerOn({
      ...model,
      id: `${index}`,
      uuid: `${index}`,
      name: `vm${index}`,
      nics: [{ mac, connected: true }],
    });
  }
  await crowd.reaches('vm499', { phase: 'maintenance' });
  assert.equal(new Set((await crowd.control('/guests')).flatMap(({ addresses }) => addresses)).size, 500);
  assert.equal(servers(), before);
});
