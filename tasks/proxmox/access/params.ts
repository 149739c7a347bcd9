import * as z from 'zod';

export const roleName = z.string().regex(/^[\w.-]+$/, 'may hold only letters, digits, ".", "_" and "-"');

export const userName = z
  .string()
  .max(64)
  .regex(/^[^\s:/,;!]+@[a-z][\w.-]+$/i, 'must be user@realm, such as ichor@pve');

/** What Proxmox takes as the id of a job, a rule or a mapping. */
export const configName = z
  .string()
  .regex(/^[a-z][\w-]+$/i, 'must be two or more letters, digits, "_" and "-", a letter first');

export const TOKEN_ID = /^[^\s:/,;!]+@[\w.-]+![\w.-]+$/;

export const groupName = roleName;

const ACL_PATHS = [
  /^\/access(\/(groups|realm)(\/[\w.-]+)?)?$/,
  /^\/(nodes|storage)(\/[\w.-]+)?$/,
  /^\/mapping(\/[\w.-]+){0,2}$/,
  /^\/pool(\/[\w.-]+){0,3}$/,
  /^\/sdn(\/[\w.-]+){0,4}$/,
  /^\/vms(\/[1-9]\d{2,})?$/,
];

/** Tidied as Proxmox tidies it. */
export const aclPath = z
  .string()
  .min(1)
  .transform((path) => `/${path.split('/').filter(Boolean).join('/')}`)
  .refine(
    (path) => path === '/' || ACL_PATHS.some((shape) => shape.test(path)),
    'must be / or a path like /vms/100, /pool/NAME, /storage/NAME or /nodes/NAME',
  );

/** One line, trimmed as Proxmox trims it. Null is no text. */
export const line = z
  .string()
  .trim()
  .regex(/^.*$/, 'must be one line')
  .nullable()
  .transform((text) => text ?? '');

/** Seconds since 1970, with 0 for never. */
export const expiry: z.ZodType<number> = z
  .union([z.string(), z.number()])
  .nullable()
  .transform((value, check) => {
    if (value === null || value === 'never') return 0;
    if (/^\d+$/.test(String(value))) return Number(value);
    const time = /^\d{4}-\d\d-\d\d/.test(String(value)) ? Date.parse(String(value)) : Number.NaN;
    if (time > 0) return Math.floor(time / 1000);
    check.addIssue({ code: 'custom', message: `"${value}" is not a date like 2030-01-31, or "never"` });
    return z.NEVER;
  });

export function hasExpired(expire: number): boolean {
  return expire > 0 && expire * 1000 <= Date.now();
}
