import { Redactor } from '../secrets/redactor.ts';

/** One for the whole process, so that even its last words are redacted. */
export const redactor = new Redactor();

/** Variables whose values are secret, whichever task reads them. */
export const SECRET_VARIABLES =
  /^(ansible|proxmox|openstack|cloudstack|rancher|k3s|rke2)_(\w+_)?(pass|password|secret|secret_key|token)$/;
