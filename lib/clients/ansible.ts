// The user's ansible-core, which finds modules and packs them. One Python process serves the whole command.
import { type ChildProcessWithoutNullStreams, execFile, spawn } from 'node:child_process';
import { Socket } from 'node:net';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { z } from 'zod';
import { errorCode, messageOf } from '../common/errors.ts';
import { packageRoot } from '../common/package-root.ts';
import { pythonJson } from '../common/python-json.ts';
import type { Vars } from '../common/values.ts';
import { IchorError } from '../sdk/index.ts';

const ANSWER_MS = 120_000;

const failure = z.object({ error: z.string() });
const found = z.object({ name: z.string().optional(), path: z.string().optional(), action: z.string().nullable() });
const packed = z.object({ payload: z.base64(), style: z.string(), args: z.string() });

export interface Module {
  name: string;
  path: string;
}

export interface Search {
  folders: readonly string[];
  collections: readonly string[];
}

export interface Packing {
  args: Vars;
  check: boolean;
  diff: boolean;
  verbosity: number;
  python: string;
}

interface Helper {
  python: string;
  child: ChildProcessWithoutNullStreams;
  lines: AsyncIterator<string>;
  said(): string;
}

/** The Python in which Ansible is installed, which may be that of a virtual environment. Of its commands this one starts fastest. */
async function pythonOf(env: NodeJS.ProcessEnv): Promise<string> {
  const hint = 'Install ansible-core, so that "ansible-config --version" works here.';
  const { stdout } = await promisify(execFile)('ansible-config', ['--version'], { env, timeout: ANSWER_MS }).catch(
    (error: unknown) => {
      throw new IchorError(
        `cannot start ansible-config: ${errorCode(error) === 'ENOENT' ? 'it is not on PATH' : messageOf(error)}`,
        { hint },
      );
    },
  );
  const [, python] = /^\s*python version = .*\((\/.+)\)$/m.exec(stdout) ?? [];
  if (python === undefined) throw new IchorError('this ansible-core is older than 2.14', { hint: 'Upgrade it.' });
  return python;
}

export class Ansible {
  readonly #inTurn = pLimit(1);
  #helper: Promise<Helper> | undefined;

  constructor(
    private readonly paths: { library: readonly string[]; collectionsPath: readonly string[] },
    private readonly search: () => Search,
  ) {}

  async python(): Promise<string> {
    return (await this.#started()).python;
  }

  /** `action` names the plugin that Ansible would run on the controller in its place. */
  async find(name: string): Promise<{ module?: Module; action?: string }> {
    const { name: full, path, action } = await this.#ask({ verb: 'find', name }, found);
    return { module: full && path ? { name: full, path } : undefined, action: action ?? undefined };
  }

  /** A payload of the style `new` holds its parameters. Any other takes a file of them. */
  async pack(module: Module, packing: Packing): Promise<{ payload: Buffer; style: string; args: string }> {
    const answer = await this.#ask({ verb: 'pack', ...module, ...packing }, packed);
    return { ...answer, payload: Buffer.from(answer.payload, 'base64') };
  }

  #started(): Promise<Helper> {
    this.#helper ??= this.#start();
    return this.#helper;
  }

  async #start(): Promise<Helper> {
    const { library, collectionsPath } = this.paths;
    const env = {
      ...process.env,
      LC_ALL: 'C.UTF-8',
      ANSIBLE_COLLECTIONS_PATH: collectionsPath.join(delimiter),
      ...(library.length > 0 && { ANSIBLE_LIBRARY: library.join(delimiter) }),
    };
    const python = await pythonOf(env);
    // It ends when its input does. Apart from our process group, it is spared a Ctrl-C.
    const child = spawn(python, [join(packageRoot(), 'bridge', 'payloads.py')], { env, detached: true });
    let said = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      said = (said + text).slice(-2000);
    });
    for (const emitter of [child, child.stdin]) emitter.on('error', () => {});
    // Only a question that is open keeps ichor from ending, through its timer.
    child.unref();
    for (const stream of child.stdio) if (stream instanceof Socket) stream.unref();
    return {
      python,
      child,
      lines: createInterface({ input: child.stdout })[Symbol.asyncIterator](),
      said: () => said.trim(),
    };
  }

  #ask<Answer>(request: Vars, schema: z.ZodType<Answer>): Promise<Answer> {
    return this.#inTurn(async () => {
      const { child, lines, said } = await this.#started();
      const deadline = setTimeout(() => child.kill(), ANSWER_MS);
      child.stdin.write(`${pythonJson({ ...request, ...this.search() })}\n`);
      const { done, value } = await lines.next().finally(() => clearTimeout(deadline));
      if (done)
        throw new IchorError(`ansible-core gave no answer: ${said()}`, {
          hint: 'The manual names the releases that are tested.',
        });
      const answer: unknown = JSON.parse(value);
      const { data } = failure.safeParse(answer);
      if (data) throw new IchorError(data.error);
      return schema.parse(answer);
    });
  }
}
