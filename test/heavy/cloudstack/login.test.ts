import assert from 'node:assert/strict';
import { test } from 'node:test';
import { instance, keypair, startLab } from '../../cloudstack/lab.ts';
import { thisFile } from '../../support/cleanup.ts';
import { ichor, scratch } from '../../support/ichor.ts';

const lab = await startLab(thisFile);
const { url, api_key: key, secret_key: secret, ca_file: ca, fingerprint } = lab.sandbox.info.cloudstack;
const INI = `[cloudstack]\nendpoint = ${url}\nkey = ${key}\nsecret = ${secret}\nverify = ${ca}\n`;
const CS = { CLOUDSTACK_ENDPOINT: url, CLOUDSTACK_KEY: key, CLOUDSTACK_SECRET: secret, CLOUDSTACK_VERIFY: ca };
const TERRAFORM = { CLOUDSTACK_API_URL: url, CLOUDSTACK_API_KEY: key, CLOUDSTACK_SECRET_KEY: secret };

/** Gives `ok`, or the error. The project's folder is also the home folder. */
async function logIn({ files, env, vars, task = keypair() }) {
  const cwd = scratch({
    ...files,
    'play.yaml': [{ hosts: 'localhost', vars: { cluster_name: 'lab', ...vars }, tasks: [task] }],
  });
  const run = await ichor(['run', 'play.yaml', '--check', '--json', '-vvv'], { cwd, env: { HOME: cwd, ...env } });
  assert.ok(!run.output.includes(secret) && !run.output.includes(key));
  return run.code === 0 ? 'ok' : (run.errors[0] ?? run.output);
}

const ini = (text) => ({ files: { 'cloudstack.ini': text } });
const pinned = { cloudstack_fingerprint: fingerprint };

const CASES = {
  "cs's environment, which outranks the file": [{ env: CS, ...ini('nonsense') }, /^ok$/],
  "Terraform's environment": [{ env: TERRAFORM, vars: pinned }, /^ok$/],
  'the families, which are never mixed': [
    { env: { ...TERRAFORM, CLOUDSTACK_KEY: 'of-another-account' }, vars: pinned },
    /^ok$/,
  ],
  'the file in the home folder, under the nearer one': [
    { files: { '.cloudstack.ini': INI.replace(secret, 'old'), 'cloudstack.ini': `[cloudstack]\nsecret: ${secret}` } },
    /^ok$/,
  ],
  "a profile in Terraform's words": [
    {
      files: { 'my.ini': `[eu.west]\nurl = ${new URL(url).origin}\napikey = "${key}"\nsecretkey = ${secret} ; mine` },
      env: { CLOUDSTACK_CONFIG: 'my.ini', CLOUDSTACK_REGION: 'eu.west' },
      vars: pinned,
    },
    /^ok$/,
  ],
  'a file as Notepad saves it': [ini(Buffer.from(`\ufeff${INI.replaceAll('\n', '\r\n')}`, 'utf16le')), /^ok$/],
  "the environment's zone": [{ env: { ...CS, CLOUDSTACK_ZONE: 'zone-1' }, task: instance({ zone: null }) }, /^ok$/],
  "the environment's project": [{ env: { ...CS, CLOUDSTACK_PROJECT: 'lap' } }, /no project "lap".*did you mean lab/],
  'no check of the certificate': [{ env: TERRAFORM, vars: { cloudstack_insecure: true } }, /^ok$/],
  nothing: [{}, /address of CloudStack is not set/],
  'a missing profile': [{ ...ini(INI), vars: { cloudstack_profile: 'eu' } }, /no section \[eu\].*one of: cloudstack/],
  'a key on a line of its own': [ini(INI.replace('secret = ', 'secret =\n')), /line 5 of .*cloudstack.ini/],
  'a wrong secret': [ini(INI.replace(secret, 'wrong')), /\(401\) Check the keys in \[cloudstack\] in .*clock/],
  'a wrong path': [ini(INI.replace('/client/api', '/api')), /answered 404.*\/client\/api/],
  'an unknown certificate': [{ env: TERRAFORM }, new RegExp(`cloudstack_fingerprint: "${fingerprint}"`)],
  'keys that are for another host': [
    { env: CS, vars: { cloudstack_url: url.replace('127.0.0.1', 'localhost') } },
    /keys in the environment are for 127.0.0.1/,
  ],
};

for (const [name, [setup, expected]] of Object.entries(CASES)) {
  test(`logging in with ${name}`, async () => assert.match(await logIn(setup), expected));
}

test('a clock that is far out is named as the cause', async () => {
  await lab.settings({ clockAheadSeconds: 3600 });
  assert.match(await logIn({ env: CS }), /clock is 60 minutes behind/);
});
