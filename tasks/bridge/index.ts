// Any other module of Ansible's, as an action.
import { z } from 'zod';
import type { Ansible, Module } from '../../lib/clients/ansible.ts';
import type { HostReader } from '../../lib/clients/host/index.ts';
import { readHost, writeHost } from '../../lib/clients/host/index.ts';
import type { Vars } from '../../lib/sdk/index.ts';
import {
  type ActionResult,
  type CheckContext,
  type Definition,
  defineAction,
  IchorError,
} from '../../lib/sdk/index.ts';
import { type Forwarding, forwardingFor } from './action-plugins.ts';
import { runModule } from './run.ts';

/** Undefined if Ansible has no such module. */
export async function bridgedTask(ansible: Ansible, name: string): Promise<Definition | undefined> {
  const { module: found, action } = await ansible.find(name);
  const forwarding: Forwarding | undefined = action === undefined ? {} : forwardingFor(action);
  if (!forwarding) {
    throw new IchorError(`${name} needs Ansible's action plugin ${action}, which ichor lacks`, {
      hint: 'Only modules that run wholly on the host can be used. Write it with command, copy or zx.',
    });
  }
  const module = found ?? (forwarding.usual === undefined ? undefined : (await ansible.find(forwarding.usual)).module);
  if (!module) return undefined;
  const run = async (given: Vars, host: HostReader, ctx: CheckContext): Promise<ActionResult> => {
    const other = await forwarding.module?.(given, host);
    const chosen: Module = (other && (await ansible.find(other)).module) || module;
    return runModule(ansible, chosen, (await forwarding.args?.(given, ctx)) ?? given, host, ctx);
  };
  return defineAction({
    name,
    summary: `Ansible's ${module.name}.`,
    params: z.record(z.string(), z.unknown()),
    exactNumbers: true,
    unverified: true,
    unshown: ['ansible_facts'],
    run: async (args, ctx) => run(args, await writeHost(ctx), ctx),
    check: async (args, ctx) => run(args, await readHost(ctx), ctx),
  });
}
