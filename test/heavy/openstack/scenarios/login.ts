import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeFiles } from '../../../support/ichor.ts';
import { GROUND, newProject, task } from '../support/project.ts';

export function loginScenarios() {
  test('the login comes from secure.yaml, the environment or an application credential', async (t) => {
    const project = await newProject(t);
    const { auth } = project.cloud;
    const check = (code, env) => project.ichor(code, ['run', 'play.yaml', '--check'], env);
    project.play([GROUND[0]]);
    const { application_credential: credential } = await project.call(
      'identity',
      'POST',
      `/users/${project.userId}/application_credentials`,
      {
        application_credential: { name: 'ci' },
      },
    );
    const byCredential = { auth_url: auth.auth_url.replace('/v3', ''), application_credential_id: credential.id };
    writeFiles(project.folder, {
      'clouds.yaml': {
        clouds: {
          test: { interface: 'PublicURL', auth: { ...auth, password: undefined } },
          app: { auth_type: 'v3applicationcredential', auth: byCredential },
          wrong: { auth: { ...auth, password: 'not-the-password' } },
        },
      },
      'secure.yaml': {
        clouds: {
          test: { auth: { password: auth.password } },
          app: { auth: { application_credential_secret: credential.secret } },
        },
      },
    });
    const fromEnv = Object.fromEntries(Object.entries(auth).map(([key, value]) => [`OS_${key.toUpperCase()}`, value]));
    for (const env of [{}, { OS_CLOUD: 'app' }, { ...fromEnv, OS_CLOUD: '' }]) {
      assert.deepEqual((await check(0, env)).summary, ['create network net']);
    }
    const refused = await check(2, { OS_CLOUD: 'wrong' });
    assert.match(refused.error, /Keystone refused the login of .*401/);
    assert.ok(!refused.output.includes('not-the-password'));
  });

  test('every page of a list is read, and a token that is refused is renewed', async (t) => {
    const project = await newProject(t);
    const names = ['a', 'b', 'c'];
    project.play([
      ...names.flatMap((name) => [task('network', { name }), task('image', { name, file: 'disk.img' })]),
      { prune: {} },
    ]);
    await project.run();
    let spoilt = '';
    project.tap.before = (call) => {
      call.path = call.path.replace('limit=500', 'limit=1');
      spoilt ||= call.headers['x-auth-token'];
      if (call.headers['x-auth-token'] === spoilt) call.headers['x-auth-token'] = `${spoilt.slice(0, -8)}AAAAAAAA`;
    };
    project.play([
      task('network', { name: 'a' }),
      { prune: { tasks: ['openstack.ensure-network', 'openstack.ensure-image'] } },
    ]);
    const { summary, calls } = await project.run(0, '--check');
    assert.deepEqual(
      summary.sort(),
      ['image a', 'image b', 'image c', 'network b', 'network c'].map((one) => `delete ${one}`),
    );
    assert.equal(calls[0].status, 401);
    assert.ok(calls.filter(({ path }) => path.includes('marker=')).length >= 4);
  });
}
