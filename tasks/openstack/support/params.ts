import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { orUnknown } from '../../../lib/sdk/index.ts';

export const resourceName = z
  .string()
  .max(180)
  .regex(/^[^\s\p{C}](\P{C}*[^\s\p{C}])?$/u, 'must be one line, with no space at either end');

/** The name or id of another resource. */
export const reference = orUnknown(z.string().min(1));

/** In the form in which OpenStack gives it back. */
export const address = z
  .union([z.ipv4(), z.ipv6()], 'must be an IP address')
  .transform((text) => ipaddr.parse(text).toString());

/** A check that these parameters are given, unless the resource is to be removed. */
export function requiring(...names: string[]): (params: Record<string, unknown>, check: z.RefinementCtx) => void {
  return (params, check) => {
    for (const name of params.state === 'absent' ? [] : names) {
      if (params[name] === undefined) check.addIssue({ code: 'custom', path: [name], message: 'is required' });
    }
  };
}
