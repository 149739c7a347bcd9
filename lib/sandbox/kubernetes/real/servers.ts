import { type ChildProcess, spawn } from 'node:child_process';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeCertificate } from '../../core/index.ts';
import { Connection } from './connection.ts';
import { findPrograms } from './programs.ts';

const STARTING_MS = 180_000;
const START_ATTEMPTS = 3;
/** etcd takes the names of socket files in this form. Only who may enter the folder can reach it. */
const [CLIENT, PEER] = ['unix://client:0', 'unix://peer:0'];

/** Runs a program until standard input closes, which it does however the sandbox ends. etcd's log survives the kill. */
const LEASH = `exec 3<&0
"$@" </dev/null 3<&- & server=$!
{ read -r _ <&3; kill -9 $server; } & watcher=$!
wait $server
kill $watcher 2>/dev/null`;

const ETCD_FLAGS = [
  '--data-dir=etcd',
  `--listen-client-urls=${CLIENT}`,
  `--advertise-client-urls=${CLIENT}`,
  `--listen-peer-urls=${PEER}`,
  `--initial-advertise-peer-urls=${PEER}`,
  `--initial-cluster=default=${PEER}`,
];

const API_SERVER_FLAGS = [
  `--etcd-servers=${CLIENT}`,
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  '--endpoint-reconciler-type=none',
  '--service-cluster-ip-range=127.77.0.0/22',
  '--tls-cert-file=server.crt',
  '--tls-private-key-file=server.key',
  '--token-auth-file=tokens.csv',
  '--authorization-mode=RBAC',
  '--allow-privileged',
  '--service-account-key-file=accounts.key',
  '--service-account-signing-key-file=accounts.key',
  '--service-account-issuer=https://kubernetes.default.svc',
  // These wait for controllers, or call pods, that do not run here.
  '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection,MutatingAdmissionWebhook,ValidatingAdmissionWebhook',
];

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** One cluster's real etcd and kube-apiserver. What they store stays in the folder. */
export class Servers {
  private children: { child: ChildProcess; ended: Promise<unknown> }[] = [];
  private connection: Connection | undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly folder: string,
    private readonly env: Record<string, string>,
  ) {}

  async start(): Promise<Connection> {
    const { signal } = this.stopping;
    const { etcd, apiServer } = await findPrograms(signal);
    const { ca, token } = await this.writeCredentials();
    // Another process may take the port first, or a killed sandbox's etcd may still hold the data.
    for (let attempt = 0; attempt < START_ATTEMPTS; attempt += 1) {
      const port = await freePort();
      signal.throwIfAborted();
      for (const url of [CLIENT, PEER]) rmSync(join(this.folder, url.replace('unix://', '')), { force: true });
      this.launch('etcd', etcd, ETCD_FLAGS);
      this.launch('kube-apiserver', apiServer, [...API_SERVER_FLAGS, `--secure-port=${port}`]);
      const connection = new Connection(port, ca, token);
      this.connection = connection;
      if (await this.becomesReady(connection)) return connection;
      await this.end();
    }
    throw new Error(`the sandbox's etcd and kube-apiserver did not start: see their logs in ${this.folder}`);
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return this.end();
  }

  private async writeCredentials(): Promise<{ ca: string; token: string }> {
    const { cert, key } = await makeCertificate({ subject: 'CN=kube-apiserver', names: ['127.0.0.1'] });
    const token = randomBytes(16).toString('hex');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const files = {
      'server.crt': cert,
      'server.key': key,
      'accounts.key': privateKey.export({ format: 'pem', type: 'sec1' }),
      'tokens.csv': `${token},admin,1,system:masters\n`,
    };
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    for (const [name, content] of Object.entries(files))
      writeFileSync(join(this.folder, name), content, { mode: 0o600 });
    return { ca: cert, token };
  }

  private launch(name: string, program: string, flags: string[]): void {
    const log = openSync(join(this.folder, `${name}.log`), 'w', 0o600);
    const child = spawn('/bin/sh', ['-c', LEASH, 'sh', program, ...flags], {
      cwd: this.folder,
      env: this.env,
      stdio: ['pipe', log, log],
      // Ctrl-C is the sandbox's to act on.
      detached: true,
    });
    closeSync(log);
    this.children.push({ child, ended: once(child, 'exit').catch(() => {}) });
  }

  private async becomesReady(connection: Connection): Promise<boolean> {
    const isAlive = (): boolean =>
      !this.stopping.signal.aborted && this.children.every(({ child }) => child.exitCode === null);
    for (const deadline = Date.now() + STARTING_MS; isAlive() && Date.now() < deadline; await sleep(100)) {
      const answers = ['/readyz', '/api/v1/namespaces/default', '/api/v1/namespaces/kube-system'].map((path) =>
        connection.call('GET', path).catch(() => undefined),
      );
      if (!(await Promise.all(answers)).includes(undefined)) return true;
    }
    return false;
  }

  private async end(): Promise<void> {
    this.connection?.close();
    const children = this.children.splice(0);
    for (const { child } of children) child.stdin?.destroy();
    await Promise.all(children.map(({ ended }) => ended));
  }
}
