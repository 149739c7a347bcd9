// An archive on a host. To tell what unpacking it would change, it is unpacked aside and compared.

import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import type { HostReader, HostWriter } from '../../../lib/clients/host/index.ts';
import { expandedPath, quote, sh } from '../../../lib/clients/host/index.ts';
import { shownUrl } from '../../../lib/clients/http/index.ts';
import { linesOf } from '../support/command.ts';
import { downloadScript, plainDownload, scratchScript, TRANSFER } from '../support/download.ts';
import type { Stat } from './inspect.ts';
import { parseStat } from './inspect.ts';

export interface Archive {
  /** A file on the controller, or else `src` is on the host or a URL. */
  localPath?: string;
  src: string;
  validate_certs: boolean;
  include: string[];
  exclude: string[];
  extra_opts: string[];
  keep_newer: boolean;
}

export interface Member {
  /** Within the archive, starting with `./`. `.` is the folder that it goes into. */
  name: string;
  packed: Described;
  present?: Described;
}

interface Described {
  stat: Stat;
  /** A file's digest, or where a link leads. */
  content: string;
}

/** Puts the archive's path in `$file`, and defines `list` and `unpack FOLDER`. */
function openScript(
  { localPath, src, validate_certs, include, exclude, extra_opts: extra }: Archive,
  keepNewer: boolean,
): string {
  const bring = localPath
    ? 'cat > "$d/file" || exit\n'
    : src.includes('://') && downloadScript(plainDownload(src, validate_certs));
  const zip = [...include, ...(exclude.length > 0 ? ['-x', ...exclude] : [])];
  const tar = [...extra, ...exclude.map((name) => `--exclude=${name}`), '--', ...include];
  return `export LC_ALL=C.UTF-8\n${scratchScript()}${bring ? `${bring}file=$d/file` : `file=$(readlink -f -- ${expandedPath(src)})`}
${sh`if [ "$(head -c 2 "$file")" = PK ]; then
  list() { unzip -Z1 "$file" ${zip}; }
  unpack() { unzip -qo ${[...(keepNewer ? ['-u'] : []), ...extra]} "$file" ${zip} -d "$1"; }
else
  list() { tar --list --show-transformed-names --quoting-style=literal -f "$file" ${tar}; }
  unpack() { tar --extract --keep-directory-symlink ${keepNewer ? ['--keep-newer-files'] : []} -f "$file" -C "$1" ${tar}; }
fi`}\n`;
}

const DESCRIBE = String.raw`describe() (
  cd -- "$1" || exit
  xargs -r -d '\n' stat --printf 's%n\n%f:%u:%g:%U:%G:%s::%Y\n%N\0' -- < "$d/names"
  xargs -r -d '\n' sha1sum -z -- < "$d/files"
  printf '\0'
) 2>/dev/null
`;

function describedIn(records: string[]): Map<string, Described> {
  const all = new Map<string, Described>();
  for (const record of records) {
    const [name = '', line = '', content = ''] = record.slice(1).split('\n');
    if (record.startsWith('s')) all.set(name, { stat: parseStat(line), content });
    else Object.assign(all.get(record.slice(42)) ?? {}, { content: record.slice(0, 40) });
  }
  return all;
}

const inputOf = ({ localPath }: Archive): { input?: Readable } => ({
  input: localPath === undefined ? undefined : createReadStream(localPath),
});

/** The archive's own list, and each member beside what is in its place in `dest`. */
export async function compareArchive(
  host: HostReader,
  archive: Archive,
  dest: string,
): Promise<{ listed: string[]; members: Member[] }> {
  const script = `${openScript(archive, false)}${DESCRIBE}${String.raw`list > "$d/listed" && mkdir "$d/tree" && unpack "$d/tree" >&2 || exit
sed -e '/\(^\|\/\)\.\.\(\/\|$\)/d' -e 's,/*$,,' -e 's,^\(\.\?/\)*,./,' -e 's,^\./\.\?$,.,' "$d/listed" > "$d/names"
(cd "$d/tree" && while IFS= read -r name; do [ -h "$name" ] || [ ! -f "$name" ] || printf '%s\n' "$name"; done) < "$d/names" > "$d/files"
cat "$d/listed"; printf '\0'; describe "$d/tree"; describe `}${quote(dest)}`;
  const [listed = '', ...records] = (
    await host.output(`unpack ${shownSource(archive)}`, script, { ...TRANSFER, ...inputOf(archive) })
  ).split('\0');
  const [packed, present] = [
    records.slice(0, records.indexOf('')),
    records.slice(records.indexOf('')).filter(Boolean),
  ].map(describedIn);
  return {
    listed: linesOf(listed),
    members: [...(packed ?? [])].map(([name, own]) => ({ name, packed: own, present: present?.get(name) })),
  };
}

/** The members beside what is in their places now, without the archive's being brought again. */
export async function compareAgain(host: HostReader, members: readonly Member[], dest: string): Promise<Member[]> {
  const lines = (some: readonly Member[]): string => some.map(({ name }) => `${name}\n`).join('');
  const files = members.filter(({ packed }) => packed.stat.kind === 'file');
  const lists = `cat > "$d/both"; head -n ${members.length} "$d/both" > "$d/names"; tail -n ${files.length} "$d/both" > "$d/files"`;
  const script = `export LC_ALL=C.UTF-8\n${scratchScript()}${DESCRIBE}${lists}; describe ${quote(dest)}`;
  const said = await host.output(`look into ${dest}`, script, { ...TRANSFER, input: lines(members) + lines(files) });
  const present = describedIn(said.split('\0').filter(Boolean));
  return members.map((member) => ({ ...member, present: present.get(member.name) }));
}

export async function unpackArchive(host: HostWriter, archive: Archive, dest: string): Promise<void> {
  await host.output(
    `unpack ${shownSource(archive)}`,
    `${openScript(archive, archive.keep_newer)}unpack ${quote(dest)}`,
    { ...TRANSFER, ...inputOf(archive) },
  );
}

export const shownSource = ({ src }: Pick<Archive, 'src'>): string => (src.includes('://') ? shownUrl(src) : src);
