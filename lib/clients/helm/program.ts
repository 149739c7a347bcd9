import { join } from 'node:path';
import { IchorError, type ReadContext } from '../../sdk/index.ts';
import { guestProxy } from '../http/index.ts';
import { type KubernetesAccess, parseKubeconfig, writeKubeconfig } from '../kubernetes/index.ts';
import { runProgram } from '../process.ts';
import { findHelm } from '../programs/index.ts';

interface Invocation {
  /** What failed, if it fails. */
  doing: string;
  timeoutMs: number;
  /** Without it, Helm is given no cluster at all. */
  access?: KubernetesAccess;
  input?: string;
  env?: Record<string, string>;
  hint?: string;
  /** Finds, as its first group, the cause of a failure that Helm reports on standard output alone. */
  failure?: RegExp;
}

/** Settings that would lead Helm to another cluster, or to keep releases where ichor does not look. */
const MISLEADING = /^HELM_(KUBE|NAMESPACE$|DRIVER|DEBUG$)/;

async function kubeconfigFor(ctx: ReadContext, access: KubernetesAccess | undefined): Promise<string> {
  if (!access) return '';
  const credentials = parseKubeconfig(access.kubeconfig, access.context);
  return writeKubeconfig({ ...credentials, proxy: (await guestProxy(ctx)) ?? credentials.proxy });
}

/** Runs Helm and gives its output, which may hold secrets and is never logged. */
export async function runHelm(ctx: ReadContext, args: string[], invocation: Invocation): Promise<string> {
  const { doing, timeoutMs, access, input, hint } = invocation;
  const [helm, home] = await Promise.all([findHelm(ctx), ctx.tempDirectory()]);
  const unset = Object.keys({ ...ctx.env, ...ctx.target.environment }).filter((name) => MISLEADING.test(name));
  const env = {
    ...Object.fromEntries(unset.map((name) => [name, undefined])),
    KUBECONFIG: await ctx.tempFile(await kubeconfigFor(ctx, access)),
    KUBECACHEDIR: join(home, 'discovery'),
    HELM_CACHE_HOME: home,
    ...invocation.env,
  };
  const { exitCode, stdout, stderr } = await ctx.trace('helm', args.join(' '), () =>
    runProgram(ctx, [helm.path, ...args], { timeoutMs, input, env }),
  );
  const reported = invocation.failure?.exec(stdout)?.[1];
  if (exitCode === 0 && !reported) return stdout;
  const reason = reported ?? /^Error: (?:[A-Z]+ FAILED: )?(.*)/ms.exec(stderr)?.[1] ?? stderr;
  throw new IchorError(`${doing} failed: ${reason.trim().replace(/\s*\n\s*/g, '; ') || `exit ${exitCode}`}`, { hint });
}
