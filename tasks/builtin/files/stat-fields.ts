// A file's status, in the fields that Ansible's `stat` and `find` give.
import { z } from 'zod';
import type { Vars } from '../../../lib/sdk/index.ts';
import { showMode } from './mode.ts';

const MODE_BITS = ['xoth', 'woth', 'roth', 'xgrp', 'wgrp', 'rgrp', 'xusr', 'wusr', 'rusr', undefined, 'isgid', 'isuid'];
const KINDS = { isfifo: 1, ischr: 2, isdir: 4, isblk: 6, isreg: 8, islnk: 10, issock: 12 };

/** What `statFields` reads, for GNU's and BusyBox's `stat -c`, and for BSD's `stat -f`. */
export const STAT_FORMAT = '%f|%u|%g|%U|%G|%s|%d|%i|%h|%o|%b|%t|%T|%X %x|%Y %y|%Z %z';
export const BSD_STAT_FORMAT = '%Xp|%u|%g|%Su|%Sg|%z|%d|%i|%l|%k|%b|%XHr|%XLr|%a|%m|%c';

export type StatFields = Vars &
  Record<keyof typeof KINDS, boolean> &
  Record<'size' | 'atime' | 'mtime' | 'ctime', number> & { mode: string };

export function statFields(line: string): StatFields {
  const [
    raw = '',
    uid,
    gid,
    owner,
    group,
    size,
    dev,
    inode,
    nlink,
    blockSize,
    blocks,
    major = '',
    minor = '',
    ...times
  ] = line.split('|');
  const bits = Number.parseInt(raw, 16);
  // Whole seconds, and the fraction from the same time as people read it.
  const [atime = 0, mtime = 0, ctime = 0] = times.map((time) =>
    Number(`${Number.parseInt(time, 10)}${/\.\d+/.exec(time)?.[0] ?? ''}`),
  );
  const [high, low] = [Number.parseInt(major, 16), Number.parseInt(minor, 16)];
  const is = (kind: keyof typeof KINDS): boolean => bits >> 12 === KINDS[kind];
  return {
    mode: showMode(bits & 0o7777),
    isdir: is('isdir'),
    ischr: is('ischr'),
    isblk: is('isblk'),
    isreg: is('isreg'),
    isfifo: is('isfifo'),
    islnk: is('islnk'),
    issock: is('issock'),
    ...{
      uid: Number(uid),
      gid: Number(gid),
      ...(owner !== 'UNKNOWN' && { pw_name: owner }),
      ...(group !== 'UNKNOWN' && { gr_name: group }),
    },
    size: Number(size),
    inode: Number(inode),
    dev: Number(dev),
    nlink: Number(nlink),
    atime,
    mtime,
    ctime,
    ...Object.fromEntries(MODE_BITS.flatMap((name, bit) => (name ? [[name, (bits & (1 << bit)) !== 0]] : []))),
    block_size: Number(blockSize),
    blocks: Number(blocks),
    disk_usage_bytes: Number(blocks) * 512,
    device_type: high * 256 + (low % 256) + Math.floor(low / 256) * 2 ** 20,
  };
}

export const checksumAlgorithm = z
  .enum(['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'])
  .default('sha1')
  .describe('The kind of checksum.');
