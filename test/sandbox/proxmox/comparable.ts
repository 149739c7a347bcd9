/** Keys whose values differ from run to run or from machine to machine. Only their types are compared. */
const VARYING_KEYS = new RegExp(
  `^(${[
    'ticket|CSRFPreventionToken|ssl_fingerprint|repoid|ip|cgroup-mode',
    'pid|pstart|starttime|endtime|ctime|snaptime|uptime',
    'cpu|mem|disk|used|avail|total|used_fraction',
  ].join('|')})$`,
);

const VARYING_TEXT = [
  [/UPID:pve(:[0-9A-F]+){3}/g, 'UPID'],
  [/BC:24:11(:[0-9A-F]{2}){3}/gi, 'MAC'],
  [/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'UUID'],
  [/\b[0-9a-f]{40}\b/g, 'SHA1'],
  [/creation-qemu=[\d.]+,ctime=\d+/, 'META'],
  [/\$5\$\S+/, 'HASH'],
  ['/srv/vmstore', '/mnt/pve/vmstore'],
  [/tmp_dwnl\.\d+/, 'TEMPORARY'],
  [/ at \/usr\/share\/perl5\/\S+ line \d+\./, ''],
];

const nameOf = (item) => item.volid ?? JSON.stringify(item);
const byName = (a, b) => (nameOf(a) < nameOf(b) ? -1 : 1);

function stable(value, key, parent) {
  const isCapacity = /^max(mem|disk)$/.test(key) && !('vmid' in parent);
  // `cpu` is a load in a status, and a model in a config.
  if (isCapacity || (VARYING_KEYS.test(key) && !(key === 'cpu' && typeof value === 'string'))) return typeof value;
  if (key === 'content' && !parent.volid && typeof value === 'string') return value.split(',').sort().join(',');
  if (typeof value === 'string')
    return VARYING_TEXT.reduce((text, [varying, mask]) => text.replace(varying, mask), value);
  if (Array.isArray(value)) return value.map((item) => stable(item, '', value)).sort(byName);
  if (value === null || typeof value !== 'object') return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((name) => [name, stable(value[name], name, value)]),
  );
}

/** Of a task's log, only the shape of its lines and the text of the last one count. */
function logOutline({ data, total }) {
  const shapes = new Set(data.map(({ n, t, ...rest }) => [typeof n, typeof t, Object.keys(rest)].join()));
  return { shapes: [...shapes], last: data.at(-1).t, counted: total === data.length };
}

/** An exchange with all that may rightly vary taken out. Every other value must be the same, and not just its shape. */
export function comparable(path, { status, reason, contentType, body }) {
  const content = path.endsWith('/log') && status === 200 ? logOutline(body) : body;
  return stable({ status, reason, contentType, body: content }, '', {});
}

/** Where two values differ, each place as a path such as `body.data.3.size`, with both sides. */
export function differences(expected, actual, path = []) {
  const both = [expected, actual].every((side) => side !== null && typeof side === 'object');
  if (!both) return expected === actual ? [] : [{ at: path.join('.'), expected, actual }];
  return Object.keys({ ...expected, ...actual }).flatMap((key) =>
    differences(expected[key], actual[key], [...path, key]),
  );
}
