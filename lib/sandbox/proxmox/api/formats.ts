import { type Field, format, matching, text } from './fields.ts';

const DNS_LABEL = '[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?';
const USER = '[^\\s:/]+@[A-Za-z][A-Za-z0-9._-]+';
const TOKEN = '[A-Za-z][A-Za-z0-9._-]+';
const whole = (source: string): RegExp => new RegExp(`^(?:${source})$`);

export const vmid: Field = {
  ...format(/^[1-9]\d{2,8}$/, 'value does not look like a valid VM ID'),
  type: 'integer',
};
export const nodeName = format(whole(DNS_LABEL), 'value does not look like a valid node name');
export const dnsName = format(whole(`(${DNS_LABEL}\\.)*${DNS_LABEL}`), 'value does not look like a valid DNS name');
export const configId = format(/^[a-z][\w-]+$/i, "invalid configuration ID '%s'");
export const storageId = format(/^[a-z][\w.-]*[a-z0-9]$/i, "storage ID '%s' contains illegal characters");
export const poolId = format(/^[\w.-]+(\/[\w.-]+){0,2}$/, "pool name '%s' contains invalid characters");
export const roleId = format(/^[\w.-]+$/, "role name '%s' contains invalid characters");
export const groupId = format(/^[\w.-]+$/, "group name '%s' contains invalid characters");
export const userId: Field = { ...format(whole(USER), "value '%s' does not look like a valid user name"), max: 64 };
export const fullTokenId = format(whole(`${USER}!${TOKEN}`), "value '%s' does not look like a valid token ID");
export const digest: Field = { ...text, max: 40 };

/** What each placeholder in a route's path must look like. */
export const PATH_FIELDS: Record<string, Field> = {
  node: nodeName,
  vmid,
  storage: storageId,
  poolid: poolId,
  roleid: roleId,
  groupid: groupId,
  userid: userId,
  tokenid: matching(whole(TOKEN)),
  id: configId,
};
