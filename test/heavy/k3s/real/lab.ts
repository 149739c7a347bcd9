// Real programs around stand-ins for k3s, RKE2 and systemctl.

import { execFile, execFileSync, spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { makeCertificate } from '../../../../lib/sandbox/core/certificates.ts';
import { atEnd } from '../../../support/cleanup.ts';
import { scratch, writeFiles } from '../../../support/ichor.ts';
import { programOnPath } from '../../../support/programs.ts';
import { eventually } from '../../../support/sandbox.ts';
import { freePort, startSshd } from '../../../support/sshd.ts';

const script = (name) => readFileSync(new URL(name, import.meta.url), 'utf8');

function writePrograms(folder, programs) {
  writeFiles(folder, programs);
  for (const name of Object.keys(programs)) chmodSync(join(folder, name), 0o755);
}

/** A real etcd and kube-apiserver that take a client certificate. `folder` is what the stand-ins know as the cluster. */
export async function startApiServer(t) {
  const ca = await makeCertificate({ subject: 'CN=ca', authority: true });
  const server = await makeCertificate({ subject: 'CN=kube-apiserver', names: ['127.0.0.1'], issuer: ca });
  const admin = await makeCertificate({ subject: 'CN=admin, O=system:masters', issuer: ca });
  const [port, clientPort, peerPort] = await Promise.all([freePort(), freePort(), freePort()]);
  const [url, etcd] = [`https://127.0.0.1:${port}`, `http://127.0.0.1:${clientPort}`];
  const folder = scratch({
    'ca.crt': ca.cert,
    'server.crt': server.cert,
    'server.key': server.key,
    'sa.key': generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' }),
    kubeconfig: {
      clusters: [{ name: 'default', cluster: { server: url, 'certificate-authority-data': btoa(ca.cert) } }],
      users: [
        { name: 'default', user: { 'client-certificate-data': btoa(admin.cert), 'client-key-data': btoa(admin.key) } },
      ],
      contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
      'current-context': 'default',
    },
  });
  symlinkSync(programOnPath('kubectl'), join(folder, 'kubectl'));
  const commands = {
    etcd: `--data-dir=etcd --listen-client-urls=${etcd} --advertise-client-urls=${etcd}
      --listen-peer-urls=http://127.0.0.1:${peerPort}`,
    'kube-apiserver': `--etcd-servers=${etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
      --endpoint-reconciler-type=none --client-ca-file=ca.crt --tls-cert-file=server.crt --tls-private-key-file=server.key
      --service-account-key-file=sa.key --service-account-signing-key-file=sa.key --service-account-issuer=${url}
      --service-cluster-ip-range=127.77.0.0/24`,
  };
  for (const [name, flags] of Object.entries(commands)) {
    const child = spawn(programOnPath(name), flags.split(/\s+/), { cwd: folder, stdio: 'ignore' });
    atEnd(t, () => child.kill('SIGKILL'));
    process.once('exit', () => child.kill('SIGKILL'));
  }
  const kubectl = async (...args) => {
    const flags = ['--kubeconfig', 'kubeconfig', '--cache-dir', 'cache'];
    return (await promisify(execFile)('./kubectl', [...flags, ...args], { cwd: folder })).stdout;
  };
  await eventually(() => kubectl('get', '--raw', '/readyz').catch(() => false), 'kube-apiserver');
  return { folder, port, kubectl };
}

/** A real sshd with a scratch root. All that could act outside that root is a stand-in. */
export async function startHost(t, cluster) {
  const sshd = await startSshd();
  atEnd(t, () => sshd.stop());
  const root = join(sshd.home, "root's$1");
  writeFiles(root, { 'proc/self/mounts': '/dev/sda1 / ext4 rw 0 0\n' });
  symlinkSync(cluster.folder, join(sshd.home, 'cluster'));
  writePrograms(sshd.stubs, {
    systemctl: script('systemctl.sh'),
    journalctl: '#!/bin/sh\ncat "$HOME/systemd/journal"\n',
    umount: '#!/bin/sh\nif [ -e "$HOME/busy" ]; then echo "umount: $1: target is busy" >&2; exit 32; fi\n',
    uname: '#!/bin/sh\ncat "$HOME/machine" 2>/dev/null || echo x86_64\n',
    ip: '#!/bin/sh\nexit 1\n',
  });
  const files = () =>
    readdirSync(root, { recursive: true, withFileTypes: true })
      .filter((entry) => !entry.isDirectory())
      .map((entry) => join(entry.parentPath, entry.name).slice(root.length))
      .filter((path) => !path.startsWith('/proc'))
      .sort();
  return { ...sshd, root, files, read: (path) => readFileSync(root + path, 'utf8') };
}

export const standIn = (name, version) => script('program.sh').replace('@NAME@', name).replace('@VERSION@', version);

/** Lays a release out under `folder` as its publisher does, with the real tar and sha256sum. */
export function publish(folder, name, version, architecture) {
  const cwd = mkdirSync(join(folder, version), { recursive: true }) ?? join(folder, version);
  const images = `${name === 'k3s' ? 'k3s-airgap-images' : 'rke2-images.linux'}-${architecture}.tar.zst`;
  const k3s = architecture === 'amd64' ? 'k3s' : `k3s-${architecture}`;
  const program = name === 'k3s' ? k3s : `rke2.linux-${architecture}.tar.gz`;
  writeFiles(cwd, { [images]: `images of ${version}`, [program]: standIn(name, version) });
  if (name === 'rke2') {
    const unit = (role) => [`lib/systemd/system/rke2-${role}.service`, `ExecStart=/usr/local/bin/rke2 ${role}\n`];
    const content = scratch(Object.fromEntries(['server', 'agent'].map(unit)));
    writePrograms(content, {
      'bin/rke2': standIn(name, version),
      'bin/rke2-uninstall.sh': script('rke2-uninstall.sh'),
    });
    execFileSync('tar', ['-czf', join(cwd, program), '-C', content, 'bin', 'lib']);
  }
  writeFiles(cwd, { [`sha256sum-${architecture}.txt`]: execFileSync('sha256sum', [images, program], { cwd }) });
  return { program: join(cwd, program), images };
}
