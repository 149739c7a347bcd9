import * as z from 'zod';
import { didYouMean } from '../../common/suggest.ts';
import { IchorError, type ReadContext, type WriteContext } from '../../sdk/index.ts';
import { type HttpRequest, type HttpResponse, internet, RETRY_WINDOW_MS, TransportError } from '../http/index.ts';
import { factoryUrl, schematicId, schematicText, type TalosImage } from './image.ts';

const UNREACHABLE = "Check talos_factory_url and this machine's network. Without a Factory, use a file or a URL.";

async function ask(ctx: ReadContext, path: string, request: HttpRequest = {}): Promise<HttpResponse> {
  const url = `${await factoryUrl(ctx)}${path}`;
  const http = await internet(ctx);
  return ctx.trace('factory', `${request.method ?? 'GET'} ${path}`, () =>
    http.request(url, { ...request, timeoutMs: 20_000, redirects: 5, signal: ctx.signal }),
  );
}

function parsed<T>({ status, text }: HttpResponse, schema: z.ZodType<T>): T | undefined {
  try {
    return status < 300 ? schema.parse(JSON.parse(text)) : undefined;
  } catch {
    return undefined;
  }
}

async function checkAgainstLists(ctx: ReadContext, { version, extensions }: TalosImage): Promise<boolean> {
  const reply = await ask(ctx, `/version/${version}/extensions/official`);
  const names = parsed(reply, z.array(z.object({ name: z.string() })))?.map(({ name }) => name);
  if (names) {
    const unknown = extensions.find((name) => !names.includes(name));
    if (unknown === undefined) return true;
    throw new IchorError(`the Image Factory has no extension ${unknown} for Talos ${version}`, {
      hint: didYouMean(unknown, names) ?? `See ${reply.url}.`,
    });
  }
  const versions = parsed(await ask(ctx, '/versions'), z.array(z.string()));
  if (!versions || versions.includes(version)) return false;
  throw new IchorError(`the Image Factory has no Talos ${version}`, {
    hint: `Its latest versions are ${versions.slice(-5).join(', ')}.`,
  });
}

/**
 * Catches a wrong version or extension, which the Factory itself notices only when it builds the image. Gives false
 * if the Factory could not be asked.
 */
export async function checkImage(ctx: ReadContext, image: TalosImage): Promise<boolean> {
  try {
    return await ctx.cached(`factory ${await factoryUrl(ctx)} ${JSON.stringify(image)}`, () =>
      checkAgainstLists(ctx, image),
    );
  } catch (error) {
    if (!(error instanceof TransportError)) throw error;
    ctx.warn(`The Talos image could not be checked with the Image Factory: ${error.message}`);
    return false;
  }
}

/** Whether the Factory has been sent the image's schematic. One that cannot be asked is not sent it either. */
export async function isPublished(ctx: ReadContext, image: TalosImage): Promise<boolean> {
  if (image.schematic !== undefined) return true;
  const reply = await ask(ctx, `/schematics/${schematicId(image)}`).catch((error: unknown) => {
    if (!(error instanceof TransportError)) throw error;
  });
  return reply?.status !== 404;
}

async function postSchematic(ctx: WriteContext, image: TalosImage): Promise<HttpResponse> {
  const request = { method: 'POST', headers: { 'content-type': 'application/yaml' }, body: schematicText(image) };
  const attempt = async (): Promise<HttpResponse> => {
    const reply = await ask(ctx, '/schematics', request);
    if (reply.status >= 500) throw new TransportError(`it answered ${reply.status} ${reply.statusText}`, true);
    return reply;
  };
  const { default: pRetry } = await import('p-retry');
  try {
    // A schematic is stored under its own hash, so sending it twice does no more than sending it once.
    return await pRetry(attempt, { retries: 2, minTimeout: 200, maxRetryTime: RETRY_WINDOW_MS, signal: ctx.signal });
  } catch (error) {
    if (!(error instanceof TransportError)) throw error;
    throw new IchorError(`the Image Factory is out of reach: ${error.message}`, { hint: UNREACHABLE, cause: error });
  }
}

/** Makes the image's URLs and installer exist: the Factory serves only the schematics that it has been sent. */
export async function publishSchematic(ctx: WriteContext, image: TalosImage): Promise<void> {
  if (image.schematic !== undefined) return;
  const reply = await postSchematic(ctx, image);
  const id = parsed(reply, z.object({ id: z.string() }))?.id;
  if (id === undefined) {
    const why = `${reply.status} ${reply.text.trim().slice(0, 200)}`;
    throw new IchorError(`the Image Factory did not take the schematic: ${why}`, { hint: UNREACHABLE });
  }
  if (id === schematicId(image)) return;
  throw new IchorError(`the Image Factory gave the schematic another id than ${schematicId(image)}`, {
    hint: `Write "schematic: ${id}" in place of the extensions and kernel arguments.`,
  });
}
