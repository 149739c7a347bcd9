import { UntrustedCertificate } from '../clients/http/index.ts';
import {
  adminReader,
  findStoredToken,
  givenReader,
  listNodes,
  noLogin,
  ProxmoxError,
  type ProxmoxReader,
  readSettings,
  requireHttps,
  requirePrivileges,
  tokenReader,
  version,
} from '../clients/proxmox/index.ts';
import { IchorError, type ReadContext } from '../sdk/index.ts';
import type { Findings } from './findings.ts';

/** What the playbook means to do about its own access. */
interface AccessPlan {
  managesAccess: boolean;
  makesToken: boolean;
}

function topicOf(error: unknown): string {
  if (error instanceof Error && error.cause instanceof UntrustedCertificate) return 'certificate';
  return error instanceof ProxmoxError && error.status === 401 ? 'login' : 'connection';
}

async function logIn(
  findings: Findings,
  connect: () => Promise<ProxmoxReader | undefined>,
): Promise<ProxmoxReader | undefined> {
  try {
    const pve = await connect();
    if (pve) await version(pve);
    return pve;
  } catch (error) {
    findings.fail(topicOf(error), error);
    return undefined;
  }
}

async function describeConnection(findings: Findings, pve: ProxmoxReader, plan: AccessPlan): Promise<void> {
  const { endpoint, ssh } = await readSettings(pve.ctx);
  if (pve.exposesParams) {
    findings.add('ok', 'connection', `${ssh} runs pvesh`);
    if (!plan.makesToken) return;
    try {
      await requireHttps(pve.ctx, endpoint);
    } catch (error) {
      return findings.fail(topicOf(error), error);
    }
  }
  findings.add('ok', 'connection', `${new URL(endpoint.base).origin} answers`);
  if (endpoint.fingerprint) findings.add('ok', 'certificate', 'has the pinned fingerprint');
  else if (!endpoint.insecure) findings.add('ok', 'certificate', `is trusted by ${endpoint.caFile ?? 'this system'}`);
  else {
    const hint = 'Anyone on the way can read your credentials. Unset proxmox_insecure to be shown the line to add.';
    findings.add('warning', 'certificate', 'is not checked', hint);
  }
}

async function checkCluster(findings: Findings, pve: ProxmoxReader): Promise<void> {
  const { major, text } = await version(pve);
  if (major < 8) findings.add('problem', 'version', `Proxmox VE ${text} is too old`, 'Upgrade to 8 or 9.');
  else if (major > 9)
    findings.add('warning', 'version', `Proxmox VE ${text} is newer than ichor`, 'Use --check first.');
  else findings.add('ok', 'version', `Proxmox VE ${text}`);
  for (const { name, online } of await listNodes(pve)) {
    if (!online) findings.add('warning', 'node', `${name} is offline`, 'Tasks for its VMs fail until it is back.');
  }
}

async function checkAdmin(admin: ProxmoxReader): Promise<string> {
  try {
    await requirePrivileges(admin, '/', ['Permissions.Modify'], 'grant a role');
    await requirePrivileges(admin, '/access', ['Sys.Audit', 'Sys.Modify'], 'make a role');
    await requirePrivileges(admin, '/access/groups', ['User.Modify'], 'make a token');
  } catch (error) {
    if (!(error instanceof IchorError) || error instanceof ProxmoxError) throw error;
    throw new IchorError(error.message, { hint: 'Give an admin login, or run with --skip-tags access.' });
  }
  return `${admin.identity} can manage roles, users and tokens`;
}

/** Tries every login, and gives the one that the machines would be made with, if it works. */
export async function checkAccess(
  findings: Findings,
  ctx: ReadContext,
  plan: AccessPlan,
): Promise<ProxmoxReader | undefined> {
  const problems = findings.count('problem');
  const stored = await findings.attempt('login', () => findStoredToken(ctx));
  const admin = await logIn(findings, () => adminReader(ctx));
  const given = await logIn(findings, () => givenReader(ctx));
  const token = await logIn(findings, () => tokenReader(ctx, stored));
  const failed = findings.count('problem') > problems;

  for (const pve of [admin, given, token]) {
    if (!pve) continue;
    await describeConnection(findings, pve, plan);
    findings.add('ok', 'login', `${pve.identity} is accepted`);
  }
  const everyday = token ?? (plan.makesToken ? admin : given);
  if (!everyday) {
    if (!failed) findings.fail('login', await noLogin(ctx));
    return undefined;
  }
  if (stored && !token && !failed) {
    const hint = 'A run with --check shows how ensure-token would mend it.';
    findings.add('warning', 'login', `the stored token ${stored.token_id} is not usable`, hint);
  }
  await findings.attempt('version', () => checkCluster(findings, everyday));
  if (plan.managesAccess && !token && admin) await findings.check('privileges', () => checkAdmin(admin));
  return everyday;
}
