export type { ProxmoxReader, ProxmoxWriter } from './client.ts';
export {
  choices,
  chooseNode,
  clusterNameOf,
  type Guest,
  listGuests,
  listNodes,
  offlineError,
  requireNodes,
  version,
} from './cluster.ts';
export {
  adminReader,
  adminWriter,
  givenReader,
  noLogin,
  noteChangedAccess,
  noteUnappliedAccess,
  proxmoxReader,
  proxmoxWriter,
  tokenReader,
} from './connect.ts';
export { entitledWriter, findEntitled, type Rights, requireEntitled } from './entitled.ts';
export { lostItsWorker, ProxmoxError, ProxmoxTaskError } from './errors.ts';
export { requireHttps } from './https.ts';
export { proxmoxLockStore } from './lock-store.ts';
export { firewallPath, readMemos, writeMemo } from './memos.ts';
export {
  type Bridge,
  cpuModelOf,
  cpuModels,
  ifAnswered,
  largestMtu,
  listBridges,
  machineVersions,
  requireBridge,
  swapOf,
} from './node.ts';
export { missingPrivileges, type Need, requirePrivileges } from './privileges.ts';
export { readSettings } from './settings.ts';
export { accessOutlook } from './stand-in.ts';
export { contentOn, isThick, listStorages, listVolumes, requireStorage, type Storage } from './storage.ts';
export { type FoundToken, findStoredToken, forgetToken, storeToken, tokenFileName } from './stored-token.ts';
export { requireTagAccess } from './tag-access.ts';
export { checkDestination, putOnStorage } from './transfer.ts';
export { apiPath, looseFlag, looseNumber, looseText, type Params, splitWords, wordList } from './wire.ts';
