// Commands with `async`, which go on without the connection and without the run. Each has a folder on its host.
import { z } from 'zod';
import type { HostReader, HostWriter } from '../../../lib/clients/host/index.ts';
import { readHost, sh } from '../../../lib/clients/host/index.ts';
import type { ActionContext, ActionResult, Job } from '../../../lib/sdk/index.ts';
import { NotYet } from '../../../lib/sdk/index.ts';
import { commandResult, type Runner } from './command.ts';
import { timingOf } from './timing.ts';

const aboutSchema = z.object({ cmd: z.unknown(), strip: z.boolean(), seconds: z.number() });

const folderScript = (id: string): string => sh`j=$HOME/.ichor_async/${id}`;

/** The job's script writes its exit code unless it runs out of time. Either way `end` is written last. */
function startScript({ id, seconds }: Job, script: string, about: string): string {
  const timed = 'sh "$0/script" < "$0/stdin" > "$0/stdout" 2> "$0/stderr"; echo $? > "$0/rc"';
  const job = sh`timeout -k 5 ${seconds} sh -c ${timed} "$0"; rm -f "$0/script" "$0/stdin"; date +%s > "$0/end.new"; mv "$0/end.new" "$0/end"`;
  return `${folderScript(id)}
${sh`command -v setsid >/dev/null && command -v timeout >/dev/null || { echo 'async needs setsid and timeout' >&2; exit 1; }
(umask 077; mkdir -p "$j") && cat > "$j/stdin" && printf '%s\n' ${script} > "$j/script" && printf '%s\n' ${about} > "$j/about" || exit
date +%s > "$j/start"; setsid sh -c ${job} "$j" < /dev/null > /dev/null 2>&1 &`}`;
}

export async function jobStatus(host: HostReader, id: string): Promise<ActionResult> {
  const script = `${folderScript(id)}; echo "$j"; cd "$j" 2>/dev/null || exit 0; cat about start; [ -e end ] || exit 0
cat end; cat rc 2>/dev/null || echo; cat stdout; cat stderr >&2`;
  const { stdout, stderr } = await host.run(script);
  const [folder, about, start, end, rc, ...output] = stdout.split('\n');
  const job = { ansible_job_id: id, results_file: folder, started: true, finished: true };
  if (!about) return { ...job, failed: true, msg: 'could not find job' };
  if (!end) return { ...job, finished: false, stdout: '', stderr: '', stdout_lines: [], stderr_lines: [] };
  const { cmd, strip, seconds } = aboutSchema.parse(JSON.parse(about));
  if (!rc) return { ...job, failed: true, msg: `async task did not complete within the requested time - ${seconds}s` };
  const { elapsed: _, ...timing } = timingOf(new Date(Number(start) * 1000), new Date(Number(end) * 1000));
  return { ...job, ...commandResult(cmd, { exitCode: Number(rc), stdout: output.join('\n'), stderr }, timing, strip) };
}

export async function forgetJob(host: HostWriter, id: string): Promise<string> {
  return host.output('remove a job', `${folderScript(id)}; rm -rf -- "$j" && printf %s "$j"`);
}

/** How to run a command, if its task has `async`. */
export function jobRunner(host: HostWriter, ctx: ActionContext): Runner | undefined {
  const { job } = ctx;
  if (!job) return undefined;
  return async (script, input, about) => {
    await host.output('start a job', startScript(job, script, JSON.stringify({ ...about, seconds: job.seconds })), {
      input,
    });
    if (job.pollSeconds === 0) return { changed: true, ansible_job_id: job.id, started: true, finished: false };
    // A reader, to which a lost connection means "try again".
    const watcher = await readHost(ctx);
    const ended = async (): Promise<ActionResult> => {
      const status = await jobStatus(watcher, job.id);
      if (!status.finished) throw new NotYet('it is still running');
      return status;
    };
    const result = await ctx.waitFor('the job', ended, {
      timeoutMs: (job.seconds + 60) * 1000,
      maxIntervalMs: job.pollSeconds * 1000,
    });
    await forgetJob(host, job.id);
    return result;
  };
}
