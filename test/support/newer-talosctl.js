// Stands in for talosctl 1.13 and 1.14 where their source differs from 1.12, which does all the rest.
// Arguments: the version to play, the real talosctl, and the command line.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const [version, real, ...args] = process.argv.slice(2);
const minor = Number(version.split('.')[1]);
const option = (name) => args.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3);
const route = args.filter((word) => /^--(talosconfig|endpoints|nodes)=/.test(word));

function fail(message) {
  console.error(message);
  process.exit(1);
}

const goName = (status) => status.toLowerCase().replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());

function run(...words) {
  const { status, stdout, stderr } = spawnSync(real, words, { encoding: 'utf8' });
  return status === 0 ? stdout : fail(stderr);
}

/** A streaming call whose request is one text, at these nested field numbers. */
async function stream(path, text, ...fields) {
  const [grpc, { default: protobuf }, { parse }] = await Promise.all(
    ['@grpc/grpc-js', 'protobufjs/minimal.js', 'yaml'].map((name) => import(name)),
  );
  const wrap = (inner, field) =>
    protobuf.Writer.create()
      .uint32((field << 3) | 2)
      .bytes(inner)
      .finish();
  const { contexts, context } = parse(readFileSync(option('talosconfig'), 'utf8'));
  const pem = (part) => Buffer.from(atob(contexts[context][part]).replaceAll('ED25519 ', ''));
  const credentials = grpc.credentials.createSsl(pem('ca'), pem('key'), pem('crt'), { checkServerIdentity() {} });
  const client = new grpc.Client(`${option('endpoints')}:50000`, credentials, {
    'grpc.ssl_target_name_override': 'node',
  });
  const same = (bytes) => Buffer.from(bytes);
  const replies = client.makeServerStreamRequest(path, same, same, fields.reduceRight(wrap, Buffer.from(text)));
  await replies
    .toArray()
    .catch((error) => fail(`rpc error: code = ${goName(grpc.status[error.code])} desc = ${error.details}`));
  client.close();
}

/** The client pulls, installs, drains and reboots. A node before 1.13 still does all that itself. */
async function upgrade() {
  const running = JSON.parse(run('version', '--json', ...route)).version.tag;
  if (Number(running.split('.')[1]) < 13) return run(...args.filter((word) => !word.startsWith('--drain')));
  await stream('/machine.ImageService/Pull', option('image'), 3);
  await stream('/machine.LifecycleService/Upgrade', option('image'), 2, 1);
  // The drain begins by asking the endpoint for a kubeconfig. The evictions that follow are not played.
  if (option('drain') !== 'false') run('kubeconfig', '-', ...route);
  return run('reboot', '--wait=false', ...route);
}

const PRUNE_FLAG = '--manifests-no-prune';
const COMMANDS = {
  upgrade,
  'upgrade-k8s': () =>
    `${run(...args.filter((word) => word !== PRUNE_FLAG))}${args.includes('--help') ? PRUNE_FLAG : ''}`,
  'apply-config': () =>
    minor >= 14 && option('mode') === 'reboot' ? fail('invalid argument "reboot" for "-m, --mode" flag') : run(...args),
  gen: () => fail('the stand-in cannot write the documents of the contract v1.14'),
};
process.stdout.write(await COMMANDS[args[0]]());
