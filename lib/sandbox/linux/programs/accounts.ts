import type { Files } from '../files.ts';
import { linesOf } from '../shell/streams.ts';

export interface Account {
  name: string;
  id: number;
  home: string;
}

const PASSWD = '/etc/passwd';
const FIRST_USER_ID = 1000;

export function accountsOf(files: Files): Account[] {
  return linesOf(files.find(PASSWD)?.content ?? '').map((line) => {
    const [name = '', , id, , , home = '/'] = line.split(':');
    return { name, id: Number(id), home };
  });
}

export const accountOf = (files: Files, name: string): Account | undefined =>
  accountsOf(files).find((account) => account.name === name);

export function ensureAccount(files: Files, name: string): Account {
  const existing = accountOf(files, name);
  if (existing) return existing;
  const id = name === 'root' ? 0 : FIRST_USER_ID - 1 + accountsOf(files).length;
  const home = name === 'root' ? '/root' : `/home/${name}`;
  files.appender(PASSWD)(`${name}:x:${id}:${id}::${home}:/bin/sh\n`);
  files.makeFolders(home);
  files.change(home, { owner: name, group: name, mode: 0o750 });
  return { name, id, home };
}
