// The user, the time and what else a login finds on the host.
import { posix } from 'node:path';
import { parseIni } from '../../../lib/common/ini.ts';
import type { Vars } from '../../../lib/sdk/index.ts';
import { linesOf } from '../support/command.ts';
import type { Survey } from './survey.ts';

const DAY_MS = 86_400_000;

/** The host's time so many milliseconds ago. */
function dateFacts({ date }: Survey, ageMs: number): Vars {
  const [seconds, nanoseconds = '', offset = '+0000', zone] = date.trim().split(' ');
  const moment = Number(seconds) * 1000 + (Number(nanoseconds.slice(0, 3)) || 0) - ageMs;
  const minutes = Number(offset.slice(0, 3)) * 60 + Number(offset.charAt(0) + offset.slice(3));
  const local = new Date(moment + minutes * 60_000);
  const [day = '', time = '', fraction] = local.toISOString().slice(0, -1).split(/[T.]/);
  const [[year, month, dayOfMonth], [hour, minute, second]] = [day.split('-'), time.split(':')];
  const daysGone = Math.floor((local.getTime() - Date.UTC(local.getUTCFullYear(), 0)) / DAY_MS);
  const basic = `${day}T${time}`.replace(/[-:]/g, '');
  const [utc, epoch] = [new Date(moment).toISOString(), String(Math.floor(moment / 1000))];
  return {
    ...{
      year,
      month,
      day: dayOfMonth,
      hour,
      minute,
      second,
      date: day,
      time,
      epoch,
      epoch_int: epoch,
      tz: zone,
      tz_offset: offset,
    },
    weekday: local.toLocaleDateString('en', { weekday: 'long', timeZone: 'UTC' }),
    weekday_number: String(local.getUTCDay()),
    // Weeks start on Monday, and the days before the first are week 0.
    weeknumber: String(Math.floor((daysGone + 7 - ((local.getUTCDay() + 6) % 7)) / 7)).padStart(2, '0'),
    ...{
      iso8601: `${utc.slice(0, 19)}Z`,
      iso8601_micro: utc.replace('Z', '000Z'),
      iso8601_basic: `${basic}${fraction}000`,
      iso8601_basic_short: basic,
    },
  };
}

function userFacts({ user }: Survey): Vars {
  const [realUser, effectiveUser, realGroup, effectiveGroup, entry = ''] = linesOf(user);
  const [name, , uid, gid, gecos, home, shell] = entry.split(':');
  return {
    ...{
      user_id: name,
      user_uid: Number(uid),
      user_gid: Number(gid),
      user_gecos: gecos,
      user_dir: home,
      user_shell: shell,
    },
    ...{
      real_user_id: Number(realUser),
      effective_user_id: Number(effectiveUser),
      real_group_id: Number(realGroup),
      effective_group_id: Number(effectiveGroup),
    },
  };
}

/** A file of local facts is JSON or INI. */
function localFact(path: string, text: string): unknown {
  try {
    if (/^\s*\[[^\]"\n]+\]\s*\n/m.test(text)) {
      return Object.fromEntries(
        [...parseIni(text, path)].map(([name, values]) => [
          name,
          Object.fromEntries([...values].map(([key, value]) => [key, value.text])),
        ]),
      );
    }
    return JSON.parse(text);
  } catch {
    return `error loading facts as JSON or ini - please check content: ${path}`;
  }
}

function hostKeyFacts({ file }: Survey): [string, string][] {
  return ['dsa', 'rsa', 'ecdsa', 'ed25519'].flatMap((kind) => {
    const [type = '', key] = file(`/etc/ssh/ssh_host_${kind}_key.pub`)?.split(' ') ?? [];
    return key === undefined
      ? []
      : [
          [`ssh_host_key_${kind}_public`, key],
          [`ssh_host_key_${kind}_public_keytype`, type],
        ];
  });
}

export function loginFacts(seen: Survey, ageMs: number): Vars {
  const pairs = (all: string, divider: RegExp): string[][] =>
    all
      .split('\x01')
      .filter(Boolean)
      .map((each) => each.split(divider, 2));
  return {
    ...userFacts(seen),
    ...Object.fromEntries(hostKeyFacts(seen)),
    env: Object.fromEntries(pairs(seen.env, /=(.*)/s)),
    local: Object.fromEntries(
      pairs(seen.local, /\n(.*)/s).map(([path = '', text = '']) => [
        posix.basename(path, '.fact'),
        localFact(path, text),
      ]),
    ),
    date_time: dateFacts(seen, ageMs),
    uptime_seconds: Math.max(0, Math.floor(Number.parseFloat(seen.file('/proc/uptime') ?? '0') - ageMs / 1000)),
  };
}
