import * as z from 'zod';
import { flag, numeric, type ReadContext } from '../../sdk/index.ts';
import { guestProxy } from '../http/socket.ts';
import type { SshDestination } from './route.ts';

/** A variable that is text, though an INI inventory may have read it as a number. Empty counts as unset. */
export const textVariable: z.ZodType<string | undefined> = z
  .union([z.string(), z.number()])
  .transform((value) => String(value) || undefined)
  .optional();

const port = numeric(z.int().min(1).max(65535)).optional();

const variables = z.object({
  ansible_host: textVariable,
  ansible_ssh_host: textVariable,
  ansible_port: port,
  ansible_ssh_port: port,
  ansible_user: textVariable,
  ansible_ssh_user: textVariable,
  ansible_password: textVariable,
  ansible_ssh_pass: textVariable,
  ansible_ssh_password: textVariable,
  ansible_private_key_file: textVariable,
  ansible_ssh_private_key_file: textVariable,
  ansible_private_key: textVariable,
  ansible_ssh_private_key: textVariable,
  ansible_private_key_passphrase: textVariable,
  ansible_ssh_private_key_passphrase: textVariable,
  ansible_ssh_args: textVariable,
  ansible_ssh_common_args: textVariable,
  ansible_ssh_extra_args: textVariable,
  ansible_ssh_timeout: numeric(z.int().min(1)).optional(),
  ansible_host_key_checking: flag.optional(),
  ansible_ssh_host_key_checking: flag.optional(),
  ssh_machine_id: z
    .string()
    .regex(/^[\w.-]+$/, 'must be letters, digits, dots and hyphens, such as a UUID')
    .optional(),
});

/** The task's target as the inventory describes it. As in Ansible, the `ansible_ssh_*` spelling wins. */
export async function targetDestination({ target }: ReadContext): Promise<SshDestination> {
  const vars = await target.vars.read(variables);
  const timeout = vars.ansible_ssh_timeout && `-o ConnectTimeout=${vars.ansible_ssh_timeout}`;
  return {
    host: vars.ansible_ssh_host ?? vars.ansible_host ?? target.name,
    port: vars.ansible_ssh_port ?? vars.ansible_port,
    user: vars.ansible_ssh_user ?? vars.ansible_user ?? target.remoteUser,
    password: vars.ansible_ssh_password ?? vars.ansible_ssh_pass ?? vars.ansible_password,
    privateKey: vars.ansible_ssh_private_key ?? vars.ansible_private_key,
    privateKeyFile: vars.ansible_ssh_private_key_file ?? vars.ansible_private_key_file,
    passphrase: vars.ansible_ssh_private_key_passphrase ?? vars.ansible_private_key_passphrase,
    arguments: [vars.ansible_ssh_args, timeout, vars.ansible_ssh_common_args, vars.ansible_ssh_extra_args].join(' '),
    hostKeyChecking: vars.ansible_ssh_host_key_checking ?? vars.ansible_host_key_checking,
    proxy: await guestProxy(target),
    rebuildable: true,
    machineId: vars.ssh_machine_id,
  };
}
