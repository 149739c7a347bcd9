import * as z from 'zod';
import { IchorError, NotYet, type ReadContext, type WriteContext } from '../../sdk/index.ts';
import { Connection, refusal } from './connection.ts';
import { CloudStackError } from './errors.ts';
import { pick } from './pick.ts';
import type { Params } from './sign.ts';

type ReadCommand = `${'list' | 'get' | 'query'}${string}`;

const PAGE_SIZE = 500;
const JOB_MS = 30 * 60_000;

/** The commands that act on the user's own account unless they are told the project. */
const TAKES_PROJECT =
  /^(list(Templates|Networks|VirtualMachines|Volumes)|deployVirtualMachine|(list|create|delete|authorize)SecurityGroup.*|.*SSHKey.*)$/;

const projectShape = z.object({ id: z.string(), name: z.string(), projectaccountname: z.string().optional() });
const accepted = z.object({ jobid: z.string() });
const jobShape = z.object({ jobstatus: z.number(), jobresult: z.unknown().optional() });
const unsuccessful = z.object({ success: z.literal([false, 'false']), displaytext: z.string().optional() });

function parsed<Value>(command: string, schema: z.ZodType<Value>, content: unknown): Value {
  const { data, error } = schema.safeParse(content);
  if (!error) return data;
  throw new IchorError(`CloudStack's answer to ${command} is not as expected: ${z.prettifyError(error)}`);
}

export class CloudStackReader {
  constructor(
    readonly ctx: ReadContext,
    protected readonly connection: Connection,
    /** The project in which all commands act. */
    readonly project?: z.output<typeof projectShape>,
  ) {}

  async get<Value>(command: ReadCommand, params: Params, schema: z.ZodType<Value>): Promise<Value> {
    const { url, apiKey } = this.connection.settings;
    const scoped = this.scoped(command, params);
    const key = JSON.stringify(['cloudstack', url, apiKey, command, scoped]);
    return parsed(command, schema, await this.ctx.cached(key, () => this.connection.send(command, scoped, false)));
  }

  /** Every page of a list, whose items stand under `key`. */
  async list<Item>(command: ReadCommand, key: string, params: Params, item: z.ZodType<Item>): Promise<Item[]> {
    const pageShape = z.looseObject({ count: z.number().optional() });
    const read = async (pagesize: number): Promise<Item[]> => {
      const items: Item[] = [];
      for (let page = 1; ; page += 1) {
        const { count, [key]: content = [] } = await this.get(command, { ...params, page, pagesize }, pageShape);
        const found = parsed(command, z.array(item), content);
        items.push(...found);
        if (found.length === 0 || items.length >= (count ?? 0)) return items;
      }
    };
    return read(PAGE_SIZE).catch((error: unknown) => {
      // Only its refusal tells a server's own limit.
      const limit = error instanceof CloudStackError && Number(/page size\D*(\d+)/i.exec(error.reason)?.[1]);
      if (limit && limit < PAGE_SIZE) return read(limit);
      throw error;
    });
  }

  protected scoped(command: string, params: Params): Params {
    return TAKES_PROJECT.test(command) ? { ...params, projectid: this.project?.id } : params;
  }
}

export class CloudStackWriter extends CloudStackReader {
  /** Sends a command, and waits for its job if it has one. */
  async write(command: string, params: Params): Promise<void> {
    await this.create(command, params, z.unknown());
  }

  /** Like `write`, and gives the result. */
  async create<Value>(command: string, params: Params, schema: z.ZodType<Value>): Promise<Value> {
    const reply = await this.connection.send(command, this.scoped(command, params), true);
    const jobid = accepted.safeParse(reply).data?.jobid;
    const result = jobid === undefined ? reply : await this.#resultOf(command, jobid);
    const { data: failure } = unsuccessful.safeParse(result);
    if (failure) throw new CloudStackError(command, 530, failure.displaytext ?? 'it did not succeed');
    return parsed(command, schema, result);
  }

  #resultOf(command: string, jobid: string): Promise<unknown> {
    const attempt = async (): Promise<unknown> => {
      const { jobstatus, jobresult } = await this.get('queryAsyncJobResult', { jobid }, jobShape);
      if (jobstatus === 0) throw new NotYet(`job ${jobid} is running`);
      if (jobstatus === 1) return jobresult;
      const { errorcode = 530, errortext = 'its job failed' } = refusal.safeParse(jobresult).data ?? {};
      throw new CloudStackError(command, errorcode, errortext);
    };
    const hint = 'The job goes on in CloudStack. Run again once it has ended.';
    return this.ctx.waitFor(command, attempt, { timeoutMs: JOB_MS, maxIntervalMs: 2000, hint });
  }
}

async function connect(ctx: ReadContext): Promise<ConstructorParameters<typeof CloudStackReader>> {
  const connection = await Connection.open(ctx);
  const { url, apiKey, project } = connection.settings;
  if (project === undefined) return [ctx, connection];
  const projects = await ctx.shared(`cloudstack projects ${url} ${apiKey}`, () =>
    new CloudStackReader(ctx, connection).list('listProjects', 'project', { listall: true }, projectShape),
  );
  return [ctx, connection, pick('project', project, projects)];
}

export async function cloudstackReader(ctx: ReadContext): Promise<CloudStackReader> {
  return new CloudStackReader(...(await connect(ctx)));
}

export async function cloudstackWriter(ctx: WriteContext): Promise<CloudStackWriter> {
  return new CloudStackWriter(...(await connect(ctx)));
}
