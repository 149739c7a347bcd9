import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectExit, ichor, ROOT, scratch } from '../support/ichor.ts';

const REPO = 'https://charts.example.com';

test('mistakes in parameters are refused before anything runs', async () => {
  const cases = [
    ['ensure-helm-release', { name: '--debug', repo: REPO }, /name.*lower-case letters/],
    ['ensure-helm-release', { name: 'shop' }, /give chart, or repo/],
    ['ensure-helm-release', { name: 'shop', repo: REPO, version: 1.1 }, /version must be text/],
    ['ensure-helm-release', { name: 'shop', repo: REPO, chart: 'stable/shop' }, /bare name/],
    ['ensure-helm-release', { name: 'shop', repo: 'https://me:pw@charts.example.com' }, /must hold no login/],
    ['ensure-helm-release', { name: 'shop', repo: REPO, repo_username: 'me' }, /go together/],
    ['ensure-manifest', { namespace: 'shop' }, /give definition, src or template/],
    ['bootstrap-rancher', { url: 'rancher.example.com' }, /must be like https:/],
    ['bootstrap-rancher', { url: 'https://rancher.example.com/v3' }, /no path/],
    ['bootstrap-rancher', { url: 'https://rancher.example.com', address: '192.0.2.1:443' }, /without a port/],
    ['bootstrap-rancher', { url: 'https://rancher.example.com', admin_password: 'short' }, /at least 12/],
  ];
  const cwd = scratch({
    'play.yaml': [{ hosts: 'localhost', tasks: cases.map(([name, params]) => ({ [name]: params })) }],
  });
  const { output } = expectExit(await ichor(['validate', 'play.yaml'], { cwd }), 1);
  const messages = output.split('\n').filter((line) => line.startsWith('error:'));
  assert.equal(messages.length, cases.length, output);
  for (const [index, [, , pattern]] of cases.entries()) assert.match(messages[index], pattern);
});

test('while there is no cluster, a dry run of rancher.yaml defers all but the check of its settings', async () => {
  const check = (...flags) =>
    ichor(['run', 'rancher.yaml', '--check', '--json', '--secrets-dir', scratch(), ...flags], { cwd: ROOT });
  const [settings, ...rest] = expectExit(await check(), 0).tasks;
  assert.deepEqual([settings.status, new Set(rest.map(({ status }) => status))], ['ok', new Set(['deferred'])]);
  assert.match(
    expectExit(await check('-e', 'rancher_tls_source=letsEncrypt'), 2).errors[0],
    /rancher_letsencrypt_email/,
  );
});
