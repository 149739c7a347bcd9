import type SemVer from 'semver/classes/semver.js';
import compareBuild from 'semver/functions/compare-build.js';
import parse from 'semver/functions/parse.js';
import { IchorError } from '../../../lib/sdk/index.ts';

/** k3s and RKE2 write `-rc2` and `+k3s10`, whose numbers semver would sort as text. */
function parseRelease(version: string): SemVer {
  const parsed = parse(version.replace(/-rc(?=\d)/, '-rc.').replace(/\+.*?(\d+)$/, '+$1'));
  if (!parsed) throw new IchorError(`"${version}" is not a release that ichor can compare with another`);
  return parsed;
}

export const minorOf = (version: string): number => parseRelease(version).minor;

/** `who` runs `from` and is asked to run `to`. No distribution refuses a step that its datastore may not survive. */
export function refuseBadStep(product: string, who: string, from: string, to: string): void {
  const variable = `${product.toLowerCase()}_version`;
  const [running, wanted] = [parseRelease(from), parseRelease(to)];
  if (compareBuild(wanted, running) < 0) {
    throw new IchorError(`${who} runs ${product} ${from}, so ${to} would be a downgrade`, {
      hint: `Set ${variable} to ${from} or later.`,
    });
  }
  if (wanted.major !== running.major || wanted.minor > running.minor + 1) {
    throw new IchorError(`${who} runs ${product} ${from}, so ${to} would skip a minor version`, {
      hint: `Set ${variable} to a v${running.major}.${running.minor + 1} release first, and go one minor at a time.`,
    });
  }
}
