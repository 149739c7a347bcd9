import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, extname, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Message, Plugin } from 'esbuild';
import { InputError, type Problem } from '../common/errors.ts';

export interface Bundle {
  /** An ES module that runs from any folder. */
  code: string;
  sourceMap: string;
  hasDefaultExport: boolean;
}

export interface BundleOptions {
  /** Source to take instead of the file's. */
  text?: string;
  /** Makes zx's functions global and failures brief, as the zx command does. */
  zxGlobals?: boolean;
}

/** What users may import without installing it. */
const OURS = /^(ichor(\/proxmox)?$|(zod|zx)(\/|$))/;
/** Without this, a command that fails in a script prints zx's source and a page of Node's stack. */
const BRIEF_FAILURE =
  "process.on('uncaughtException', (error) => { console.error(error instanceof ProcessOutput ? " +
  "'a command exited with ' + (error.exitCode ?? error.signal) : String(error)); process.exit(1); });";
const RESOLVING = Symbol('resolving');

/** Packages stay where they are and are named by their full path, so that their native parts and data files work. */
const packagesInPlace: Plugin = {
  name: 'packages-in-place',
  setup(build): void {
    build.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, importer, pluginData }) => {
      if (pluginData === RESOLVING || kind === 'entry-point' || isBuiltin(path)) return undefined;
      const found = OURS.test(path)
        ? { path: fileURLToPath(import.meta.resolve(path)), errors: [] }
        : await build.resolve(path, { kind, resolveDir, importer, pluginData: RESOLVING });
      if (found.errors.length > 0) return { errors: [{ text: `cannot find the package "${path}"` }] };
      if (/\.([cm]?ts|json)$/.test(found.path)) return { path: found.path };
      return { path: kind === 'require-call' ? found.path : pathToFileURL(found.path).href, external: true };
    });
  },
};

/** Lets each file know its own place, though the bundle is elsewhere. */
function located(source: string, file: string): string {
  const place = JSON.stringify({ url: pathToFileURL(file).href, filename: file, dirname: dirname(file) });
  // On the first line, so that line numbers hold.
  const plain = source.replace(/^\uFEFF?(#!.*)?/, '');
  return /import\.meta|__(dir|file)name/.test(plain) ? `const __ichorPlace = ${place};${plain}` : plain;
}

function problemOf({ text, location }: Message, entry: string): Problem {
  const position = location
    ? { file: resolve(dirname(entry), location.file), line: location.line, column: location.column + 1 }
    : { file: entry, line: 1 };
  const hint = text.startsWith('cannot find the package') ? 'Install it in your project.' : undefined;
  return { message: text, hint, position };
}

/** Turns a user's TypeScript or JavaScript file, with its relative imports, into one module. Writes nothing. */
export async function bundle(file: string, { text, zxGlobals }: BundleOptions = {}): Promise<Bundle> {
  const { build } = await import('esbuild');
  const prelude = [
    "import { createRequire as __ichorRequire } from 'node:module';",
    zxGlobals ? `import ${JSON.stringify(import.meta.resolve('zx/globals'))};${BRIEF_FAILURE}` : '',
    `const require = __ichorRequire(${JSON.stringify(file)});`,
  ];
  const sources: Plugin = {
    name: 'sources',
    setup(plugin): void {
      plugin.onLoad({ filter: /\.[cm]?[jt]s$/ }, ({ path }) => ({
        contents: located(readFileSync(path, 'utf8'), path),
        loader: extname(path).endsWith('ts') ? 'ts' : 'js',
      }));
    },
  };
  const place = (field: string): string => `__ichorPlace.${field}`;
  const input = { contents: located(text ?? '', file), sourcefile: file, resolveDir: dirname(file) };
  const { outputFiles, metafile } = await build({
    ...(text === undefined ? { entryPoints: [file] } : { stdin: { ...input, loader: 'ts' } }),
    absWorkingDir: dirname(file),
    outfile: 'bundle.mjs',
    write: false,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: `node${process.versions.node}`,
    conditions: [],
    sourcemap: 'external',
    sourcesContent: false,
    metafile: true,
    logLevel: 'silent',
    banner: { js: prelude.join('') },
    define: {
      'import.meta.url': place('url'),
      'import.meta.filename': place('filename'),
      'import.meta.dirname': place('dirname'),
      __filename: place('filename'),
      __dirname: place('dirname'),
    },
    plugins: [packagesInPlace, sources],
  }).catch((error: Error & { errors?: Message[] }) => {
    throw error.errors ? new InputError(error.errors.map((message) => problemOf(message, file))) : error;
  });
  const output = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? '';
  return {
    code: output('.mjs'),
    sourceMap: output('.map'),
    hasDefaultExport: metafile.outputs['bundle.mjs']?.exports.includes('default') ?? false,
  };
}
