import { createHash } from 'node:crypto';
import { describeImage } from '../../../../lib/clients/factory/index.ts';
import { type Checksum, publishedChecksum, shownUrl } from '../../../../lib/clients/http/index.ts';
import { IchorError, type ReadContext } from '../../../../lib/sdk/index.ts';
import { labelOf, type Vm } from '../model.ts';
import { stampOf } from '../ownership.ts';
import type { TemplateParams } from './params.ts';

export interface Image {
  url: string;
  /** Differs whenever the content does, as far as the parameters tell. */
  filename: string;
  checksum?: Checksum;
  /** A hash of the URL. A Talos image has none, since its file name says all. */
  origin?: string;
  installer?: string;
}

const HASH_DIGITS = 12;

function imageAt(url: string, format: TemplateParams['format'], checksum: Checksum | undefined): Image {
  const [, stem = '', ending] = /([^/]*?)(?:\.(qcow2|raw|vmdk|img))?$/.exec(new URL(url).pathname) ?? [];
  const origin = createHash('sha256')
    .update(shownUrl(url) + new URL(url).search)
    .digest('hex')
    .slice(0, HASH_DIGITS);
  const name =
    stem
      .replace(/[^\w.-]/g, '_')
      .replace(/^\W+/, '')
      .slice(0, 80) || 'image';
  const kind = format ?? (ending === 'raw' || ending === 'vmdk' ? ending : 'qcow2');
  return { url, checksum, origin, filename: `${name}-${checksum?.value.slice(0, HASH_DIGITS) ?? origin}.${kind}` };
}

/** The image as far as the parameters alone describe it. */
export async function imageOf(params: TemplateParams, ctx: ReadContext): Promise<Image> {
  const { url = '', checksum, checksum_url, format, talos } = params;
  if (talos) {
    const image = await describeImage(ctx, talos);
    return { url: image.url('qcow2'), filename: image.fileName('qcow2'), installer: image.installer };
  }
  for (const { password, search } of [url, checksum_url ?? url].map((text) => new URL(text))) {
    for (const secret of [password, search]) ctx.redact(secret);
  }
  return imageAt(url, format, checksum);
}

export async function withListedChecksum(params: TemplateParams, image: Image, ctx: ReadContext): Promise<Image> {
  const { checksum_url: list, format } = params;
  if (list === undefined) return image;
  const { url } = image;
  return imageAt(url, format, await ctx.cached(`checksum ${list} ${url}`, () => publishedChecksum(ctx, list, url)));
}

/** Throws if the template is known to have been made from another image. */
export async function requireSameImage(
  params: TemplateParams,
  template: Vm,
  image: Image,
  ctx: ReadContext,
): Promise<void> {
  const { image: made, origin } = stampOf(template) ?? {};
  if (made === undefined || made === image.filename) return;
  // Publishers put new builds at one URL. Unless a checksum pins one, that is no reason to fail a run.
  if (!image.checksum && origin !== undefined && origin === image.origin) return;
  const { filename, checksum } = await withListedChecksum(params, image, ctx);
  // The same image may come from a mirror that names it otherwise.
  if (checksum && made.includes(`-${checksum.value.slice(0, HASH_DIGITS)}.`)) return;
  throw new IchorError(`${labelOf(template)} was made from ${made}, not ${filename}`, {
    hint: "A template's disk is never replaced. Give the new image's template another name and vmid.",
  });
}
